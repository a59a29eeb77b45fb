// The order in which workgroups take tiles. `Number` is a C++ integer or an SSA value, so the
// formulas that kernels run are the ones that tests check exhaustively.
#pragma once

#include <algorithm>
#include <utility>

namespace tilegemm {

/// With one L2 for the chip, a band of this many tiles of that height makes the tiles in flight
/// about square.
constexpr int oneCacheBandRows(int height) { return std::clamp(2048 / height, 1, 16); }

/// Smaller tiles of groups share too little through the L2 to pay for the scan that a remap needs.
constexpr int kMinRowsToRemap = 64;

constexpr int lesser(int first, int second) { return std::min(first, second); }

/// See `tile.xcd_remap`.
template <typename Number>
Number remapAcrossDies(Number index, Number count, int dies, int run) {
  const Number local = index % (dies * run);
  const Number first = index - local;
  const Number left = count - first;
  const Number size = lesser(left, dies * run);
  const Number die = local % dies;
  return first + die * (size / dies) + lesser(die, size % dies) + local / dies;
}

/// See `tile.tile_order`. Gives the tile's row and column.
template <typename Number>
std::pair<Number, Number> orderInBands(Number index, Number rows, Number columns, int band) {
  const Number local = index % (columns * band);
  const Number first = index / (columns * band) * band;
  const Number left = rows - first;
  const Number height = lesser(left, band);
  return {first + local % height, local / height};
}

} // namespace tilegemm
