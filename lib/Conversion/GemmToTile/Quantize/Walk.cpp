#include "Walk.h"

#include "../WaveKernel.h"

using namespace mlir;

namespace tilegemm::tile {

std::pair<Int, Int> rowsOfGroup(const Thread &thread, ElementType indexType, Int group) {
  Builder &builder = thread.builder;
  auto offsetAt = [&](Int index) {
    return builder.integer<IndexLoadOp>(
        builder.getI32Type(), thread.arguments("group_offsets", Field::Address),
        index.atMost(thread.size("group_count")), toMlirType(builder.getContext(), indexType));
  };
  const Int rows = thread.size("rows"), first = offsetAt(group).clamp(0, rows);
  return {first, offsetAt(group + 1).atMost(rows).atLeast(first)};
}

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
  SmallVector<GridAxis> axes{Across, Down, Part, Group};
  // A gather reads each row many times, and the cache can hold a strip of their columns.
  if (problem.prologue.gathers)
    std::swap(axes[0], axes[1]);
  llvm::erase_if(axes, [&](GridAxis axis) { return !isInGrid[axis]; });
  Int rest = workgroup;
  for (const GridAxis axis : axes) {
    indices[axis] = rest;
    if (axis != axes.back()) {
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
  const Int groups = thread.size("group_count"), zero = builder.i32(0);
  const Int writes = workgroup.equals(0) & thread.wave.equals(0);
  const Value places = BufferOp::create(builder, thread.arguments("k_offsets", Field::Address),
                                        builder.i64(0), (groups + 1) * 4);
  // The tile's loads wait for this, so a lane takes several groups and there are few rounds.
  constexpr int kGroupsInLane = 4;
  Words carried(3, zero);
  loop(builder, zero, groups, kGroupsInLane * thread.waveSize, carried, [&](Int base) {
    const Int firstGroup = base + thread.lane * kGroupsInLane;
    SmallVector<std::pair<Int, Int>> spans;
    Words bounds{zero};
    for (int index = 0; index < kGroupsInLane; ++index) {
      const auto [first, end] =
          spans.emplace_back(rowsOfGroup(thread, indexType, firstGroup + index));
      bounds.push_back(bounds.back() + (end - first).ceilDiv(kPaddedGroupRows));
    }
    const Int upTo = carried[2] + builder.integer<PrefixSumOp>(bounds.back());
    const Int before = upTo - bounds.back(), inLane = indices[Down] - before;
    builder.when(writes, [&] {
      for (int index = 1; index <= kGroupsInLane; ++index) {
        const Int place = (before + bounds[index]).clamp(0, tilesDown) * kPaddedGroupRows;
        BufferStoreOp::create(builder, place, places, (firstGroup + index) * 4, false);
      }
    });
    std::array own{zero, zero};
    for (auto [span, bound] : llvm::zip(spans, bounds)) {
      const Int isEarlier = inLane < bound;
      own = {isEarlier.select(own[0], span.first + (inLane - bound) * kPaddedGroupRows),
             isEarlier.select(own[1], span.second)};
    }
    const Int holder = builder.integer<FirstLaneOp>(inLane.isBelow(bounds.back()));
    for (auto [found, value] : llvm::zip(carried, own))
      found = (holder < thread.waveSize)
                  .select(builder.integer<ReadLaneOp>(value, holder % thread.waveSize), found);
    carried[2] = builder.integer<ReadLaneOp>(upTo, builder.i32(thread.waveSize - 1));
  });
  BufferStoreOp::create(builder, zero, places, (writes & thread.lane.equals(0)).select(0, kOutside),
                        false);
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
