// What a quantise kernel makes of `x` before it quantises: see `QuantizePrologue`.
#pragma once

#include "Thread.h"

namespace tilegemm::tile {

/// As `Thread::load`. With `writes`, it also stores the tile's part of any `weight_gradient`.
HeldRuns loadThroughPrologue(const Thread &thread, const QuantizeProblem &problem,
                             const Origin &origin, bool writes);

} // namespace tilegemm::tile
