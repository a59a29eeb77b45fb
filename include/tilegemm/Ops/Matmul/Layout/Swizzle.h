// Chooses the shared-memory swizzle by counting bank conflicts.
#pragma once

#include "tilegemm/Ops/Matmul/Layout/Staging.h"

#include <vector>

namespace tilegemm {

/// Bit `i` of a 16-byte chunk's place in its line is flipped by bit `swizzle[i]` of the line's
/// number, or by none where that is -1.
using Swizzle = std::vector<int>;

int applySwizzle(const Swizzle &swizzle, int chunk, int line);

/// The extra cycles that bank conflicts add to one wave's read of an atom.
int countReadConflicts(const StagedTile &tile, const Target &target, const Swizzle &swizzle);

/// A swizzle with the fewest conflicts; empty on a target that pads instead.
Swizzle chooseSwizzle(const StagedTile &tile, const Target &target);

} // namespace tilegemm
