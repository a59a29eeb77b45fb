// Replaces each fragment of a kernel by several values.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// Visits the ops that make or use fragments, in program order, and then erases them. It rebuilds
/// `scf.for` itself, with each carried fragment expanded.
class Expansion {
public:
  using Values = Builder::Values;

  Expansion() = default;
  Expansion(const Expansion &) = delete;
  Expansion &operator=(const Expansion &) = delete;
  virtual ~Expansion() = default;

  mlir::LogicalResult run(const Kernel &kernel);

  virtual Values piecesOf(mlir::Value fragment) { return pieces.lookup(fragment); }
  void setPieces(mlir::Value fragment, Values values) { pieces[fragment] = std::move(values); }

protected:
  /// Says which op the next calls of `piecesOf` are for.
  virtual void willUse(mlir::Operation *op) {}
  /// Builds what replaces `op`, and records the pieces of its results.
  virtual mlir::LogicalResult expand(mlir::Operation *op) = 0;

  /// Hands `flat` out to `values`: as many to each fragment as its twin in `like` has.
  void assign(mlir::ValueRange values, mlir::ValueRange flat, mlir::ValueRange like);
  Values flatten(mlir::ValueRange values);

private:
  void expandLoop(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, Values> pieces;
};

} // namespace tilegemm::tile
