// Which lane of which wave holds each element of an accumulator.
//
// An element's place in its fragment is the sum of three places: its wave's, its lane's and that of
// its register. For example, this is where the lanes are in the first 16 columns of a row:
//
//   gfx950     0 0 0 0 16 16 16 16 32 32 32 32 48 48 48 48     the next row has lanes 1, 17, ...
//   gfx1250    0 0 0 0  0  0  0  0 16 16 16 16 16 16 16 16     likewise
//   sm_90a     0 0 1 1  2  2  3  3  0  0  1  1  2  2  3  3     the next row has lanes 4 to 7
#pragma once

#include "tilegemm/Ops/Matmul/Layout/Schedule.h"

#include "llvm/ADT/SetVector.h"

namespace tilegemm::tile {

struct Place {
  int row = 0;
  int column = 0;

  /// The accumulator's rows are those of a, and its columns those of b.
  int along(Side side) const { return side == Side::A ? row : column; }
  Place operator+(Place other) const { return {row + other.row, column + other.column}; }
  auto operator<=>(const Place &) const = default;
};

/// What each bit of a lane's number adds to its place, from the lowest bit.
using LaneBits = llvm::SmallVector<Place, 6>;

/// Wave `w` starts at `w / divisor % count * pitch`.
struct WavePlacement {
  int divisor = 1;
  int count = 1;
  int pitch = 0;
};

struct FragLayout {
  WavePlacement rowWaves, columnWaves;
  LaneBits laneBits;
  /// A fragment becomes one SSA value for each piece: an f32, or a vector of consecutive columns.
  llvm::SmallVector<Place> pieces;
  int pieceSize = 1;
  /// The side of which a lane holds so many rows that the lanes share out the epilogue's scales.
  std::optional<Side> spreadSide;

  const WavePlacement &wavesAlong(Side side) const {
    return side == Side::A ? rowWaves : columnWaves;
  }

  /// The rows, or the first columns, that a lane's pieces have. A fragment of scales has a value
  /// for each, in this order.
  llvm::SmallVector<int> slots(Side side) const {
    llvm::SetVector<int, llvm::SmallVector<int>> distinct;
    for (const Place piece : pieces)
      distinct.insert(piece.along(side));
    return distinct.takeVector();
  }

  /// The consecutive columns that a lane holds.
  int contiguousRun() const {
    return pieceSize == 1 && pieces.size() > 1 && pieces[1] == Place{0, 1} ? 2 : pieceSize;
  }
};

} // namespace tilegemm::tile
