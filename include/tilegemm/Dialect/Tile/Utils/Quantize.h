// The arithmetic of quantising a block, for epilogues and for kernels that do nothing else. It
// gives the bits of the host's `quantize`.
#pragma once

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"

namespace tilegemm::tile {

/// Builds scalar f32 ops. What depends on the block alone is built once, by the constructor.
class BlockQuantizer {
public:
  /// `amax` is the block's largest magnitude, or NaN. `format` is the FP8 or FP4 type. If `amax`
  /// and the elements are known to be bf16 or f16 values, dividing takes fewer instructions.
  BlockQuantizer(Builder &builder, mlir::Value amax, mlir::FloatType format, ScaleRounding rounding,
                 bool has16Bits = false);

  /// NaN if the block is not finite. A power of two has the exponent field of its E8M0 form.
  mlir::Value scale() const { return scaleValue; }
  /// The element over the scale, for `tile.pack` to round. 0 if the block is not finite.
  mlir::Value divide(mlir::Value element) const;
  /// The same, but for a caller who zeroes several packed elements at once.
  mlir::Value divideIfFinite(mlir::Value element) const;
  mlir::Value isFinite() const { return finite; }

private:
  void prepareQuotient(mlir::Value amax, bool has16Bits);
  void preparePower(mlir::Value amax);
  mlir::Value constant(float value) const;

  Builder &builder;
  mlir::FloatType format;
  ScaleRounding rounding;
  mlir::Value finite, scaleValue;
  /// An element is first multiplied by this power of two.
  mlir::Value factor;
  /// For `Nearest`, the scale times `factor`, and the reciprocal of that.
  mlir::Value divisor, reciprocal;
  /// In place of `factor` and `divisor` for 16-bit values: what `reciprocal` lacks.
  mlir::Value rest;
  /// For the others, the largest magnitude that an element may keep.
  mlir::Value limit;
};

} // namespace tilegemm::tile
