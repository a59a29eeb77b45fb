#include "tilegemm/Runtime/Matmul/Demand.h"

#include "../SharedLibrary.h"
#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Ops/Moe/Steps.h"
#include "tilegemm/Runtime/Files.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

namespace tilegemm {
namespace {

/// Forgetting a menu costs only the time to compose it again.
constexpr size_t kMaxMenus = size_t{1} << 12;

/// Puts a config behind all that need no workspace.
constexpr double kUnwantedWorkspace = 1e4;

struct Menus {
  std::shared_mutex mutex;
  std::unordered_map<Demand, std::shared_ptr<const Menu>, DemandHash> known;
};

/// Never destroyed, since other threads may still launch while the process exits.
Menus &menus() {
  static Menus &instance = *new Menus;
  return instance;
}

std::optional<KernelConfig> tunedAt(const Demand &demand, int64_t count) {
  if (!demand.takesTuned)
    return std::nullopt;
  const std::optional<KernelConfig> tuned =
      tuningTable()->find(demand.problem, *demand.target, demand.sizesAt(count), demand.share);
  const bool serves = tuned && demand.request.appliedTo(*tuned) == *tuned &&
                      (!demand.isBatchInvariant || keepsOrderOfK(*tuned)) &&
                      (!tuned->needsWorkspace() || count <= demand.mostWithWorkspace) &&
                      (demand.topK == 0 || tuned->split != WorkSplit::StreamKAtomic);
  return serves ? tuned : std::nullopt;
}

Result<Menu> compose(const Demand &demand) {
  TILEGEMM_TRY(tuningTable());
  const Result<std::vector<KernelConfig>> candidates = demand.candidates();
  TILEGEMM_TRY(candidates);
  return Menu(
      demand.rangeEnd, *candidates,
      [&](int64_t count, auto configs) { return demand.costs(count, configs); },
      [&](int64_t count) { return tunedAt(demand, count); });
}

} // namespace

Result<TuningTable> readTuningFile(const std::string &path) {
  return readFile(path).and_then(TuningTable::parse).map_error([&](const Error &error) {
    return Error{concat("cannot use the tuning file ", path, ": ", error.message)};
  });
}

const Result<TuningTable> &tuningTable() {
  static const std::string path = environment("TILEGEMM_TUNING_FILE");
  static const Result<TuningTable> table = path.empty() ? TuningTable() : readTuningFile(path);
  return table;
}

int64_t countOf(GroupKind kind, const Sizes &sizes) {
  const int64_t count = kind == GroupKind::KOffsets ? sizes.k : sizes.expectedM.value_or(sizes.m);
  return std::clamp<int64_t>(count, 1, kMaxExtent);
}

void Demand::setSizes(const Sizes &sizes) {
  const bool countsK = problem.kind == GroupKind::KOffsets;
  hasExpectedM = sizes.expectedM.has_value();
  m = hasExpectedM ? bucketOf(sizes.m) : 0;
  k = hasLaunchK(problem.kind) ? bucketOf(sizes.k) : sizes.k;
  if (countsK)
    std::tie(m, k) = std::pair(sizes.m, 0);
  groups = sizes.groups;
  rangeEnd = Menu::endOfRange(countOf(problem.kind, sizes));
}

Sizes Demand::sizesAt(int64_t count) const {
  if (topK != 0)
    return productSizes(problem, topK, {count, groups, allGroups});
  if (problem.kind == GroupKind::KOffsets)
    return {.m = m, .k = count, .groups = groups};
  if (hasExpectedM)
    return {.m = m, .k = k, .groups = groups, .expectedM = std::min(count, m)};
  return {.m = count, .k = k, .groups = groups};
}

Result<std::vector<KernelConfig>> Demand::candidates() const {
  Result<std::vector<KernelConfig>> legal = candidateConfigs(problem, *target, request);
  if (legal && isBatchInvariant)
    TILEGEMM_TRY(keepBatchInvariant(*legal));
  return legal;
}

std::vector<double> Demand::costs(int64_t count, std::span<const KernelConfig> configs) const {
  std::vector<double> times =
      backendOf(*target).costs(problem, share.narrow(*target), sizesAt(count), configs);
  for (size_t index = 0; index < times.size() && count > mostWithWorkspace; ++index)
    times[index] *= configs[index].needsWorkspace() ? kUnwantedWorkspace : 1;
  return times;
}

Result<std::vector<KernelConfig>> Demand::rank(int64_t count) const {
  const Result<std::vector<KernelConfig>> legal = candidates();
  TILEGEMM_TRY(legal);
  const std::vector<double> times = costs(count, *legal);
  std::multimap<double, KernelConfig> byTime; // Ties keep their order.
  for (size_t index = 0; index < times.size(); ++index)
    byTime.emplace(times[index], (*legal)[index]);
  std::vector<KernelConfig> ranked;
  for (const auto &entry : byTime)
    ranked.push_back(entry.second);
  return ranked;
}

Result<std::shared_ptr<const Menu>> Demand::menu() const {
  auto &[mutex, known] = menus();
  {
    const std::shared_lock lock(mutex);
    if (const auto found = known.find(*this); found != known.end())
      return found->second;
  }
  Result<Menu> composed = compose(*this);
  TILEGEMM_TRY(composed);
  const std::unique_lock lock(mutex);
  if (known.size() >= kMaxMenus)
    known.clear();
  return known[*this] = std::make_shared<const Menu>(std::move(*composed));
}

size_t DemandHash::operator()(const Demand &demand) const {
  size_t hash = 0;
  for (const int64_t part :
       {demand.m, demand.problem.n, demand.k, demand.groups, demand.rangeEnd,
        int64_t{demand.request.tileM.value_or(0)}, int64_t{demand.request.tileN.value_or(0)}})
    hash = (hash + part) * 0x9E3779B97F4A7C15;
  return hash;
}

} // namespace tilegemm
