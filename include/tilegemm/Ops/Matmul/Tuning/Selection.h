// Chooses a config for a problem with a cost model.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <vector>

namespace tilegemm {

/// The legal configs that meet the request. If there is none, the error says why.
Result<std::vector<KernelConfig>> candidateConfigs(const Problem &problem, const Target &target,
                                                   const ConfigRequest &request);

/// The candidate that the cost model expects to be fastest at these sizes.
Result<KernelConfig> selectConfig(const Problem &problem, const Target &target, const Sizes &sizes,
                                  const ConfigRequest &request = {});

/// Every candidate, from the fastest expected to the slowest.
Result<std::vector<KernelConfig>> rankConfigs(const Problem &problem, const Target &target,
                                              const Sizes &sizes,
                                              const ConfigRequest &request = {});

} // namespace tilegemm
