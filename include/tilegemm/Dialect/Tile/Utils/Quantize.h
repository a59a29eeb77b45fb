// The arithmetic of quantising a block, for epilogues and for kernels that do nothing else. It
// gives the bits of the host's `quantize`.
#pragma once

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"

namespace tilegemm::tile {

/// Builds scalar f32 ops. What depends on the block alone is built once, by the constructor.
class BlockQuantizer {
public:
  /// `amax` is the block's largest magnitude, or NaN. `format` is the FP8 or FP4 type.
  BlockQuantizer(Builder &builder, mlir::Value amax, mlir::FloatType format,
                 ScaleRounding rounding);

  /// NaN if the block is not finite. A power of two has the exponent field of its E8M0 form.
  mlir::Value scale() const { return scaleValue; }
  /// The element over the scale, for `tile.pack` to round. 0 if the block is not finite.
  mlir::Value divide(mlir::Value element) const;

private:
  void prepareQuotient(mlir::Value amax);
  void preparePower(mlir::Value amax);
  mlir::Value constant(float value) const;

  Builder &builder;
  mlir::FloatType format;
  ScaleRounding rounding;
  mlir::Value isFinite, scaleValue;
  /// An element is first multiplied by this power of two.
  mlir::Value factor;
  /// For `Nearest`, the scale times `factor`, and the reciprocal of that.
  mlir::Value divisor, reciprocal;
  /// For the others, the largest magnitude that an element may keep.
  mlir::Value limit;
};

} // namespace tilegemm::tile
