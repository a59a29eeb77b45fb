#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "GroupWave.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_ASSIGNROLESPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class RoleAssignment {
public:
  RoleAssignment(const Kernel &kernel, ForEachWorkOp work, scf::ForOp loop)
      : kernel(kernel), work(work), loop(loop), builder(work) {
    for (CopyOp copy : loop.getOps<CopyOp>()) {
      const RingType ring = copy.getRing().getType();
      if (ring.getTile().isFactor())
        scaleCopies.push_back(copy);
      else
        (ring.getOrder() == RowOrder::Gathered ? gatherCopies : tmaCopies).push_back(copy);
    }
  }

  void run() {
    layOutMemory();
    planShortTiles(kernel, work, loop);
    llvm::SetVector<Value> maps;
    for (ViewOp view : kernel.all<ViewOp>())
      if (view.getMap())
        maps.insert(view.getMap());
    // One lane reports the TMA copies, but each lane its own loads.
    const int loadingWaves =
        (scaleCopies.empty() ? 0 : 1) + (gatherCopies.empty() ? 0 : kGatherWaves);
    const int fillers = (tmaCopies.empty() ? 0 : 1) + loadingWaves * kernel.target.waveSize;
    if (!gatherCopies.empty())
      kernel.function->setAttr(kWavesAttr,
                               builder.getI32IntegerAttr(launchedWavesWithGather(kernel.config)));
    pipe = PipeOp::create(builder, nullptr, fillers, maps.getArrayRef());

    const RoleRegisters registers = roleRegisters(kernel.config);
    const Int beyond = builder.integer<WaveIdOp>() - kernel.config.waves();
    auto roles = scf::IfOp::create(builder, beyond < 0, /*withElseRegion=*/true);

    builder.setInsertionPointToStart(roles.elseBlock());
    if (registers.copying != 0)
      RegistersOp::create(builder, /*take=*/false, registers.copying);
    if (!tmaCopies.empty())
      builder.when(beyond.equals(0), [&] { buildFiller(tmaCopies); });
    if (!scaleCopies.empty())
      builder.when(beyond.equals(1), [&] { buildFiller(scaleCopies); });
    if (!gatherCopies.empty())
      builder.when(beyond > 1, [&] { buildFiller(gatherCopies); });

    builder.setInsertionPointToStart(roles.thenBlock());
    if (registers.copying != 0)
      RegistersOp::create(builder, /*take=*/true, registers.multiplying);
    work->moveBefore(roles.thenYield());
    if (stagesStores(kernel))
      WaitCountOp::create(builder, nullptr, builder.getI32IntegerAttr(0), nullptr);
    buildMultiplier();
    multiplyShortTiles(kernel, work, loop, pipe);
  }

