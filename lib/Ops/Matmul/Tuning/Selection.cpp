#include "tilegemm/Ops/Matmul/Tuning/Selection.h"

#include "CostModel.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

#include <algorithm>
#include <map>

namespace tilegemm {
namespace {

struct Costed {
  KernelConfig config;
  double cost;
};

Result<std::vector<Costed>> costCandidates(const Problem &problem, const Target &target,
                                           const Sizes &sizes, const ConfigRequest &request) {
  Result<std::vector<KernelConfig>> candidates = candidateConfigs(problem, target, request);
  TILEGEMM_TRY(candidates);
  std::vector<Costed> costed;
  if (target.hasWarpGroups()) {
    for (const KernelConfig &config : *candidates)
      costed.push_back({config, roleCycles(problem, config, target, sizes)});
    return costed;
  }
  CostModel model(problem, target, sizes);
  for (const KernelConfig &config : *candidates)
    costed.push_back({config, model.nanoseconds(config)});
  return costed;
}

} // namespace

Result<KernelConfig> selectConfig(const Problem &problem, const Target &target, const Sizes &sizes,
                                  const ConfigRequest &request) {
  Result<std::vector<Costed>> costed = costCandidates(problem, target, sizes, request);
  TILEGEMM_TRY(costed);
  return std::ranges::min(*costed, {}, &Costed::cost).config;
}

Result<std::vector<KernelConfig>> rankConfigs(const Problem &problem, const Target &target,
                                              const Sizes &sizes, const ConfigRequest &request) {
  Result<std::vector<Costed>> costed = costCandidates(problem, target, sizes, request);
  TILEGEMM_TRY(costed);
  std::multimap<double, KernelConfig> byCost; // Ties keep their order.
  for (const Costed &candidate : *costed)
    byCost.emplace(candidate.cost, candidate.config);
  std::vector<KernelConfig> ranked;
  for (const auto &entry : byCost)
    ranked.push_back(entry.second);
  return ranked;
}

} // namespace tilegemm
