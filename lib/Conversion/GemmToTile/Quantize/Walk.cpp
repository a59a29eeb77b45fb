#include "Walk.h"

#include "../WaveKernel.h"

using namespace mlir;

namespace tilegemm::tile {

Walk::Walk(const Thread &thread, const QuantizeProblem &problem, Int workgroup)
    : thread(thread), tiling(thread.tiling), block(problem.firstBlock()),
      tilesDown(
          thread.size(problem.transposes ? "padded_rows" : "rows").ceilDiv(tiling.tileRows())),
      // It is a divisor, also where a row with no columns needs its scale.
      tilesAcross(thread.size("columns").ceilDiv(tiling.tileColumns()).atLeast(1)),
      parts(problem.worksInParts() ? thread.size("parts") : thread.builder.i32(1)),
      indices(Group + 1, thread.builder.i32(0)) {
  const std::array isInGrid{block.columns != kWholeAxis, block.rows != kWholeAxis,
                            problem.worksInParts(), problem.isStack};
  const std::array extents{tilesAcross, tilesDown, parts};
  Int rest = workgroup;
  for (size_t axis = 0; axis < isInGrid.size(); ++axis) {
    if (!isInGrid[axis])
      continue;
    indices[axis] = rest;
    if (llvm::is_contained(llvm::drop_begin(isInGrid, axis + 1), true)) {
      rest = rest / extents[axis];
      indices[axis] = indices[axis] - rest * extents[axis];
    }
  }
  if (problem.groupIndexType)
    findGroup(*problem.groupIndexType, workgroup);
}

/// Each group has whole tiles, so a prefix sum over the groups finds this one's. A tile behind the
/// last group has no rows. The first workgroup also writes down where each group ends.
void Walk::findGroup(ElementType indexType, Int workgroup) {
  Builder &builder = thread.builder;
  const Int groups = thread.size("group_count"), rows = thread.size("rows"), zero = builder.i32(0);
  const Int writes = workgroup.equals(0) & thread.wave.equals(0);
  const Value places = BufferOp::create(builder, thread.arguments("k_offsets", Field::Address),
                                        builder.i64(0), (groups + 1) * 4);
  auto offsetAt = [&](Int index) {
    return builder.integer<IndexLoadOp>(
        builder.getI32Type(), thread.arguments("group_offsets", Field::Address),
        index.atMost(groups), toMlirType(builder.getContext(), indexType));
  };
  Words carried(3, zero);
  loop(builder, zero, groups + 1, thread.waveSize, carried, [&](Int base) {
    const Int group = base + thread.lane, first = offsetAt(group).clamp(0, rows);
    const Int end = offsetAt(group + 1).atMost(rows).atLeast(first);
    const Int tiles = (end - first).ceilDiv(kPaddedGroupRows);
    const Int upTo = carried[2] + builder.integer<PrefixSumOp>(tiles), before = upTo - tiles;
    BufferStoreOp::create(builder, before.clamp(0, tilesDown) * kPaddedGroupRows, places,
                          writes.select(group * 4, kOutside), false);
    const Int inGroup = indices[Down] - before;
    const Int holder = builder.integer<FirstLaneOp>(inGroup.isBelow(tiles));
    for (auto [index, own] : llvm::enumerate(std::array{first + inGroup * kPaddedGroupRows, end}))
      carried[index] =
          (holder < thread.waveSize)
              .select(builder.integer<ReadLaneOp>(own, holder % thread.waveSize), carried[index]);
    carried[2] = builder.integer<ReadLaneOp>(upTo, builder.i32(thread.waveSize - 1));
  });
  groupRows = {carried[0], carried[1]};
}

Origin Walk::paddedOrigin() const {
  return {group(), indices[Down] * tiling.tileRows(), indices[Across] * tiling.tileColumns(),
          thread.size("padded_rows")};
}

Int Walk::steps() const {
  if (block.rows != kWholeAxis)
    return tilesAcross;
  if (block.columns != kWholeAxis)
    return tilesDown;
  const Int left = (tilesInMatrix() - part()).atLeast(0);
  return (left + (parts - 1)) / parts;
}

Origin Walk::originOf(Int step) const {
  Int down = block.rows == kWholeAxis ? step : indices[Down];
  Int across = block.columns == kWholeAxis ? step : indices[Across];
  if (block.rows == kWholeAxis && block.columns == kWholeAxis) {
    const Int unbounded = step * parts + part();
    const Int tile = unbounded.atMost(tilesInMatrix());
    down = tile / tilesAcross;
    across = tile - down * tilesAcross;
  }
  if (!groupRows.empty())
    return {group(), groupRows.front(), across * tiling.tileColumns(), groupRows.back()};
  return {group(), down * tiling.tileRows(), across * tiling.tileColumns(), thread.size("rows")};
}

} // namespace tilegemm::tile
