#include "tilegemm/Ops/Matmul/Tuning/Selection.h"

#include "tilegemm/Ops/Matmul/Backend.h"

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
  const std::vector<double> costs = backendOf(target).costs(problem, target, sizes, *candidates);
  std::vector<Costed> costed;
  for (size_t index = 0; index < costs.size(); ++index)
    costed.push_back({(*candidates)[index], costs[index]});
  return costed;
}

} // namespace

Result<std::vector<KernelConfig>> candidateConfigs(const Problem &problem, const Target &target,
                                                   const ConfigRequest &request) {
  TILEGEMM_TRY(verifyProblem(problem));
  return backendOf(target).candidates(problem, target, request);
}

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
