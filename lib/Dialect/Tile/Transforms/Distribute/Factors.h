// Scales, bias and other values for each row or column, and arithmetic with them.
//
// A fragment of such factors that comes from a ring has an f32 for each of the layout's slots and,
// within that, for each block along K. Where the columns of a piece differ, it is a vector.
//
// One that is loaded for the epilogue stays as it is stored until it is used, so that the load can
// wait out the K loop. It has a scalar for each slot, or for each column of a slot. On the layout's
// `spreadSide` it has one for each 32 rows instead, and the lanes hand them to each other.
#pragma once

#include "Wave.h"

namespace tilegemm::tile {

Wave::Values loadFactors(Wave &wave, LoadOp load);

/// Finds the factor of each piece of an accumulator.
class FactorLookup {
public:
  /// Takes the block that holds element `k`. `factor` may be absent, and then so is each piece's.
  FactorLookup(Wave &wave, const FragLayout &layout, mlir::TypedValue<FragType> factor,
               PiecesOf piecesOf, int k = 0);

  /// An f32, or a vector of them.
  mlir::Value at(Place piece);

private:
  mlir::Value convert(int place, int slot);

  Wave &wave;
  const FragLayout &layout;
  FragType type;
  Wave::Values values;
  llvm::SmallVector<int> slots;
  int block = 0;
  llvm::DenseMap<int, mlir::Value> converted;
};

/// Applies a `tile.scale` piece by piece.
class Scaling {
public:
  /// `scale` may be absent.
  Scaling(Wave &wave, const FragLayout &layout, ScaleOp scale, PiecesOf piecesOf);

  mlir::Value apply(mlir::Value piece, Place place);

private:
  Wave &wave;
  FactorLookup rows, columns;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Value>, mlir::Value> products;
};

/// `piece + other`, which may be fused with the multiplication that gives `piece`.
mlir::Value addPieces(Wave &wave, mlir::Value piece, mlir::Value other);

Wave::Values distributeScale(Wave &wave, ScaleOp scale, PiecesOf piecesOf);
Wave::Values distributeAdd(Wave &wave, AddOp add, PiecesOf piecesOf);

} // namespace tilegemm::tile
