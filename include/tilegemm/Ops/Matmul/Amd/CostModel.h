// How long a kernel is likely to take on an AMD chip. It is a closed form of the timing model,
// quick enough to rank every candidate.
#pragma once

#include "tilegemm/Chips/AmdCosts.h"
#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <span>
#include <vector>

namespace tilegemm {

/// The nanoseconds of each config. Groups are expected to be uneven. It is fastest when configs
/// that differ only in their work split come one after another.
std::vector<double> amdNanoseconds(const Problem &problem, const Target &target, const Sizes &sizes,
                                   std::span<const KernelConfig> configs, const AmdCosts &costs);

} // namespace tilegemm
