#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Ops/Matmul/Layout/LoopForms.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_STAGEOPERANDSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

RingType ringFor(LoadOp load, const Kernel &kernel) {
  const Schedule &schedule = scheduleOf(kernel.config.schedule);
  const FragType part = load.getType();
  const std::optional<int64_t> k = getConstantIntValue(matrixOf(load.getView()).getColumns());
  RowOrder order = rowOrderOf(load.getView());
  int rows = part.getRows() * schedule.parts / schedule.copyParts;
  // Gates and up values may have been cut apart whatever the schedule is.
  if (auto pair = load.getView().getDefiningOp<PairRowsOp>()) {
    rows = std::max(kernel.config.tileN / schedule.copyParts, part.getRows());
    order = rows <= pair.getRun() ? RowOrder::Plain : order;
  }
  return RingType::getChecked(
      [&] { return load.emitOpError("cannot be staged: "); }, load.getContext(),
      kernel.config.buffers, part.withShape(rows, part.getColumns()),
      load.getView().getType().getStorage(), !k || *k % part.getColumns() != 0, order, 0);
}

/// Where a wave has both rows of a pair, it reads whole words and the instruction picks its own.
FragType readType(FragType part, RingType ring, const Kernel &kernel) {
  if (!part.isFactor() || placeOf(part, kernel.target, kernel.widened) != ScalePlace::Instruction ||
      part.getRows() % (kPairedRows * kernel.wavesAlong(part.getSide())) != 0)
    return part;
  const ScaleSlot slot = scaleSlot(ring.getStagedTile(), kernel.target, kernel.config.waves());
  return part.withPacking(slot.packing());
}

/// Only in a kernel whose rings all belong to one K loop, as the legality of its config assumed.
void keepScalesWhole(const Kernel &kernel) {
  const SmallVector<CopyOp> copies = kernel.all<CopyOp>();
  if (copies.empty() || kernel.target.copyEngine != CopyEngine::LaneLoads)
    return;
  auto kOf = [](CopyOp copy) { return getConstantIntValue(matrixOf(copy.getView()).getColumns()); };
  const std::optional<int64_t> k = kOf(copies.front());
  int otherBytes = declaredSharedBytes(kernel);
  for (ScratchOp scratch : kernel.all<ScratchOp>())
    otherBytes += static_cast<int>(scratch.getBytes());

  // The parts of a tile have rings of the same type.
  SmallVector<RingType> types;
  SmallVector<StagedTile> tiles;
  for (CopyOp copy : copies) {
    if (!k || kOf(copy) != k || copy->getBlock() != copies.front()->getBlock())
      return;
    const RingType type = copy.getRing().getType();
    const int bytes =
        type.getDepth() * slotBytes(type.getStagedTile(), kernel.target, kernel.config.waves());
    otherBytes += bytes;
    if (llvm::is_contained(types, type))
      continue;
    types.push_back(type);
    otherBytes -= bytes * scheduleOf(kernel.config.schedule).copyParts;
  }
  llvm::sort(types, [](RingType first, RingType second) {
    return first.getTile().getSide() < second.getTile().getSide();
  });
  for (const RingType type : types)
    tiles.push_back(type.getStagedTile());
  if (otherBytes < 0)
    return;
  tilegemm::keepScalesWhole(tiles, *k, kernel.config, kernel.target, otherBytes);
  for (CopyOp copy : copies) {
    const RingType type = copy.getRing().getType();
    copy.getRing().setType(RingType::get(type.getContext(), type.getDepth(), type.getTile(),
                                         type.getStorage(), type.getTail(), type.getOrder(),
                                         tiles[llvm::find(types, type) - types.begin()].wholeRow));
  }
}

