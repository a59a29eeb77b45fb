// The candidates and the cost model of the `roles` schedule.
#include "tilegemm/Config/Legality.h"
#include "tilegemm/Config/WarpGroups.h"

#include <algorithm>
#include <cmath>

namespace tilegemm {
namespace {

constexpr int kMostBuffers = 12;

struct Shape {
  int tileM, tileN, wavesM, wavesN;
};

constexpr std::array<Shape, 19> kShapes{{{256, 128, 8, 1},
                                         {128, 256, 8, 1},
                                         {128, 192, 8, 1},
                                         {128, 160, 8, 1},
                                         {256, 112, 8, 1},
                                         {128, 128, 8, 1},
                                         {128, 112, 8, 1},
                                         {128, 64, 8, 1},
                                         {64, 128, 4, 1},
                                         {64, 64, 4, 1},
                                         {64, 32, 4, 1},
                                         {64, 256, 4, 2},
                                         {64, 128, 4, 2},
                                         {32, 128, 1, 8},
                                         {16, 128, 1, 8},
                                         {32, 64, 1, 4},
                                         {16, 64, 1, 4},
                                         {32, 256, 1, 8},
                                         {16, 256, 1, 8}}};

/// The table's shapes that agree with the request, or else those bent to agree with it.
std::vector<Shape> shapesFor(const ConfigRequest &request) {
  std::vector<Shape> agreeing, bent;
  for (const Shape &shape : kShapes) {
    const Shape asked{request.tileM.value_or(shape.tileM), request.tileN.value_or(shape.tileN),
                      request.wavesM.value_or(shape.wavesM), request.wavesN.value_or(shape.wavesN)};
    auto same = [&](const Shape &other) {
      return asked.tileM == other.tileM && asked.tileN == other.tileN &&
             asked.wavesM == other.wavesM && asked.wavesN == other.wavesN;
    };
    if (same(shape))
      agreeing.push_back(asked);
    if (std::ranges::none_of(bent, same))
      bent.push_back(asked);
  }
  return agreeing.empty() ? bent : agreeing;
}

/// The work splits and clusters that meet the request, as configs with nothing else set.
std::vector<KernelConfig> divisionsFor(const ConfigRequest &request, const Target &target) {
  std::vector<KernelConfig> divisions;
  auto add = [&](WorkSplit split, int parts, int clusterM, int clusterN, int clusterK) {
    const KernelConfig division{.schedule = request.schedule.value_or(ScheduleKind::Roles),
                                .split = split,
                                .splitCount = parts,
                                .clusterM = request.clusterM.value_or(clusterM),
                                .clusterN = request.clusterN.value_or(clusterN),
                                .clusterK = request.clusterK.value_or(clusterK)};
    if (request.split.value_or(split) == split &&
        std::ranges::find(divisions, division) == divisions.end())
      divisions.push_back(division);
  };
  add(WorkSplit::Tiles, 1, 1, 1, 1);
  add(WorkSplit::Tiles, 1, 2, 1, 1);
  add(WorkSplit::Tiles, 1, 1, 2, 1);
  for (int parts : {2, 3, 4, 6, 8}) {
    parts = request.splitCount.value_or(request.clusterK > 1 ? *request.clusterK : parts);
    add(WorkSplit::SplitK, parts, 1, 1, 1);
    if (parts <= target.maxClusterSize)
      add(WorkSplit::SplitK, parts, 1, 1, parts);
  }
  add(WorkSplit::StreamK, 1, 1, 1, 1);
  if (request.split)
    add(WorkSplit::StreamKAtomic, 1, 1, 1, 1);
  return divisions;
}

} // namespace

Result<std::vector<KernelConfig>> roleCandidates(const Problem &problem, const Target &target,
                                                 const ConfigRequest &request) {
  TILEGEMM_TRY(verifyRoleProblem(problem, target));
  std::vector<KernelConfig> legal;
  Error refusal{"no config is legal"};
  const std::vector<KernelConfig> divisions = divisionsFor(request, target);
  for (const Shape &shape : shapesFor(request)) {
    for (KernelConfig config : divisions) {
      config.tileM = shape.tileM;
      config.tileN = shape.tileN;
      config.tileK = request.tileK.value_or(kBoxBytes);
      config.wavesM = shape.wavesM;
      config.wavesN = shape.wavesN;
      config.buffers = request.buffers.value_or(2);
      if (Result<> verdict = verifyConfig(problem, config, target); !verdict) {
        if (config.split == divisions.front().split)
          refusal = verdict.error();
        continue;
      }
      if (!request.buffers) {
        const RoleMemory memory = roleMemory(problem, config, target);
        const int room =
            target.shared.bytes - memory.inboxes - (memory.panels ? panelBytes(config) : 0) - 256;
        config.buffers = std::clamp(room / (memory.rings / 2), 2, kMostBuffers);
      }
      legal.push_back(config);
    }
  }
  if (legal.empty())
    return tl::unexpected(refusal);
  return legal;
}

double roleCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                  const Sizes &sizes) {
  const double groups = problem.kind == GroupKind::Dense ? 1 : sizes.groups;
  const double rows =
      problem.kind == GroupKind::Masked ? sizes.expectedM.value_or(sizes.m) : sizes.m / groups;
  const double tiles = groups * std::ceil(rows / config.tileM / config.clusterM) *
                       std::ceil(1.0 * problem.n / config.tileN / config.clusterN) *
                       config.clusterSize();
  const double step =
      std::max(config.tileM * config.tileN / 32.0, (config.tileM + config.tileN) * 3.0);
  return std::ceil(tiles * config.splitCount / target.computeUnits) *
             (problem.k / 128.0 / config.splitCount * step + 2000) +
         (config.needsWorkspace() ? 5000 : 0);
}

} // namespace tilegemm
