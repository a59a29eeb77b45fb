#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_PIPELINEPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

using Kind = ScheduleEvent::Kind;

/// The row of the tile at which a read's fragment starts.
int tileRowOf(ReadOp read) {
  for (Operation *user : read.getRing().getUsers())
    if (auto copy = dyn_cast<CopyOp>(user))
      return copy.getRow() + read.getRow();
  return read.getRow();
}

/// Gates and up values are cut apart even for a schedule of one part, which then takes both.
int partOf(Value operand, int parts) {
  auto read = operand.getDefiningOp<ReadOp>();
  if (!read)
    return -1;
  const int part = tileRowOf(read) / read.getType().getRows();
  return read.getRing().getType().getOrder() == RowOrder::Paired ? part % parts : part;
}

bool belongsTo(Operation *op, const ScheduleEvent &event, int parts) {
  if (auto copy = dyn_cast<CopyOp>(op)) {
    const FragType tile = copy.getRing().getType().getTile();
    return event.kind == Kind::Copy && event.side == tile.getSide() &&
           event.part == copy.getRow() / tile.getRows();
  }
  if (auto read = dyn_cast<ReadOp>(op))
    return event.kind == Kind::Read && event.side == read.getType().getSide() &&
           event.part == partOf(read, parts);
  if (auto mma = dyn_cast<MmaOp>(op))
    return event.kind == Kind::Multiply && event.part == partOf(mma.getA(), parts) &&
           event.partB == partOf(mma.getB(), parts);
  // A promotion goes with the multiply whose result it takes.
  return isa<ScaleOp, AddOp>(op) && op->getOperand(0).getDefiningOp() &&
         belongsTo(op->getOperand(0).getDefiningOp(), event, parts);
}

class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, const Kernel &kernel)
      : loop(loop), kernel(kernel), schedule(scheduleOf(kernel.config.schedule)), builder(loop) {}

  LogicalResult run() {
    if (failed(sortOpsIntoEvents()))
      return failure();
    Builder::Values initial = loop.getInitArgs();
    initial.append(emitPrologue());
    auto pipelined = scf::ForOp::create(builder, loop.getLowerBound(), loop.getUpperBound(),
                                        loop.getStep(), initial);
    if (schedule.staggered)
      BarrierOp::create(builder, BarrierScope::EarlyHalf);
    // Behind this one, the rings' memory is free again.
    BarrierOp::create(builder, BarrierScope::Workgroup);
    emitBody(pipelined);
    loop.replaceAllUsesWith(pipelined.getResults().take_front(loop.getNumResults()));
    loop.erase();
    return success();
  }

