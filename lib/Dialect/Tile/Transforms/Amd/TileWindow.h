// Where a tile lies in global memory. Whatever the storage, it is lines of contiguous bytes.
#pragma once

#include "../Distribute/Window.h"
#include "AmdWave.h"

namespace tilegemm::tile {

/// What remains of the matrix from the first line of step 0's tile. Each step moves on by some
/// lines, or by some bytes within every line. Of paired rows, it describes the gates.
struct TileWindow {
  Int offset;
  Int stride;
  Int lines;
  Int width;
  int linesPerStep = 0;
  int bytesPerStep = 0;
  bool mayEndInsideLine = true;
};

inline TileWindow windowOf(Window &window, const StagedTile &tile) {
  Wave &wave = window.wave;
  ViewOp view = window.view;
  const Int base = wave(view.getOffset()), stride = wave(view.getStrides().front());
  const Int row = window.origin, rows = window.rows;
  const Int kOrigin = wave(view.getColumn()), k = wave(view.getColumns());
  if (tile.storage == Storage::Columns)
    return {.offset = base + kOrigin.wide() * stride.wide() + row.wide(),
            .stride = stride,
            .lines = (rows > 0).select(k, 0),
            .width = rows,
            .linesPerStep = tile.k};

  const Int firstLine = base + row.wide() * stride.wide();
  // A byte for each row and block makes a byte for each element of K. The shuffle pads both axes.
  if (tile.storage == Storage::N32K4)
    return {.offset = firstLine + kOrigin.wide(),
            .stride = stride * kPairedRows,
            .lines = rows.ceilDiv(kPairedRows),
            .width = k.ceilDiv(wave.target.atom.k) * wave.target.atom.k,
            .bytesPerStep = tile.k,
            .mayEndInsideLine = tile.mayEndInsideStep};

  if (tile.storage == Storage::Words) {
    const int spanBytes = operandSlot(tile, wave.target, wave.kernel.config.waves()).lineBytes;
    return {.offset = firstLine + (kOrigin / tile.kBlock).wide(),
            .stride = stride,
            .lines = rows,
            .width = k.ceilDiv(tile.kBlock),
            .bytesPerStep = tile.k / tile.kBlock,
            .mayEndInsideLine = getConstantIntValue(view.getColumns()).value_or(1) %
                                    (int64_t{spanBytes} * tile.kBlock) !=
                                0};
  }

  auto bytesOf = [&](auto elements) {
    return tile.elementBits < 8 ? elements / 2 : elements * (tile.elementBits / 8);
  };
  const int rowsPerLine = tile.storage == Storage::Tiled16 ? 16 : 1;
  return {.offset = firstLine + (bytesOf(kOrigin) * rowsPerLine).wide(),
          .stride = stride * rowsPerLine,
          .lines = rows / rowsPerLine,
          .width = bytesOf(k) * rowsPerLine,
          .bytesPerStep = bytesOf(tile.k) * rowsPerLine,
          .mayEndInsideLine = tile.mayEndInsideStep};
}

} // namespace tilegemm::tile
