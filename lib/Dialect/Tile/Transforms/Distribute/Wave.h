// One wave's share of the workgroup-level ops, as far as it is the same on every chip.
#pragma once

#include "FragLayout.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"

namespace tilegemm::tile {

/// A lane offset that is outside every buffer.
constexpr int64_t kMaskedOffset = int64_t{1} << 31;
/// The bound of a buffer whose lanes are masked one by one. It only has to keep the mask out, also
/// when an instruction's immediate offset is added to it.
constexpr int64_t kWidestBound = kMaskedOffset - 4096;

/// Builds wave-level ops in front of one workgroup-level op. Each vendor adds its layouts.
class Wave : public Builder {
public:
  /// Addresses computed from an `anchored` lane number stay where they are, out of the K loop's
  /// way.
  Wave(mlir::Operation *op, const Kernel &kernel, bool anchored);
  virtual ~Wave() = default;

  const Kernel &kernel;
  const Target &target;
  const Int lane;
  const Int id;

  virtual FragLayout layoutOf(int rows, int columns) const = 0;
  /// Scales lie along their side as an accumulator does.
  FragLayout layoutOf(FragType type) const;

  Int wavePlace(const WavePlacement &waves) const {
    return id / waves.divisor % waves.count * waves.pitch;
  }
  Int lanePlace(const LaneBits &bits, Side side);
  /// The row or column at which this lane's pieces are counted from.
  Int ownPlace(const FragLayout &layout, Side side) {
    return wavePlace(layout.wavesAlong(side)) + lanePlace(layout.laneBits, side);
  }

  /// Whether each of a lane's columns has a scale of its own.
  static bool variesInLane(FragType factor) {
    return factor.getRole() == Role::PerColumn && factor.getRowBlock() == 1;
  }

  mlir::Value toF32(mlir::Value stored) { return storedToF32(*this, stored); }
  mlir::Value vectorOf(mlir::ValueRange scalars);

  /// A piece is a scalar if it has one element, and a vector otherwise.
  mlir::Value pieceOf(mlir::ValueRange elements);
  Values elementsOf(mlir::Value piece);
};

using PiecesOf = llvm::function_ref<Wave::Values(mlir::Value)>;

} // namespace tilegemm::tile
