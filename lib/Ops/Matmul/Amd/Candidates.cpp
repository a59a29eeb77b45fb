// Lists the configs worth considering. Legality prunes them and the cost model ranks them.
#include "Backend.h"

#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"
#include "tilegemm/Ops/Matmul/Legality.h"

#include <algorithm>
#include <optional>

namespace tilegemm {
namespace {

template <typename T>
std::vector<T> options(const std::optional<T> &requested, std::vector<T> open) {
  return requested ? std::vector<T>{*requested} : std::move(open);
}

/// Replaces each config by one copy for each of the values that `values` gives for it.
template <typename T, typename Values>
void vary(std::vector<KernelConfig> &configs, T KernelConfig::*field,
          const std::optional<T> &requested, Values values) {
  std::vector<KernelConfig> varied;
  for (KernelConfig config : configs) {
    for (T value : options<T>(requested, values(config))) {
      config.*field = value;
      varied.push_back(config);
    }
  }
  configs = std::move(varied);
}

auto always(std::vector<int> values) {
  return [values = std::move(values)](const KernelConfig &) { return values; };
}

/// Gives each SIMD `perSimd` waves (two, if staggered) where the tile allows, in the squarest
/// arrangement.
void arrangeWaves(KernelConfig &config, const Problem &problem, const ConfigRequest &request,
                  const Target &target, int perSimd) {
  const Schedule &schedule = scheduleOf(config.schedule);
  const int wanted = target.simdsPerUnit * (schedule.staggered ? 2 : perSimd);
  const int rowUnit = target.atom.rows * schedule.parts;
  const int columnUnit = target.atom.rows * columnAtomMultiple(problem.epilogue, config.schedule);
  config.wavesM = request.wavesM.value_or(1);
  config.wavesN = request.wavesN.value_or(1);
  if (config.wavesM < 1 || config.wavesN < 1 || config.wavesM > wanted || config.wavesN > wanted)
    return;
  while (config.waves() < wanted) {
    const bool alongM = !request.wavesM && config.tileM % (2 * config.wavesM * rowUnit) == 0;
    const bool alongN = !request.wavesN && config.tileN % (2 * config.wavesN * columnUnit) == 0;
    if (!alongM && !alongN)
      return;
    // Waves along M each widen the same b, which counts as much as more rows of it.
    const int weight = bitWidth(problem.a.type) / 16 + 1;
    const bool taller = config.tileM / config.wavesM > weight * config.tileN / config.wavesN;
    (alongM && (taller || !alongN) ? config.wavesM : config.wavesN) *= 2;
  }
}

std::vector<ScheduleKind> schedulesFor(const Problem &problem, const KernelConfig &config,
                                       const Target &target) {
  using enum ScheduleKind;
  if (std::min(config.tileM, config.tileN) < 64)
    return {Simple};
  if (target.copyEngine == CopyEngine::TensorMover || std::min(config.tileM, config.tileN) < 128)
    return {Lookahead, Simple};
  // With shuffled MXFP4 the two are closer than the model can tell, and four waves issue a quarter
  // fewer instructions.
  const bool shuffledFp4 = problem.a.type == ElementType::E2M1 &&
                           problem.b.type == ElementType::E2M1 && problem.a.scale &&
                           problem.a.scale->order != ScaleOrder::Strided;
  if (shuffledFp4)
    return {Interleave, Simple};
  return {Interleave, PingPong, Simple};
}

std::vector<WorkSplit> splitsFor(const Problem &problem, const KernelConfig &config,
                                 const Target &target) {
  using enum WorkSplit;
  // A walk deals its tiles out blindly. That pays where most of a grid would find nothing to do, or
  // where all tiles take equally long and each can start during the stores of the one before. So it
  // is with the low tiles of groups, whose time is that of reading their weights, unless aligning
  // their first rows cuts the groups unevenly. On gfx950 a scan for the next tile's group would
  // wait for those stores.
  const bool lowTilesOfGroups = problem.kind == GroupKind::Offsets &&
                                config.tileM < kMinRowsToRemap && rowAlignment(problem) == 1;
  const bool evenTiles = problem.kind != GroupKind::Indices && !hasLaunchK(problem.kind);
  const bool tallDenseTiles = !hasIndexTensor(problem.kind) && config.tileM >= 128;
  if (problem.kind == GroupKind::Masked || lowTilesOfGroups || tallDenseTiles ||
      (target.copyEngine == CopyEngine::TensorMover && evenTiles))
    return {Tiles, Walk, SplitK, StreamK};
  return {Tiles, SplitK, StreamK};
}

std::vector<KernelConfig> loopShapes(const Problem &problem, const Target &target,
                                     const ConfigRequest &request, int wavesPerSimd) {
  std::vector<KernelConfig> configs(1);
  vary(configs, &KernelConfig::tileM, request.tileM,
       always({256, 224, 192, 160, 128, 96, 64, 32, 16}));
  vary(configs, &KernelConfig::tileN, request.tileN, [](const KernelConfig &config) {
    return config.tileM <= 32 ? std::vector{256, 192, 128, 64, 32, 16}
                              : std::vector{256, 192, 128, 64, 32};
  });
  vary(configs, &KernelConfig::schedule, request.schedule,
       [&](const KernelConfig &config) { return schedulesFor(problem, config, target); });
  for (KernelConfig &config : configs)
    arrangeWaves(config, problem, request, target, wavesPerSimd);
  // A gather's registers grow with the rows of a wave, so it also gets the lower of two squarest.
  if (problem.gathers() && !request.wavesM && !request.wavesN)
    for (KernelConfig config : std::vector(configs))
      if (config.tileN / config.wavesN * 2 == config.tileM / config.wavesM && config.wavesN > 1 &&
          config.tileM >= 128) {
        config.wavesM *= 2;
        config.wavesN /= 2;
        configs.push_back(config);
      }
  // Each wave's copy takes a whole KiB of a slot, however few rows there are. With fewer waves,
  // more of a grouped product's small tiles fit on a unit and keep its loads in flight.
  if (problem.kind != GroupKind::Dense && wavesPerSimd == 1 && !request.wavesM)
    vary(configs, &KernelConfig::wavesN, request.wavesN, [&](const KernelConfig &config) {
      std::vector counts{config.wavesN};
      while (config.tileM == target.atom.rows && config.tileN <= 128 && counts.back() > 1)
        counts.push_back(counts.back() / 2);
      return counts;
    });
  vary(configs, &KernelConfig::tileK, request.tileK, always({128, 256, 512}));
  vary(configs, &KernelConfig::buffers, request.buffers, [](const KernelConfig &config) {
    return config.tileN <= 32 ? std::vector{2, 3, 4, 6, 8} : std::vector{2, 3, 4, 6};
  });
  // Partners along N share their tile of a, and those along M their tile of b.
  auto partners = [&](int sharedRows) {
    return target.maxMulticast > 1 && sharedRows >= 128 ? std::vector{1, 2} : std::vector{1};
  };
  vary(configs, &KernelConfig::clusterN, request.clusterN,
       [&](const KernelConfig &config) { return partners(problem.gathers() ? 0 : config.tileM); });
  vary(configs, &KernelConfig::clusterM, request.clusterM, [&](const KernelConfig &config) {
    return partners(config.clusterN > 1 ? config.tileN : 0);
  });
  return configs;
}

Result<std::vector<KernelConfig>> legalConfigs(const Problem &problem, const Target &target,
                                               const ConfigRequest &request, int wavesPerSimd) {
  auto splitCounts = [](const KernelConfig &config) {
    return config.split == WorkSplit::SplitK ? std::vector{2, 3, 4, 6, 7, 8, 14, 16}
                                             : std::vector{1};
  };

  std::vector<KernelConfig> legal;
  std::optional<Error> refusal;
  for (KernelConfig config : loopShapes(problem, target, request, wavesPerSimd)) {
    config.clusterK = request.clusterK.value_or(1);
    config.split = request.split.value_or(WorkSplit::Tiles);
    config.splitCount = request.splitCount.value_or(splitCounts(config).front());
    if (Result<> verdict = verifyConfig(problem, config, target); verdict)
      legal.push_back(config);
    // The most telling refusal is that of the leanest config whose shape is right.
    else if (!refusal || (config.buffers == request.buffers.value_or(2) &&
                          config.tileK == request.tileK.value_or(target.atom.k) &&
                          verifyConfigShape(config, target)))
      refusal = verdict.error();
  }
  if (legal.empty())
    return tl::unexpected(refusal.value_or(Error{"no config is legal"}));

  // The split that the user left open cannot make a legal loop illegal.
  vary(legal, &KernelConfig::split, request.split,
       [&](const KernelConfig &config) { return splitsFor(problem, config, target); });
  vary(legal, &KernelConfig::splitCount, request.splitCount, splitCounts);
  std::erase_if(legal, [](const KernelConfig &config) {
    return (config.split == WorkSplit::SplitK) != (config.splitCount > 1);
  });
  return legal;
}

} // namespace

Result<std::vector<KernelConfig>> AmdBackend::candidates(const Problem &problem,
                                                         const Target &target,
                                                         const ConfigRequest &request) const {
  TILEGEMM_TRY(verifyPromotedOrder(problem, target));
  Result<std::vector<KernelConfig>> legal = legalConfigs(problem, target, request, 1);
  if (problem.epilogue.outBlock == 0)
    return legal;
  // Blocks of the result need wide tiles, whose fragments may fit only if more waves share them.
  const Result<std::vector<KernelConfig>> crowded = legalConfigs(problem, target, request, 2);
  if (!legal || !crowded)
    return crowded ? crowded : legal;
  std::ranges::copy_if(*crowded, std::back_inserter(*legal), [&](const KernelConfig &config) {
    return config.waves() > target.simdsPerUnit && !scheduleOf(config.schedule).staggered &&
           !request.wavesM;
  });
  return legal;
}

} // namespace tilegemm
