#include "HalfTiles.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// The rows that the tile of `a` has, if the read is of none of its first `half`. Otherwise null.
Value rowsIfInLowerHalf(ReadOp read, int half) {
  if (read.getType().getRole() != Role::A)
    return nullptr;
  for (CopyOp copy : read->getBlock()->getOps<CopyOp>()) {
    if (copy.getRing() != read.getRing() || copy.getRow() + read.getRow() < half)
      continue;
    auto gather = copy.getView().getDefiningOp<GatherRowsOp>();
    return gather ? gather.getCount() : matrixOf(copy.getView()).getRows();
  }
  return nullptr;
}

void eraseDeadOps(Block *block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace

void skipEmptyHalf(scf::ForOp loop, const Kernel &kernel) {
  const int half = kernel.config.tileM / 2;
  Value rows;
  DenseSet<Value> lower;
  for (Operation &op : loop.getBody()->without_terminator()) {
    auto read = dyn_cast<ReadOp>(op);
    const Value extent = read ? rowsIfInLowerHalf(read, half) : nullptr;
    if (!extent && llvm::none_of(op.getOperands(), [&](Value it) { return lower.contains(it); }))
      continue;
    if (extent ? rows && rows != extent : !isa<MmaOp, ScaleOp, AddOp>(op))
      return;
    rows = extent ? extent : rows;
    lower.insert(op.getResult(0));
  }
  if (!rows || !loop.isDefinedOutsideOfLoop(rows))
    return;

  // The twin does not carry the lower half's sums, which stay as they started.
  SmallVector<size_t> kept;
  for (auto [index, yielded] : llvm::enumerate(loop.getYieldedValues())) {
    if (!lower.contains(yielded))
      kept.push_back(index);
    else if (!loop.getInitArgs()[index].getDefiningOp<ZeroOp>() ||
             !llvm::all_of(loop.getRegionIterArgs()[index].getUsers(), [&](Operation *user) {
               return user->getNumResults() == 1 && lower.contains(user->getResult(0));
             }))
      return;
  }
  auto keptOf = [&](ValueRange values) {
    return llvm::map_to_vector(kept, [&](size_t index) { return values[index]; });
  };

  Builder builder(loop);
  const Int begin = builder(loop.getLowerBound()), end = builder(loop.getUpperBound());
  const Int split = (builder(rows) > half).select(end, begin);
  loop.setUpperBound(split);
  builder.setInsertionPointAfter(loop);
  auto twin = scf::ForOp::create(builder, split, end, loop.getStep(), keptOf(loop.getResults()));
  for (auto [before, after] : llvm::zip_equal(keptOf(loop.getResults()), twin.getResults()))
    before.replaceAllUsesExcept(after, twin);

  // It keeps every copy and barrier, and so the waits keep their counts.
  builder.setInsertionPointToStart(twin.getBody());
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), twin.getInductionVar());
  mapping.map(keptOf(loop.getRegionIterArgs()), twin.getRegionIterArgs());
  for (Operation &op : loop.getBody()->without_terminator())
    if (op.getNumResults() == 0 || !lower.contains(op.getResult(0)))
      builder.clone(op, mapping);
  scf::YieldOp::create(builder, llvm::map_to_vector(keptOf(loop.getYieldedValues()), [&](Value it) {
                         return mapping.lookupOrDefault(it);
                       }));
  eraseDeadOps(twin.getBody());
}

} // namespace tilegemm::tile
