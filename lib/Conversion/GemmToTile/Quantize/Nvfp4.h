// The arithmetic of quantising to NVFP4. It gives the bits of the host's `quantize_nvfp4`.
#pragma once

#include "Maxima.h"

namespace tilegemm::tile {

/// Under it, the block that holds the matrix's largest magnitude gets E4M3's largest scale.
mlir::Value nvfp4GlobalScale(Builder &builder, mlir::Value amax);

/// Writes a tile of `x`, whose elements have the type `type`, to `out` and `out_scale`.
void writeNvfp4(const Thread &thread, ElementType type, const Origin &origin, const HeldRuns &held,
                const Maxima &maxima, mlir::Value globalScale);

} // namespace tilegemm::tile
