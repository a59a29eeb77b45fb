// The calls through which the scripts in bench/ try rates for Hopper's cost model. They are not a
// public interface.
#include "tilegemm/Ops/Matmul/Hopper/CostModel.h"
#include "tilegemm/Ops/Matmul/Manifest.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"

#include <algorithm>
#include <memory>

using namespace tilegemm;

namespace {

struct Case {
  const Target &target = **findTarget("sm_90a");
  Problem problem;
  Sizes sizes;
  std::vector<KernelConfig> configs;
  std::string name;
};

} // namespace

extern "C" {

/// A product at some sizes, with every candidate that meets the request. Null if there is none.
/// `expectedM` is 0 if it is not known.
void *tilegemmHopperCreate(const char *problem, int64_t m, int64_t groups, int64_t expectedM,
                           const char *request) {
  auto result = std::make_unique<Case>();
  const Result<Problem> parsed = parseProblem(problem);
  const Result<ConfigRequest> fixed = *request ? parseConfigRequest(request) : ConfigRequest();
  if (!parsed || !fixed)
    return nullptr;
  result->problem = *parsed;
  result->sizes = {m, parsed->k, groups, expectedM != 0 ? std::optional(expectedM) : std::nullopt};
  result->configs =
      candidateConfigs(*parsed, result->target, *fixed).value_or(std::vector<KernelConfig>());
  return result->configs.empty() ? nullptr : result.release();
}

/// Null past the last one.
const char *tilegemmHopperConfig(Case *product, size_t index) {
  if (index >= product->configs.size())
    return nullptr;
  return (product->name = configName(product->configs[index])).c_str();
}

/// Writes the cycles of `count` configs, given by their indices.
void tilegemmHopperCycles(const Case *product, const HopperRates *rates, const int64_t *indices,
                          size_t count, double *cycles) {
  std::vector<KernelConfig> configs;
  for (const int64_t index : std::span(indices, count))
    configs.push_back(product->configs[index]);
  std::ranges::copy(roleCycles(product->problem, product->target, product->sizes, configs, *rates),
                    cycles);
}
}
