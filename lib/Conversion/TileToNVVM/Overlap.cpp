#include "Overlap.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

constexpr int kDeepRing = 6;
constexpr int kLeastRing = 4;
constexpr int kLargeTileElements = 128 * 256;

/// By measurements on an H100. A step keeps its slot until the next has arrived, so one slot fewer
/// is in flight. Only a deep ring can spare it, or a large tile whose time goes into scaling. Loops
/// with one product in a step are unrolled instead, and those with more than two lose by it.
bool paysOff(scf::ForOp loop, ArrayRef<Operation *> step, const KernelConfig &config) {
  const bool scalesLargeTile =
      config.tileM * config.tileN >= kLargeTileElements && !loop.getOps<SharedReadOp>().empty();
  return llvm::count_if(step, llvm::IsaPred<GroupMmaOp>) == 2 &&
         config.buffers >= (scalesLargeTile ? kLeastRing : kDeepRing);
}

bool belongsToSteps(Operation *op) { return isa<AwaitOp, GroupMmaOp, ReleaseOp>(op); }

/// Each step's ops. None unless the loop's body is a run of whole steps.
SmallVector<SmallVector<Operation *>> stepsOf(scf::ForOp loop) {
  SmallVector<SmallVector<Operation *>> steps;
  bool isOpen = false;
  const WalkResult walk = loop.getBody()->walk([&](Operation *op) {
    if (isa<AcquireOp, CommitOp, BarrierOp, InboxWaitOp>(op))
      return WalkResult::interrupt();
    if (!belongsToSteps(op))
      return WalkResult::advance();
    if (op->getParentOp() != loop || isa<AwaitOp>(op) == isOpen ||
        (isa<ReleaseOp>(op) && steps.back().size() == 1))
      return WalkResult::interrupt();
    (isOpen ? steps.back() : steps.emplace_back()).push_back(op);
    isOpen = !isa<ReleaseOp>(op);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || isOpen)
    steps.clear();
  return steps;
}

void delayReads(AwaitOp await, GroupMmaOp product) {
  Block *body = product->getBlock();
  auto comesLater = [&](Operation *user) {
    return product->isBeforeInBlock(body->findAncestorOpInBlock(*user));
  };
  for (Operation *op = product->getPrevNode(); op != await;) {
    Operation *current = std::exchange(op, op->getPrevNode());
    if (isa<SharedReadOp>(current) && llvm::all_of(current->getUsers(), comesLater))
      current->moveAfter(product);
    else if (!isa<SharedReadOp>(current) && !isMemoryEffectFree(current) &&
             !readsOnlyActiveLanes(current))
      return;
  }
}

} // namespace

OverlappedSteps overlapSteps(const Kernel &kernel) {
  OverlappedSteps overlapped;
  for (scf::ForOp loop : kernel.all<scf::ForOp>()) {
    const SmallVector<SmallVector<Operation *>> steps = stepsOf(loop);
    if (steps.empty() || !paysOff(loop, steps.front(), kernel.config))
      continue;
    for (const auto &[index, ops] : llvm::enumerate(steps)) {
      const OverlappedStep step{.loop = loop,
                                .await = cast<AwaitOp>(ops.front()),
                                .firstProduct = cast<GroupMmaOp>(ops[1]),
                                .lastProduct = cast<GroupMmaOp>(ops[ops.size() - 2]),
                                .opensBody = index == 0,
                                .closesBody = index + 1 == steps.size()};
      delayReads(step.await, step.firstProduct);
      for (Operation *op : ops)
        overlapped.try_emplace(op, step);
    }
  }
  return overlapped;
}

} // namespace tilegemm::tile::nvvm
