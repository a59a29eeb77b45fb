// Where scales lie in global memory.
#pragma once

#include "Wave.h"

namespace tilegemm::tile {

/// Gathers mask each lane, so their bound only has to keep the mask out.
constexpr int64_t kWidestBound = kMaskedOffset - 4096;

/// Addresses the scales of some rows of a view. A tile starts on a multiple of each shuffle's
/// period, so its own place and the places within it simply add.
class ScaleWindow {
public:
  ScaleWindow(Wave &wave, ViewOp view, int firstRow, int rowCount)
      : wave(wave), view(view), type(view.getType()), row(wave(view.getRow()) + firstRow),
        rows((wave(view.getRows()) - firstRow).clamp(0, rowCount)) {}

  Int validRows() const { return rows; }

  Int tileOffset(Int block) {
    return wave(view.getOffset()) + rowOffset(entry(row), 64) + blockOffset(block.wide());
  }

  /// The same place as a buffer's base and a 32-bit advance, which only a K stride of the caller's
  /// choosing could outgrow.
  std::pair<Int, Int> stepPlace(Int firstBlock, Int done) {
    if (type.getStorage() == Storage::Strided)
      return {tileOffset(firstBlock + done), wave.i32(0)};
    return {tileOffset(firstBlock), blockOffset(done)};
  }

  Int laneOffset(Int rowInTile) {
    const bool oneEach = type.getRowBlock() == 1;
    return rowOffset(oneEach ? rowInTile : entry(row + rowInTile) - entry(row), 32);
  }

  Int blockOffset(Int block) {
    switch (type.getStorage()) {
    case Storage::Words:
      return block;
    case Storage::N32K4:
      return block / 4 * 128 + block % 4;
    case Storage::N32K8:
      return block / 8 * 256 + block % 4 * 64 + block / 4 % 2 * 2;
    default:
      const unsigned bits = static_cast<mlir::Value>(block).getType().getIntOrFloatBitWidth();
      return block * wave(view.getStrides().back()).toWidth(bits);
    }
  }

private:
  Int entry(Int absoluteRow) {
    return type.getRowBlock() == kWholeAxis ? wave.i32(0) : absoluteRow / type.getRowBlock();
  }

  Int rowOffset(Int narrowEntry, unsigned bits) {
    const Int index = narrowEntry.toWidth(bits);
    const Int stride = wave(view.getStrides().front()).toWidth(bits);
    if (type.getStorage() == Storage::N32K4)
      return index.roundDown(kPairedRows) * stride + index % kPairedRows * 4;
    if (type.getStorage() == Storage::N32K8)
      return index.roundDown(kPairedRows) * stride + index % 16 * 4 + index / 16 % 2;
    return index * stride;
  }

  Wave &wave;
  ViewOp view;
  ViewType type;
  Int row;
  Int rows;
};

} // namespace tilegemm::tile