private:
  /// Boxes need an alignment of 1024 bytes, so everything else goes behind them.
  void layOutMemory() {
    for (RingOp ring : kernel.all<RingOp>())
      if (ring.getType().getTile().isFactor())
        ring->moveBefore(work);
    const RoleMemory memory = memoryOf(kernel);
    kernel.function->setAttr(kSharedBytesAttr,
                             builder.getI32IntegerAttr(memory.inboxes + memory.panels));
  }

  void commit(ArrayRef<CopyOp> copies) {
    int bytes = 0;
    bool gathers = true;
    for (CopyOp copy : copies) {
      const RingType ring = copy.getRing().getType();
      if (ring.getTile().isFactor())
        gathers &= ring.getTile().getElementType().isF32();
      else if (shortBoxRowsOf(copy.getView()) == 0)
        bytes += roleSlotBytes(ring.getStagedTile());
    }
    const bool byTma = copies == ArrayRef(tmaCopies);
    CommitOp::create(builder, pipe, byTma ? builder.getI32IntegerAttr(bytes) : nullptr,
                     gathers && !byTma);
  }

  /// The work loop with nothing in it but `copies`.
  void buildFiller(ArrayRef<CopyOp> copies) {
    IRMapping mapping;
    Block *body = cast<ForEachWorkOp>(builder.clone(*work, mapping)).getBody();
    if (copies == ArrayRef(tmaCopies) && fillsUnit())
      StartNextKernelOp::create(builder);
    if (kernel.config.clusterSize() > 1 && copies == ArrayRef(lastToEnd()))
      awaitLastReleases();
    auto unwanted = cast<scf::ForOp>(mapping.lookup(loop.getOperation()));
    builder.setInsertionPoint(unwanted);
    auto steps = scf::ForOp::create(builder, unwanted.getLowerBound(), unwanted.getUpperBound(),
                                    unwanted.getStep());
    builder.setInsertionPointToStart(steps.getBody());
    const Value slot = AcquireOp::create(builder, pipe);
    for (CopyOp copy : copies)
      FillOp::create(builder, mapping.lookupOrDefault(static_cast<Value>(copy.getView())),
                     steps.getInductionVar(), copy.getRing(), slot, pipe);
    commit(copies);

    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
      if (steps->isBeforeInBlock(&op) || isOpTriviallyDead(&op))
        op.erase();
  }

  /// Such a kernel lets the next one start only once its last loads are on their way. Two
  /// workgroups of a smaller one might then land on one SM, while another SM gets none.
  bool fillsUnit() const {
    return roleRegisters(kernel.config).copying != 0 ||
           2 * memoryOf(kernel).total() > kernel.target.shared.bytes;
  }

  const SmallVector<CopyOp> &lastToEnd() const {
    return !tmaCopies.empty() ? tmaCopies : !gatherCopies.empty() ? gatherCopies : scaleCopies;
  }

  /// A workgroup must outlast the arrivals that the others of its cluster send to its mbarriers. So
  /// one copying role fills each slot once more, with nothing, while the others store their tile.
  void awaitLastReleases() {
    const Value first = builder.i32(0), end = builder.i32(kernel.config.buffers);
    auto slots = scf::ForOp::create(builder, first, end, builder.i32(1));
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(slots.getBody());
    AcquireOp::create(builder, pipe);
    CommitOp::create(builder, pipe, builder.getI32IntegerAttr(0), /*gathers=*/false);
  }

  void clearTails(Value slot) {
    const auto rings =
        llvm::map_to_vector(tmaCopies, [](CopyOp copy) -> Value { return copy.getRing(); });
    const Int k = builder(matrixOf(tmaCopies.front().getView()).getColumns());
    ClearTailOp::create(builder, rings, slot,
                        k - builder(loop.getInductionVar()) * kernel.config.tileK);
  }

  void buildMultiplier() {
    builder.setInsertionPointToStart(loop.getBody());
    const Value slot = AwaitOp::create(builder, pipe);
    if (work.getKind() == GroupKind::KOffsets && !tmaCopies.empty())
      clearTails(slot);
    for (CopyOp copy : llvm::concat<CopyOp>(tmaCopies, scaleCopies, gatherCopies))
      copy.erase();
    for (ReadOp read : loop.getOps<ReadOp>())
      read.getStepMutable().assign(slot);
    builder.setInsertionPoint(loop.getBody()->getTerminator());
    ReleaseOp::create(builder, pipe);
    // Here the epilogue's factors take few registers, and the loop hides their latency.
    for (LoadOp load : kernel.all<LoadOp>())
      if (load.getType().isFactor())
        hoist(load);
  }

  bool hoist(Operation *op) {
    Operation *inBody = loop->getBlock()->findAncestorOpInBlock(*op);
    if (!inBody || inBody->isBeforeInBlock(loop))
      return true;
    if (op->getNumRegions() != 0 || !(isa<LoadOp>(op) || isMemoryEffectFree(op)))
      return false;
    for (Value operand : op->getOperands())
      if (operand.getDefiningOp() ? !hoist(operand.getDefiningOp())
                                  : !operand.getParentRegion()->isAncestor(&work.getRegion()))
        return false;
    op->moveBefore(loop);
    return true;
  }

  const Kernel &kernel;
  ForEachWorkOp work;
  scf::ForOp loop;
  Builder builder;
  SmallVector<CopyOp> tmaCopies, scaleCopies, gatherCopies;
  Value pipe;
};

LogicalResult assignRoles(const Kernel &kernel) {
  SmallVector<CopyOp> copies = kernel.all<CopyOp>();
  if (copies.empty())
    return success();
  auto loop = dyn_cast<scf::ForOp>(copies.front()->getParentOp());
  auto work = loop ? dyn_cast<ForEachWorkOp>(loop->getParentOp()) : nullptr;
  for (CopyOp copy : copies) {
    if (!work || work->getParentOp() != kernel.function || copy->getParentOp() != loop ||
        copy.getStep() != loop.getInductionVar() || copy.getAhead() != 0 || copy.getRow() != 0 ||
        !loop.isDefinedOutsideOfLoop(copy.getView()) ||
        copy.getRing().getType().getDepth() != kernel.config.buffers)
      return copy.emitOpError("cannot move to another role; allowed: what tile-stage-operands "
                              "makes of one K loop in the kernel's work loop");
  }
  if (declaredSharedBytes(kernel) != 0)
    return kernel.function.emitOpError()
           << "declares " << declaredSharedBytes(kernel)
           << " bytes of shared memory; allowed before roles are assigned: 0";
  RoleAssignment(kernel, work, loop).run();
  return success();
}

struct AssignRoles : impl::AssignRolesPassBase<AssignRoles> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Nvidia, assignRoles)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
