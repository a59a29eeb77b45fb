// Replaces each fragment by the values that one lane holds of it.
#pragma once

#include "Wave.h"
#include "tilegemm/Dialect/Tile/Utils/Expansion.h"

namespace tilegemm::tile {

/// Handles the ops that depend on nothing but a layout. A vendor's subclass takes the others first:
/// the multiply, reads of rings, and stores that go another way.
class Distribution : public Expansion {
public:
  /// Also erases the views, rings and scratch that are then of no more use.
  mlir::LogicalResult distribute(const Kernel &kernel);

protected:
  mlir::LogicalResult expandByLayout(Wave &wave, mlir::Operation *op, PiecesOf piecesOf);
};

/// Whether the op computes addresses that must not be hoisted into the K loop's registers.
inline bool needsAnchor(mlir::Operation *op) {
  return llvm::isa<LoadOp, StoreOp, ReduceBlocksOp>(op);
}

/// Refuses a kernel that lacks a pass which comes before either vendor's distribution.
mlir::LogicalResult verifyLowered(const Kernel &kernel);
/// Says that `op` cannot be distributed without `what`.
mlir::LogicalResult emitLacks(mlir::Operation *op, const llvm::Twine &what);

} // namespace tilegemm::tile
