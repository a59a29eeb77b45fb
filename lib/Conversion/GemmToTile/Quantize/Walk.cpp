#include "Walk.h"

using namespace mlir;

namespace tilegemm::tile {

Walk::Walk(const Thread &thread, const QuantizeProblem &problem, Int workgroup)
    : tiling(thread.tiling), block(problem.firstBlock()),
      tilesDown(thread.size("rows").ceilDiv(tiling.tileRows())),
      // It is a divisor, also where a row with no columns needs its scale.
      tilesAcross(thread.size("columns").ceilDiv(tiling.tileColumns()).atLeast(1)),
      parts(problem.amax == AmaxTensor::None ? thread.builder.i32(1) : thread.size("parts")),
      indices(Group + 1, thread.builder.i32(0)) {
  const std::array isInGrid{block.columns != kWholeAxis, block.rows != kWholeAxis,
                            problem.amax != AmaxTensor::None, problem.isStack};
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
  return {group(), down * tiling.tileRows(), across * tiling.tileColumns()};
}

} // namespace tilegemm::tile
