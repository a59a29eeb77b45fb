// The tiles that one workgroup of a quantise kernel visits.
#pragma once

#include "Thread.h"

namespace tilegemm::tile {

/// A group's first row and its end, kept inside the matrix. A group behind the last has no rows.
std::pair<Int, Int> rowsOfGroup(const Thread &thread, ElementType indexType, Int group);

/// A workgroup has one tile, unless a scale covers a whole axis. Then it walks along that axis, or
/// over every `parts`th tile of the matrix.
class Walk {
public:
  Walk(const Thread &thread, const QuantizeProblem &problem, Int workgroup);

  bool hasOneTile() const { return block.rows != kWholeAxis && block.columns != kWholeAxis; }
  /// Even if this is 0, step 0 has an origin, which is outside the matrix.
  Int steps() const;
  Origin originOf(Int step) const;
  /// Where the workgroup's one tile goes in a transposed output and its scale.
  Origin paddedOrigin() const;

  Int group() const { return indices[Group]; }
  Int part() const { return indices[Part]; }

private:
  /// The axes that the grid may have, mostly in this order from the one that varies fastest.
  enum GridAxis : uint8_t { Across, Down, Part, Group };

  Int tilesInMatrix() const { return tilesDown * tilesAcross; }

  void findGroup(ElementType indexType, Int workgroup);

  const Thread &thread;
  const QuantizeTiling &tiling;
  ScaleBlock block;
  Int tilesDown, tilesAcross, parts;
  Words indices;
  /// With groups of rows, the first row of the tile and the end of its group.
  Words groupRows;
};

} // namespace tilegemm::tile