private:
  struct Step {
    ScheduleEvent event;
    SmallVector<Operation *> ops;
  };

  LogicalResult sortOpsIntoEvents() {
    for (const ScheduleEvent &event : schedule.events)
      steps.push_back({event, {}});
    if (loop.getNumResults() == 0)
      return loop.emitOpError("cannot be pipelined, since it carries no accumulator");
    for (Operation &op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
      Step *step = llvm::find_if(
          steps, [&](Step &step) { return belongsTo(&op, step.event, schedule.parts); });
      auto isInvariant = [&](Value value) { return loop.isDefinedOutsideOfLoop(value); };
      if (step != steps.end())
        step->ops.push_back(&op);
      else if (isPure(&op) && llvm::all_of(op.getOperands(), isInvariant))
        op.moveBefore(loop);
      else
        return op.emitOpError() << "has no place in the " << nameOf(kernel.config.schedule)
                                << " schedule";
    }
    // A staggered wave waits for all of its reads anyway.
    if (schedule.staggered)
      return success();
    // The first multiply needs its scales, and only its own atoms of the operand.
    auto isScales = [](Operation *op) {
      return isa<ReadOp>(op) && cast<ReadOp>(op).getType().isFactor();
    };
    for (Step &step : steps) {
      auto ordered = llvm::filter_to_vector(step.ops, isScales);
      llvm::copy_if(step.ops, std::back_inserter(ordered), std::not_fn(isScales));
      step.ops = ordered;
    }
    return success();
  }

  int aheadOf(const ScheduleEvent &event) const {
    return event.ahead + (event.kind == Kind::Copy ? kernel.config.buffers : 0);
  }

  Operation *cloneAhead(Operation *op, int ahead, IRMapping &mapping) {
    Operation *clone = builder.clone(*op, mapping);
    clone->setAttr("ahead", builder.getI32IntegerAttr(ahead));
    return clone;
  }

  /// What only the epilogue needs must not hold up the first step's copies.
  void delayEpilogueLoads(Operation *copy) {
    auto isBehindLoop = [&](Operation *user) {
      Operation *inBlock = loop->getBlock()->findAncestorOpInBlock(*user);
      return inBlock && loop->isBeforeInBlock(inBlock);
    };
    SmallVector<LoadOp> loads;
    // Anything else might write what they read.
    for (Operation *op = copy; op && (isa<CopyOp, LoadOp>(op) || isMemoryEffectFree(op));
         op = op->getPrevNode())
      if (auto load = dyn_cast<LoadOp>(op); load && llvm::all_of(load->getUsers(), isBehindLoop))
        loads.push_back(load);
    if (loads.empty())
      return;
    Builder behind(copy->getNextNode());
    Operation *fence = FenceOp::create(behind);
    for (const LoadOp load : loads)
      load->moveAfter(fence);
  }

  /// Does what the steps before the first would have done for it. Gives the fragments read.
  Builder::Values emitPrologue() {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), loop.getLowerBound());
    Operation *firstStepsLast = nullptr;
    for (int before = kernel.config.buffers; before > 0; --before)
      for (const auto &[event, ops] : steps)
        if (event.kind == Kind::Copy && aheadOf(event) >= before)
          for (Operation *op : ops) {
            Operation *copy = cloneAhead(op, aheadOf(event) - before, mapping);
            firstStepsLast = aheadOf(event) == before ? copy : firstStepsLast;
          }
    delayEpilogueLoads(firstStepsLast);

    // Clearing registers takes a while, which the first copies can hide.
    for (const Value initial : loop.getInitArgs())
      if (auto zero = initial.getDefiningOp<ZeroOp>(); zero && initial.hasOneUse())
        zero->moveBefore(loop);

    for (const auto &[event, ops] : steps)
      if (event.kind == Kind::Read && event.ahead > 0)
        llvm::append_range(earlyReads, ops);
    if (!earlyReads.empty() || steps.front().event.kind != Kind::Barrier)
      BarrierOp::create(builder, BarrierScope::Workgroup);
    Builder::Values fragments;
    for (Operation *read : earlyReads)
      fragments.push_back(cloneAhead(read, 0, mapping)->getResult(0));
    if (schedule.staggered) {
      // The first phase refills what was just read.
      BarrierOp::create(builder, BarrierScope::Workgroup);
      BarrierOp::create(builder, BarrierScope::LateHalf);
    }
    return fragments;
  }

  void emitBody(scf::ForOp pipelined) {
    builder.setInsertionPointToStart(pipelined.getBody());
    IRMapping current;
    current.map(loop.getBody()->getArguments(), pipelined.getBody()->getArguments());
    IRMapping next = current;
    for (auto [read, carried] : llvm::zip_equal(
             earlyReads, pipelined.getRegionIterArgs().drop_front(loop.getNumResults())))
      current.map(read->getResult(0), carried);

    for (const auto &[event, ops] : steps) {
      if (event.kind == Kind::Barrier)
        BarrierOp::create(builder, BarrierScope::Workgroup);
      if (event.kind == Kind::Fence)
        FenceOp::create(builder);
      // The half that multiplies must win the SIMD over the half that reads.
      const bool urgent = schedule.staggered && event.kind == Kind::Multiply;
      if (urgent)
        PriorityOp::create(builder, 1);
      for (Operation *op : ops) {
        if (event.kind == Kind::Multiply)
          builder.clone(*op, current);
        else
          cloneAhead(op, aheadOf(event), event.ahead > 0 ? next : current);
      }
      if (urgent)
        PriorityOp::create(builder, 0);
    }

    Builder::Values yielded;
    for (const Value value : loop.getYieldedValues())
      yielded.push_back(current.lookupOrDefault(value));
    for (Operation *read : earlyReads)
      yielded.push_back(next.lookup(read->getResult(0)));
    scf::YieldOp::create(builder, yielded);
  }

  scf::ForOp loop;
  const Kernel &kernel;
  const Schedule &schedule;
  Builder builder;
  SmallVector<Step> steps;
  SmallVector<Operation *> earlyReads;
};

LogicalResult pipeline(const Kernel &kernel) {
  for (scf::ForOp loop : kernel.all<scf::ForOp>()) {
    // A loop that has barriers was scheduled already, perhaps by hand.
    if (!loop.getOps<CopyOp>().empty() && loop.getOps<BarrierOp>().empty() &&
        failed(Pipeliner(loop, kernel).run()))
      return failure();
  }
  return success();
}

struct Pipeline : impl::PipelinePassBase<Pipeline> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Amd, pipeline)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