LogicalResult stageLoads(const Kernel &kernel) {
  Builder entry(kernel.function);
  entry.setInsertionPointToStart(&kernel.function.front());
  const bool hadRings = !kernel.all<RingOp>().empty();
  DenseMap<std::tuple<Operation *, Value, Type, int>, Value> rings;
  for (LoadOp load : kernel.all<LoadOp>()) {
    if (!load.getStep())
      continue;
    auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
    if (!loop || load.getStep() != loop.getInductionVar() || !isOneInteger(loop.getStep()) ||
        !loop.isDefinedOutsideOfLoop(load.getView()))
      return load.emitOpError("cannot be staged; allowed: a view from outside an scf.for of step "
                              "1, and that loop's variable as the step");
    const RingType type = ringFor(load, kernel);
    if (!type)
      return failure();

    Builder builder(load);
    const int row = load.getRow() % type.getTile().getRows();
    Value &ring = rings[{loop, load.getView(), type, load.getRow() - row}];
    if (!ring) {
      ring = RingOp::create(entry, type, nullptr);
      CopyOp::create(builder, load.getView(), load.getRow() - row, load.getStep(), 0,
                     loop.getUpperBound(), ring);
    }
    load.replaceAllUsesWith(ReadOp::create(builder, readType(load.getType(), type, kernel), ring,
                                           row, load.getStep(), 0)
                                .getResult());
    load.erase();
  }
  if (!hadRings)
    keepScalesWhole(kernel);
  return success();
}

/// The staging area is laid out for one tile, in the parts that the schedule cuts.
bool canStage(StoreOp store, const Kernel &kernel) {
  const KernelConfig &config = kernel.config;
  const int parts = scheduleOf(config.schedule).parts;
  const FragType part = store.getValue().getType();
  const ViewType view = store.getView().getType();
  // On Hopper, f32 is added in memory, and only some f32 results have a tensor map.
  if (config.hasRoles() && view.getElementType().isF32() &&
      (store.getMode() == StoreMode::Accumulate ||
       !store.getView().getDefiningOp<ViewOp>().getMap()))
    return false;
  // Staging starts at byte 0, where memory that the kernel declared for itself would be.
  return !overlapsTiles(config) && declaredSharedBytes(kernel) == 0 &&
         kernel.all<ScratchOp>().empty() && view.getStorage() == Storage::Rows &&
         byteSize(view.getElementType()) >= 2 &&
         (store.getMode() == StoreMode::Overwrite || store.getMode() == StoreMode::Accumulate) &&
         !store.getView().getDefiningOp<ViewOp>().getSkip() &&
         part.getRows() * parts == config.tileM && part.getColumns() * parts == config.tileN &&
         store.getRow() % part.getRows() == 0 && store.getRow() < config.tileM &&
         store.getColumn() % part.getColumns() == 0 && store.getColumn() < config.tileN &&
         stagedStoreBytes(config, kernel.target, byteSize(view.getElementType()),
                          view.getAlignment()) != 0;
}

/// A staged store finishes late, so nothing else in the kernel may touch what it writes.
bool isSoleAccess(StoreOp store) {
  return llvm::none_of(store.getView().getUsers(), [&](Operation *user) {
    if (auto other = dyn_cast<StoreOp>(user))
      return other != store && other.getRow() == store.getRow() &&
             other.getColumn() == store.getColumn();
    return isa<LoadOp>(user);
  });
}

void stage(StoreOp store) {
  if (store.getMode() == StoreMode::Accumulate) {
    Builder builder(store);
    const Value old = LoadOp::create(builder, store.getValue().getType(), store.getView(),
                                     store.getRow(), store.getColumn(), nullptr);
    store.getValueMutable().assign(AddOp::create(builder, store.getValue(), old));
  }
  store.setMode(StoreMode::Staged);
}

LogicalResult stageOperands(const Kernel &kernel) {
  SmallVector<StoreOp> stores = kernel.all<StoreOp>();
  if (llvm::all_of(stores, [&](StoreOp store) {
        return canStage(store, kernel) && isSoleAccess(store) &&
               store.getView() == stores.front().getView();
      }))
    for (StoreOp store : stores)
      stage(store);
  return stageLoads(kernel);
}

struct StageOperands : impl::StageOperandsPassBase<StageOperands> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), stageOperands)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
