// Tiles that are not full: the last of each group, and the halves that even out the last round.
// Their missing rows are not copied, and not multiplied where an instruction can leave them out.
#include "GroupWave.h"

#include "mlir/IR/IRMapping.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// More boxes fit a short tile more closely, but each takes instructions in every step.
constexpr int kBoxesInTile = 4;
constexpr int kLeastBoxRows = 32;

/// The op that gives the K loop all of its steps, if there is one.
LocateOp placeOf(ForEachWorkOp work, scf::ForOp loop) {
  auto place = loop.getLowerBound().getDefiningOp<LocateOp>();
  const bool spansK = place && place->getBlock() == work.getBody() &&
                      loop.getUpperBound() == place.getEnd() && isOneInteger(loop.getStep());
  return spansK ? place : nullptr;
}

/// What the tile has of its wide operand. Null if there is to be no version for half of it.
Value widthOf(const Kernel &kernel, LocateOp place) {
  const bool reshapes =
      !kernel.all<PairColumnsOp>().empty() || !kernel.all<ReduceBlocksOp>().empty();
  if (!place || !hasNarrowVersion(kernel.config, kernel.widened.has_value(), reshapes))
    return nullptr;
  const bool isColumns = groupLayout(kernel.config).tall == Side::A;
  const Value width = isColumns ? place.getColumns() : place.getRows();
  // A kernel that someone wrote may count on whole tiles.
  const bool isBounded = llvm::all_of(kernel.all<StoreOp>(), [&](StoreOp store) {
    ViewOp view = matrixOf(store.getView());
    return (isColumns ? view.getColumns() : view.getRows()) == width;
  });
  return isBounded ? width : nullptr;
}

BlockArgument mapOf(Value view) {
  auto map = dyn_cast_if_present<BlockArgument>(static_cast<Value>(matrixOf(view).getMap()));
  return map && isa<gpu::GPUFuncOp>(map.getOwner()->getParentOp()) ? map : nullptr;
}

/// The box of any other tensor map is fixed by whoever wrote the kernel.
bool isGenerated(const Kernel &kernel, BlockArgument map) {
  return kernel.function.getArgAttr(map.getArgNumber(), "gemm.argument") &&
         !kernel.function->hasAttr("gemm.signature") && !kernel.function->hasAttr(kManifestAttr);
}

void copyInBoxes(const Kernel &kernel, CopyOp copy, int rows) {
  const FragType tile = copy.getRing().getType().getTile();
  const BlockArgument map = mapOf(copy.getView());
  rows = std::gcd(rows, tile.getRows() / sharersOf(tile.getSide(), kernel.config));
  if (map && map.hasOneUse() && isGenerated(kernel, map) &&
      rowOrderOf(copy.getView()) == RowOrder::Plain && rows >= kLeastBoxRows &&
      rows < tile.getRows())
    kernel.function.setArgAttr(map.getArgNumber(), kBoxRowsAttr,
                               Builder(copy).getI32IntegerAttr(rows));
}

/// Moves all that follows the builder's place into the first branch, and goes on in the second.
scf::IfOp branchOn(Builder &builder, Value condition) {
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
  while (Operation *next = branch->getNextNode())
    next->moveBefore(branch.thenYield());
  builder.setInsertionPointToStart(branch.elseBlock());
  return branch;
}

void addNarrowVersion(const Kernel &kernel, LocateOp place, Value width) {
  const int half = groupLayout(kernel.config).width / 2;
  Builder builder(place->getNextNode());
  scf::IfOp branch = branchOn(builder, builder(width) > half);
  NarrowOp::create(builder, half);
  IRMapping mapping;
  for (Operation &op : branch.thenBlock()->without_terminator())
    builder.clone(op, mapping);
}

/// A warp group that has none of the tile's rows only gives back the slots, and leaves the matrix
/// units to the others.
void skipIdleGroups(LocateOp place, Value pipe) {
  Builder builder(place->getNextNode());
  const Int firstRow = builder.integer<WaveIdOp>() / kGroupWaves * kGroupRows;
  branchOn(builder, firstRow < builder(place.getRows()));
  auto steps = scf::ForOp::create(builder, place.getBegin(), place.getEnd(), builder.i32(1));
  builder.setInsertionPointToStart(steps.getBody());
  AwaitOp::create(builder, pipe);
  ReleaseOp::create(builder, pipe);
}

} // namespace

int shortBoxRowsOf(Value view) {
  const BlockArgument map = mapOf(view);
  if (!map)
    return 0;
  auto function = cast<gpu::GPUFuncOp>(map.getOwner()->getParentOp());
  auto rows = function.getArgAttrOfType<IntegerAttr>(map.getArgNumber(), kBoxRowsAttr);
  return rows ? static_cast<int>(rows.getInt()) : 0;
}

void planShortTiles(const Kernel &kernel, ForEachWorkOp work, scf::ForOp loop) {
  const KernelConfig &config = kernel.config;
  const bool halves = groupLayout(config).tall == Side::A && widthOf(kernel, placeOf(work, loop));
  if (halves)
    work->setAttr(kHalvesAttr, UnitAttr::get(work.getContext()));
  for (CopyOp copy : loop.getOps<CopyOp>()) {
    const FragType tile = copy.getRing().getType().getTile();
    if (tile.getRole() == Role::B && halves)
      copyInBoxes(kernel, copy, config.tileN / 2);
    else if (tile.getRole() == Role::A && hasUnevenRows(work.getKind()))
      copyInBoxes(
          kernel, copy,
          std::max<int>(llvm::bit_ceil<unsigned>(config.tileM / kBoxesInTile), kLeastBoxRows));
  }
}

void multiplyShortTiles(const Kernel &kernel, ForEachWorkOp work, scf::ForOp loop, Value pipe) {
  const LocateOp place = placeOf(work, loop);
  if (const Value width = widthOf(kernel, place))
    addNarrowVersion(kernel, place, width);
  if (place && skipsIdleGroups(work.getKind(), kernel.config))
    skipIdleGroups(place, pipe);
}

} // namespace tilegemm::tile
