// A K loop, before and after. The wave now holds a slot until the next step's first product runs.
//
//                              wait_full if the loop runs
//   loop                       loop
//     await                      current_slot
//     read scales                start, read scales, release_previous unless first, wait
//     multiply, promote          promote
//     multiply                   start, next_slot, wait_full unless last, wait
//     release, promote           promote
//                              release_previous if the loop ran
#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Products.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_OVERLAPSTEPSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

constexpr int kDeepRing = 6;
constexpr int kLeastRing = 4;
constexpr int kLargeTileElements = 128 * 256;

/// An unrolled loop has several.
struct Step {
  AwaitOp await;
  SmallVector<GroupMmaWaitOp> products;
  ReleaseOp release;
};

/// None unless the loop's body is a run of whole steps, and does nothing else with mbarriers.
SmallVector<Step> stepsOf(scf::ForOp loop) {
  SmallVector<Step> steps;
  auto isOpen = [&] { return !steps.empty() && !steps.back().release; };
  const WalkResult walk = loop.getBody()->walk([&](Operation *op) {
    if (isa<AcquireOp, CommitOp, BarrierOp, InboxWaitOp, WaitFullOp, CurrentSlotOp, NextSlotOp,
            ReleasePreviousOp, RegisterMmaStartOp>(op))
      return WalkResult::interrupt();
    if (!isa<AwaitOp, GroupMmaWaitOp, ReleaseOp>(op))
      return WalkResult::advance();
    if (op->getParentOp() != loop || isa<AwaitOp>(op) == isOpen() ||
        (isa<ReleaseOp>(op) && steps.back().products.empty()))
      return WalkResult::interrupt();
    if (auto await = dyn_cast<AwaitOp>(op))
      steps.push_back({.await = await});
    else if (auto product = dyn_cast<GroupMmaWaitOp>(op))
      steps.back().products.push_back(product);
    else
      steps.back().release = cast<ReleaseOp>(op);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || isOpen())
    steps.clear();
  return steps;
}

/// By measurements on an H100. A step keeps its slot until the next has arrived, so one slot fewer
/// is in flight. Only a deep ring can spare it, or a large tile whose time goes into scaling. Loops
/// with one product in a step are unrolled instead, and those with more than two lose by it.
bool paysOff(scf::ForOp loop, const Step &step, const KernelConfig &config) {
  const bool scalesLargeTile =
      config.tileM * config.tileN >= kLargeTileElements && !loop.getOps<SharedReadOp>().empty();
  return step.products.size() == 2 && config.buffers >= (scalesLargeTile ? kLeastRing : kDeepRing);
}

/// Whether slots may go back a step late. Scales whose stride makes them slow to fetch need their
/// slot sooner, and only the kernel's arguments tell.
Value givesBackLate(gpu::GPUFuncOp function) {
  Builder builder(&function.front().front());
  Int isQuick = builder.constant(builder.getI1Type(), 1);
  for (const BlockArgument argument : function.getArguments())
    if (auto quick =
            function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), kQuickStrideAttr);
        quick && argument.getType().isInteger(32))
      isQuick = isQuick & builder(argument).equals(quick.getInt());
  return isQuick;
}

/// Moves the reads of scales that only the promotion uses to just behind the product's start.
void delayReads(AwaitOp await, GroupMmaWaitOp product) {
  Operation *start = product.getPending().getDefiningOp();
  if (start->isBeforeInBlock(await))
    return;
  auto comesLater = [&](Operation *user) {
    return start->isBeforeInBlock(start->getBlock()->findAncestorOpInBlock(*user));
  };
  for (Operation *op = start->getPrevNode(); op != await;) {
    Operation *current = std::exchange(op, op->getPrevNode());
    if (isa<SharedReadOp, vector::ExtractOp>(current) &&
        llvm::all_of(current->getUsers(), comesLater))
      current->moveAfter(start);
    else if (!isa<SharedReadOp>(current) && !isMemoryEffectFree(current) &&
             !readsOnlyActiveLanes(current))
      return;
  }
}

/// A weight gradient has a scale for each column. So many reads would hold up a step's only
/// product. A step of two gained nothing by it.
void delayColumnScales(scf::ForOp loop) {
  constexpr int kLeastPairs = 12;
  auto isPair = [](SharedReadOp read) { return isa<VectorType>(read.getType()); };
  auto awaits = loop.getOps<AwaitOp>();
  auto products = loop.getOps<GroupMmaWaitOp>();
  if (llvm::hasSingleElement(awaits) && llvm::hasSingleElement(products) &&
      loop.getOps<RegisterMmaStartOp>().empty() &&
      llvm::count_if(loop.getOps<SharedReadOp>(), isPair) >= kLeastPairs)
    delayReads(*awaits.begin(), *products.begin());
}

class Overlap : private Builder {
public:
  Overlap(scf::ForOp loop, Value pipe, Value late)
      : Builder(loop), loop(loop), pipe(pipe), late(*this, late) {}

  void run(ArrayRef<Step> steps) {
    WaitFullOp::create(*this, pipe, runsAtAll());
    for (const Step &step : steps)
      rewrite(step, &step == &steps.front(), &step == &steps.back());
    setInsertionPointAfter(loop);
    ReleasePreviousOp::create(*this, pipe, late & runsAtAll());
  }

private:
  Int runsAtAll() { return (*this)(loop.getLowerBound()) < (*this)(loop.getUpperBound()); }

  void rewrite(Step step, bool opensBody, bool closesBody) {
    const Int turn = (*this)(loop.getInductionVar());
    delayReads(step.await, step.products.front());
    setInsertionPoint(step.await);
    step.await.replaceAllUsesWith(CurrentSlotOp::create(*this, pipe).getSlot());
    step.await.erase();

    setInsertionPoint(step.products.front());
    ReleasePreviousOp::create(*this, pipe,
                              opensBody ? late & (turn > (*this)(loop.getLowerBound())) : late);

    setInsertionPoint(step.products.back());
    NextSlotOp::create(*this, pipe);
    WaitFullOp::create(*this, pipe,
                       closesBody ? turn + (*this)(loop.getStep()) < (*this)(loop.getUpperBound())
                                  : constant(getI1Type(), 1));

    setInsertionPoint(step.release);
    if (!matchPattern(static_cast<Value>(late), m_One()))
      ReleasePreviousOp::create(*this, pipe, late.equals(0));
    step.release.erase();
  }

  scf::ForOp loop;
  Value pipe;
  Int late;
};

LogicalResult overlapSteps(const Kernel &kernel) {
  splitProducts(kernel);
  Value late;
  for (scf::ForOp loop : kernel.all<scf::ForOp>()) {
    delayColumnScales(loop);
    SmallVector<Step> steps = stepsOf(loop);
    if (steps.empty() || !paysOff(loop, steps.front(), kernel.config))
      continue;
    const Value pipe = steps.front().await.getPipe();
    if (!loop.isDefinedOutsideOfLoop(pipe) || llvm::any_of(steps, [&](Step step) {
          return step.await.getPipe() != pipe || step.release.getPipe() != pipe;
        }))
      continue;
    late = late ? late : givesBackLate(kernel.function);
    Overlap(loop, pipe, late).run(steps);
  }
  return success();
}

struct OverlapSteps : impl::OverlapStepsPassBase<OverlapSteps> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Nvidia, overlapSteps)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
