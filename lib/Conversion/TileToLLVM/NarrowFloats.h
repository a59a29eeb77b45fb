// Floats that are narrower than f32.
#pragma once

#include "Real.h"

namespace tilegemm::tile {

/// The format's largest finite value.
double largestOf(mlir::Type format);

/// Exact for any float but f64, which is rounded.
Real toF32(Builder &builder, mlir::Value value);
/// Rounds as `arith.truncf` does: to nearest even, and what overflows becomes infinity, or NaN if
/// the format has only that. FP4 saturates. E8M0 takes the exponent, which rounds towards zero.
mlir::Value fromF32(Builder &builder, Real value, mlir::Type type);

/// `vector.bitcast` by shifts, for elements of less than a byte. LLVM would go through scratch
/// memory.
mlir::Value regroupBits(Builder &builder, mlir::Value vector, mlir::VectorType type);

/// `tile.pack` and `tile.unpack` of FP4, for a chip with no instruction for it. The word is an i32.
Int packFp4(Builder &builder, mlir::ValueRange values);
Real unpackFp4(Builder &builder, Int word, int index);

} // namespace tilegemm::tile
