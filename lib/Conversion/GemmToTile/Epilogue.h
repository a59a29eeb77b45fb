// What happens to a tile's sums behind the K loop.
#pragma once

#include "Views.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

namespace tilegemm::tile {

struct EpilogueContext {
  Builder &builder;
  Views &views;
  gemm::MatmulOp op;
  const Problem &problem;
  const KernelConfig &config;
  /// Under `stream-k-atomic` each part of K runs the epilogue, and this is true in the first.
  /// Otherwise it is null.
  mlir::Value isFirstPart;
  mlir::Value scratch; ///< Null unless waves exchange the maxima of blocks.
};

/// The activation of a gate and an up value, or of one value, all in f32.
mlir::Value activate(Builder &builder, const Activation &activation, mlir::ValueRange scalars);

/// Adds the bias, applies the op's epilogue, and stores the result.
mlir::LogicalResult buildEpilogue(EpilogueContext context, mlir::Value sums);

/// Makes the body of a map of partial sums add its constant terms only where `isFirstPart` holds,
/// so that the parts add up to the map of the whole. Reports the first op that is not linear.
mlir::LogicalResult distributeOverParts(MapOp map, mlir::Value isFirstPart);

} // namespace tilegemm::tile
