// Tiles that are not full: the last of each group or matrix, and the halves that even out the last
// round. Their missing rows are not copied, and not multiplied where an instruction can leave them
// out. The TMA takes about three times as long to fill a row beyond its tensor with zeros as to
// load one, so a single such tile would hold up a whole round.
#include "GroupWave.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// More boxes fit a short tile more closely, but each takes instructions in every step.
constexpr int kMostBoxes = 5, kLeastBoxRows = 16;
/// With so many rows of a and b, a step is long enough to hide half a tile of zeros.
constexpr int kRowsOfLongStep = 320;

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

/// The heights that a box may have, from the tallest down. Each divides `part` of the tile.
SmallVector<int> boxHeights(const KernelConfig &config, FragType tile, int part, int mostBoxes) {
  SmallVector<int> heights{std::min(operandBox(tile.getSide(), config).rows, part)};
  const int least = std::max(tile.getRows() / mostBoxes, kLeastBoxRows);
  for (int rows = heights.front() - kSwizzleRows; rows >= least; rows -= kSwizzleRows)
    if (part % rows == 0)
      heights.push_back(rows);
  return heights;
}

void copyInBoxes(const Kernel &kernel, CopyOp copy, int rows) {
  const BlockArgument map = mapOf(copy.getView());
  if (map && map.hasOneUse() && isGenerated(kernel, map) &&
      rowOrderOf(copy.getView()) == RowOrder::Plain)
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

/// Takes the last step out of the loop, if whole pieces of it lie beyond K. Widening their zeros
/// would take as long as widening weights.
void shortenLastStep(const Kernel &kernel, ForEachWorkOp work, scf::ForOp loop) {
  const int tileK = kernel.config.tileK;
  const int64_t rest = getConstantIntValue(work.getK()).value_or(0) % tileK;
  const auto k = static_cast<int>(llvm::alignTo(rest, kBoxBytes));
  if (k == 0 || k == tileK || hasLaunchK(work.getKind()) || !kernel.config.walksTiles() ||
      llvm::any_of(loop.getOps<MmaOp>(), [](MmaOp mma) { return mma.getKRange().has_value(); }))
    return;
  Builder builder(loop);
  loop.setUpperBound(builder(loop.getUpperBound()) - 1);
  builder.setInsertionPointAfter(loop);
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), loop.getUpperBound());
  mapping.map(loop.getRegionIterArgs(), loop.getResults());
  llvm::SmallPtrSet<Operation *, 16> lastStep;
  for (Operation &op : loop.getBody()->without_terminator()) {
    Operation *copy = builder.clone(op, mapping);
    lastStep.insert(copy);
    if (auto mma = dyn_cast<MmaOp>(copy))
      mma.setKRange(ArrayRef{0, k});
  }
  for (auto [result, sum] : llvm::zip_equal(loop.getResults(), loop.getYieldedValues()))
    result.replaceAllUsesExcept(mapping.lookupOrDefault(sum), lastStep);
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
  const int mostBoxes = config.tileM + config.tileN < kRowsOfLongStep ? kMostBoxes : 2;
  for (CopyOp copy : loop.getOps<CopyOp>()) {
    const FragType tile = copy.getRing().getType().getTile();
    if (tile.isFactor())
      continue;
    const int share = tile.getRows() / sharersOf(tile.getSide(), config);
    if (tile.getRole() == Role::A) {
      const int most = hasUnevenRows(work.getKind()) ? kMostBoxes : mostBoxes;
      copyInBoxes(kernel, copy, boxHeights(config, tile, share, most).back());
    } else if (halves || work.getN() % (config.tileN * config.clusterN) != 0) {
      // N is known, so the tallest box will do that the last tile fills.
      const int last = (work.getN() - 1) % config.tileN + 1;
      const auto heights = boxHeights(config, tile, halves ? config.tileN / 2 : share, mostBoxes);
      const auto *fitting = llvm::find_if(heights, [&](int rows) { return rows <= last; });
      copyInBoxes(kernel, copy, fitting == heights.end() ? heights.back() : *fitting);
    }
  }
}

void multiplyShortTiles(const Kernel &kernel, ForEachWorkOp work, scf::ForOp loop, Value pipe) {
  const LocateOp place = placeOf(work, loop);
  if (place && kernel.config.multipliesByWarps())
    shortenLastStep(kernel, work, loop);
  if (const Value width = widthOf(kernel, place))
    addNarrowVersion(kernel, place, width);
  if (place && skipsIdleGroups(work.getKind(), kernel.config))
    skipIdleGroups(place, pipe);
}

} // namespace tilegemm::tile
