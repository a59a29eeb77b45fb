// The calls through which the scripts in bench/ try constants for the cost models. They are not a
// public interface.
#include "tilegemm/Ops/Matmul/Amd/CostModel.h"
#include "tilegemm/Ops/Matmul/Hopper/CostModel.h"
#include "tilegemm/Ops/Matmul/Manifest.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"

#include <algorithm>
#include <memory>

using namespace tilegemm;

namespace {

struct Case {
  const Target *target = nullptr;
  Problem problem;
  Sizes sizes;
  std::vector<KernelConfig> configs;
  std::string name;
};

} // namespace

extern "C" {

/// A product at some sizes, with every candidate that meets the request. Null if there is none.
/// `expectedM` is 0 if it is not known, and `k` if the problem states it.
void *tilegemmCostCreate(const char *target, const char *problem, int64_t m, int64_t k,
                         int64_t groups, int64_t expectedM, const char *request) {
  const Result<const Target *> chip = findTarget(target);
  auto result = std::make_unique<Case>();
  const Result<Problem> parsed = parseProblem(problem);
  const Result<ConfigRequest> fixed = *request ? parseConfigRequest(request) : ConfigRequest();
  if (!chip || !parsed || !fixed)
    return nullptr;
  result->target = *chip;
  result->problem = *parsed;
  result->sizes = {m, k != 0 ? k : parsed->k, groups,
                   expectedM != 0 ? std::optional(expectedM) : std::nullopt};
  result->configs = candidateConfigs(*parsed, **chip, *fixed).value_or(std::vector<KernelConfig>());
  return result->configs.empty() ? nullptr : result.release();
}

/// Null past the last one.
const char *tilegemmCostConfig(Case *product, size_t index) {
  if (index >= product->configs.size())
    return nullptr;
  return (product->name = configName(product->configs[index])).c_str();
}

/// Writes the costs of `count` configs, given by their indices. They are cycles under
/// `HopperRates`, and nanoseconds under `AmdCosts`.
void tilegemmCostTimes(const Case *product, const void *constants, const int64_t *indices,
                       size_t count, double *times) {
  const auto &[target, problem, sizes, candidates, name] = *product;
  std::vector<KernelConfig> configs;
  for (const int64_t index : std::span(indices, count))
    configs.push_back(candidates[index]);
  std::ranges::copy(target->vendor == Vendor::Amd
                        ? amdNanoseconds(problem, *target, sizes, configs,
                                         *static_cast<const AmdCosts *>(constants))
                        : roleCycles(problem, *target, sizes, configs,
                                     *static_cast<const HopperRates *>(constants)),
                    times);
}
}
