// The path that version 0.1 gave this header, and its call for that version's arguments.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

namespace tilegemm {

/// Empty for an argument that is no tensor map.
Box boxOf(Argument argument, const KernelConfig &config);

/// The cost model's estimate for one config.
double roleCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                  const Sizes &sizes);

} // namespace tilegemm
