// The arithmetic of quantising to a block format that has a global scale. It gives the bits of the
// host's, in Python's `_two_levels.py`.
#pragma once

#include "Maxima.h"

namespace tilegemm::tile {

/// Under it, the block that holds the matrix's largest magnitude gets the largest scale.
mlir::Value globalScaleFor(Builder &builder, const QuantizeProblem &problem, mlir::Value amax);

/// Writes a tile of `x` to `out` and `out_scale`.
void writeUnderGlobalScale(const Thread &thread, const QuantizeProblem &problem,
                           const Origin &origin, const HeldRuns &held, const Maxima &maxima,
                           mlir::Value globalScale);

} // namespace tilegemm::tile
