// The rows of a view that one tile covers. Whether they are plain, gathered or paired, all
// addressing of operands and scales asks here where a row lies.
#pragma once

#include "Wave.h"

namespace tilegemm::tile {

class Window {
public:
  /// For the `count` rows of `source` from `first` on.
  Window(Wave &wave, mlir::Value source, int first, int count);

  struct Row {
    Int index; ///< Counted from `origin`. Only one that exists may be used for an access.
    Int exists;
  };
  Row row(Int inTile);

  Wave &wave;
  ViewOp view;
  /// `Plain` also for a tile that lies within one run of a paired view.
  RowOrder order = RowOrder::Plain;
  /// The matrix's row from which `Row::index` counts.
  Int origin;
  /// How many of the tile's rows exist; if they are paired, how many pairs.
  Int rows;
  /// If they are paired, the rows from a gate to its up value, and the length of a run of either.
  int distance = 0, run = 0;

private:
  Row gatheredRow(Int inTile);

  GatherRowsOp gather;
  int first;
};

/// Addresses the scales of a window. A tile starts on a multiple of each shuffle's period, so its
/// own place and the places within it simply add.
class ScaleWindow : public Window {
public:
  using Window::Window;

  /// The bytes from the view's base to the scale of row `origin` and of that block along K.
  Int tileOffset(Int block);
  /// The same place as a buffer's base and a 32-bit advance, which only a K stride of the caller's
  /// choosing could outgrow.
  std::pair<Int, Int> stepPlace(Int firstBlock, Int done);
  /// What a `Row::index` adds to that, and what a number of blocks does.
  Int laneOffset(Int index);
  Int blockOffset(Int block);

  /// Loads the scale of a row from the buffer at `start`, as it is stored, or zero if `valid` is
  /// false.
  mlir::Value load(Int start, Int index, Int valid);

private:
  Int entry(Int matrixRow);
  Int rowOffset(Int narrowEntry, unsigned bits);
};

} // namespace tilegemm::tile
