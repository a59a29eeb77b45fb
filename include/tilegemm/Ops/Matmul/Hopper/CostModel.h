// How long a kernel is likely to take on Hopper.
#pragma once

#include "tilegemm/Chips/HopperRates.h"
#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <span>
#include <vector>

namespace tilegemm {

/// The cycles of each config. Groups are expected to be uneven.
std::vector<double> roleCycles(const Problem &problem, const Target &target, const Sizes &sizes,
                               std::span<const KernelConfig> configs, const HopperRates &rates);

} // namespace tilegemm
