// The workgroups of a quantise kernel that sum each group's rows.
#pragma once

#include "Thread.h"

namespace tilegemm::tile {

/// One for each group and each strip of a tile's columns. They take longest, so they come first.
Int summingWorkgroups(const Thread &thread);

/// The order of the sum is the same on every run. Gives the bytes of shared memory that it needs.
int sumGroup(const Thread &thread, const QuantizeProblem &problem, Int workgroup);

} // namespace tilegemm::tile
