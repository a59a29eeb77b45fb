// The candidates and the cost model of the `roles` schedule.
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <cmath>

namespace tilegemm {
namespace {

constexpr int kMostBuffers = 12;
/// Up to this many rows of a and b together, a step of 128 is so short that its barriers show.
constexpr int kMostRowsForLongSteps = 192;

// Fitted to times measured on an H100. All are in cycles, or in bytes a cycle.
constexpr double kMultiplyPerColumn = 1.72;
constexpr double kReadPerRow = 1.06;
constexpr double kProductLatency = 27;
constexpr double kPromotePerColumn = 0.429;
constexpr double kStepOverhead = 31.7;
constexpr double kExposedPromotion = 0.114;
constexpr double kUnitBandwidth = 94.1;
constexpr double kCopyLatency = 1320;
constexpr double kL2Bandwidth = 11000;
constexpr double kMemoryBandwidth = 2080;
constexpr double kExposedMemory = 0.321;
constexpr double kSlowdownPerByte = 1.96e-05;
constexpr double kLaunch = 3070;
constexpr double kClusterStart = 895;
constexpr double kTileOverhead = 134;
constexpr double kStorePerElement = 0.0713;
constexpr double kExchange = 1450;
constexpr double kExchangePerElement = 0.139;
constexpr double kWorkspace = 4850;
constexpr double kWorkspacePerElement = 0.255;
constexpr double kStreamSlowdown = 1.54;

struct Shape {
  int tileM, tileN, wavesM, wavesN;
};

constexpr auto kShapes = std::to_array<Shape>({{256, 128, 8, 1},
                                               {128, 256, 8, 1},
                                               {192, 128, 12, 1},
                                               {128, 192, 8, 1},
                                               {128, 176, 8, 1},
                                               {128, 160, 8, 1},
                                               {128, 144, 8, 1},
                                               {128, 128, 8, 1},
                                               {128, 112, 8, 1},
                                               {128, 64, 8, 1},
                                               {128, 32, 8, 1},
                                               {64, 256, 4, 2},
                                               {64, 128, 4, 2},
                                               {64, 64, 4, 1},
                                               {64, 32, 4, 1},
                                               {32, 128, 1, 8},
                                               {16, 128, 1, 8},
                                               {32, 64, 1, 4},
                                               {16, 64, 1, 4}});

/// With b as the tall operand, a wave needs two atoms to pair gate with up.
constexpr auto kGatedShapes =
    std::to_array<Shape>({{32, 256, 1, 8}, {16, 256, 1, 8}, {32, 128, 1, 4}, {16, 128, 1, 4}});

/// The table's shapes that agree with the request, or else those bent to agree with it.
std::vector<Shape> shapesFor(const Problem &problem, const ConfigRequest &request) {
  std::vector<Shape> shapes(kShapes.begin(), kShapes.end()), agreeing, bent;
  if (problem.epilogue.gateUp)
    shapes.insert(shapes.end(), kGatedShapes.begin(), kGatedShapes.end());
  for (const Shape &shape : shapes) {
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
  if (request.split > WorkSplit::StreamK)
    add(*request.split, 1, 1, 1, 1);
  return divisions;
}

/// As many as fit, beside one panel of the output.
int mostBuffers(const Problem &problem, const KernelConfig &config, const Target &target) {
  const RoleMemory memory = roleMemory(problem, config, target);
  const int others = memory.inboxes + memory.pipe + memory.reduction +
                     (memory.panels != 0 ? panelBytes(config) : 0);
  const int each = memory.rings / config.buffers + 2 * kBarrierBytes;
  return std::clamp((target.shared.bytes - others) / each, config.buffers, kMostBuffers);
}

/// The greater of two times that overlap, but not perfectly.
double overlapped(double first, double second, double exposed) {
  return std::max(first, second) + exposed * std::min(first, second);
}

double stepCycles(const KernelConfig &config) {
  const GroupLayout layout = groupLayout(config);
  const double products = 2.0 * layout.accumulators() / layout.chunk * config.tileK / kBoxBytes;
  const double product =
      std::max(layout.chunk * kMultiplyPerColumn, (kGroupRows + layout.chunk) * kReadPerRow);
  const double allGroups = products * product * config.waves() / kGroupWaves;
  const double oneGroup =
      products * (product + kProductLatency + layout.chunk * kPromotePerColumn) + kStepOverhead;
  return std::max({overlapped(allGroups, oneGroup, kExposedPromotion),
                   config.tileK * (config.tileM + config.tileN) / kUnitBandwidth,
                   kCopyLatency / (config.buffers - 1)});
}

/// A cluster must fit in one of the chip's groups of about 16 units.
double usableUnits(const KernelConfig &config, const Target &target) {
  return target.computeUnits * (config.clusterK > 2 ? (16 - 16 % config.clusterK) / 17.6 : 1);
}

} // namespace

Result<std::vector<KernelConfig>> roleCandidates(const Problem &problem, const Target &target,
                                                 const ConfigRequest &request) {
  TILEGEMM_TRY(verifyRoleProblem(problem, target));
  std::vector<KernelConfig> legal;
  Error refusal{"no config is legal"};
  const std::vector<KernelConfig> divisions = divisionsFor(request, target);
  for (const Shape &shape : shapesFor(problem, request)) {
    const bool longSteps = !request.tileK && shape.tileM + shape.tileN <= kMostRowsForLongSteps;
    for (int boxes = 1; boxes <= (longSteps ? 2 : 1); ++boxes) {
      for (KernelConfig config : divisions) {
        config.tileM = shape.tileM;
        config.tileN = shape.tileN;
        config.tileK = request.tileK.value_or(boxes * kBoxBytes);
        config.wavesM = shape.wavesM;
        config.wavesN = shape.wavesN;
        config.buffers = request.buffers.value_or(2);
        if (Result<> verdict = verifyConfig(problem, config, target); verdict) {
          config.buffers = request.buffers.value_or(mostBuffers(problem, config, target));
          legal.push_back(config);
        } else if (boxes == 1 && config.split == divisions.front().split) {
          refusal = verdict.error();
        }
      }
    }
  }
  if (legal.empty())
    return tl::unexpected(refusal);
  return legal;
}

double roleCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                  const Sizes &sizes) {
  // Groups are taken to be of equal size, and none empty.
  const auto m = static_cast<double>(std::max<int64_t>(sizes.m, 1));
  const auto n = static_cast<double>(problem.n), k = static_cast<double>(problem.k);
  double groups = std::clamp(static_cast<double>(sizes.groups), 1.0, m), rows = m / groups;
  if (problem.kind == GroupKind::Masked) {
    groups = static_cast<double>(std::max<int64_t>(sizes.groups, 1));
    rows = std::clamp(static_cast<double>(sizes.expectedM.value_or(sizes.m)), 1.0, m);
  }
  double rowTiles = groups * ceilDiv(rows, config.tileM * config.clusterM);
  if (sizes.routedRows) {
    const UnevenGroups uneven(*sizes.routedRows, sizes.groups);
    groups = uneven.busy();
    rows = static_cast<double>(std::max<int64_t>(*sizes.routedRows, 1)) / groups;
    rowTiles = uneven.tiles(config.tileM * config.clusterM);
  }
  const double tiles = rowTiles * ceilDiv(n, config.tileN * config.clusterN) * config.clusterSize();
  const double steps = std::max(ceilDiv(k, config.tileK), 1.0), step = stepCycles(config);
  const double tileRows = std::min<double>(config.tileM, rows), elements = tileRows * config.tileN;
  const double ends = kTileOverhead + kStorePerElement * elements;

  double parts = config.splitCount, busy = 0;
  if (config.isPersistent()) {
    const double share = ceilDiv(tiles * steps, target.computeUnits);
    parts = ceilDiv(steps, share) + 1;
    busy = share * step * kStreamSlowdown + (ceilDiv(share, steps) + 1) * ends;
  } else {
    const double rounds = ceilDiv(tiles * parts, usableUnits(config, target));
    const double exchange = kExchange + kExchangePerElement * config.tileM * config.tileN;
    busy = rounds * (ceilDiv(steps, parts) * step + ends + (config.clusterK > 1 ? exchange : 0)) +
           (parts > 1 ? (rounds - 1) * kLaunch / 2 : 0);
  }
  const double copied =
      tiles * k *
      (tileRows / config.clusterN + static_cast<double>(config.tileN) / config.clusterM);
  const double memory =
      std::max(groups * (k * (rows + n) + 2 * rows * n) / kMemoryBandwidth, copied / kL2Bandwidth);
  // Copies cost power even where they cost no time, and the clock follows the power.
  return kLaunch + overlapped(busy, memory, kExposedMemory) + copied * kSlowdownPerByte +
         (config.clusterSize() > 1 ? kClusterStart : 0) +
         (config.needsWorkspace() ? kWorkspace + kWorkspacePerElement * parts * elements : 0);
}

} // namespace tilegemm
