// The cost model: a few microseconds of arithmetic for each candidate.
#include "tilegemm/Config/Selection.h"

#include "tilegemm/Config/Legality.h"
#include "tilegemm/Config/Staging.h"
#include "tilegemm/Config/WarpGroups.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace tilegemm {
namespace {

// In cycles.
constexpr double kMemoryLatency = 1500;
constexpr double kBarrierCost = 40;
constexpr double kReadLatency = 130;
constexpr double kIssueCost = 4;
constexpr double kCopyIssueCost = 16;
constexpr double kScanCost = 1500;
constexpr double kCombineCost = 4500;
constexpr double kClearCost = 3000;
constexpr double kSustainedFetchShare = 0.6;
constexpr double kSustainedMemoryShare = 0.75;
constexpr int kMaxResidentWorkgroups = 4;

double ceilDiv(double value, double divisor) { return std::ceil(value / divisor); }

/// The sizes as the model sees them: groups of equal size, none empty.
struct Shape {
  double groups = 1;
  double rows = 0;
  double k = 0;
};

Shape typicalShape(const Problem &problem, const Sizes &sizes) {
  const auto groups = static_cast<double>(std::max<int64_t>(sizes.groups, 1));
  const auto m = static_cast<double>(std::max<int64_t>(sizes.m, 1));
  const auto k = static_cast<double>(problem.k);
  switch (problem.kind) {
  case GroupKind::Dense:
    return {1, m, k};
  case GroupKind::Offsets:
  case GroupKind::Indices:
    return {std::min(groups, m), m / std::min(groups, m), k};
  case GroupKind::Masked:
    return {groups, std::clamp(static_cast<double>(sizes.expectedM.value_or(sizes.m)), 1.0, m), k};
  case GroupKind::Table:
    return {groups, m, static_cast<double>(sizes.k)};
  case GroupKind::KOffsets:
    return {groups, m, static_cast<double>(sizes.k) / groups};
  }
  return {};
}

/// What one K step of one workgroup costs, whatever the work split.
struct StepCost {
  double busy = 0;     ///< Cycles of the unit's most loaded resource.
  double alone = 0;    ///< Cycles when no other workgroup fills its gaps.
  double resident = 1; ///< Workgroups that fit on a unit.
};

StepCost stepCost(const Problem &problem, const KernelConfig &config, const Target &target,
                  const Shape &shape) {
  const Schedule &schedule = scheduleOf(config.schedule);
  const MmaAtom &atom = target.atom;
  const double wavesPerSimd = ceilDiv(config.waves(), target.simdsPerUnit);
  const int interval = promotionInterval(problem, target);
  const double multiplies = static_cast<double>(config.tileM) * config.tileN /
                            (atom.rows * atom.rows * config.waves()) * config.tileK /
                            (interval != 0 ? std::min(interval, atom.k) : atom.k);
  const bool fourBit = problem.a.type == ElementType::E2M1 && problem.b.type == ElementType::E2M1;
  const double matrix = multiplies * (fourBit ? atom.cycles4Bit : atom.cycles8Bit) * wavesPerSimd;

  double copiedBytes = 0, readBytes = 0, copies = 0;
  for (const StagedTile &tile : stagedTiles(problem, config, target)) {
    copies += copyInstructions(tile, target, config.waves()) * schedule.copyParts;
    if (isScaleStorage(tile.storage))
      continue;
    const bool isA = tile.side == Side::A;
    const double rowBytes = tile.k * tile.elementBits / 8.0;
    // Half of a cache line costs as much as a whole one.
    const double fetched = tile.storage == Storage::Rows ? std::max(rowBytes, 128.0) : rowBytes;
    copiedBytes += fetched * (isA ? std::min<double>(config.tileM, shape.rows) : config.tileN);
    readBytes += rowBytes * (isA ? config.tileM * config.wavesN : config.tileN * config.wavesM);
  }
  const double reading = readBytes / target.shared.bytesPerCycle;
  const double copying = std::max(copiedBytes / (target.unitBytesPerCycle * kSustainedFetchShare),
                                  copies * config.waves() * kCopyIssueCost);

  StepCost cost;
  cost.busy = std::max({matrix, reading, copying});
  const auto barriers = static_cast<double>(
      std::ranges::count(schedule.events, ScheduleEvent::Kind::Barrier, &ScheduleEvent::kind));
  const bool overlapped = schedule.parts > 1;
  const double stepsInFlight = config.buffers - (schedule.copyParts > 1 ? 0.5 : 1);
  cost.alone = overlapped ? cost.busy + barriers * kBarrierCost / wavesPerSimd / wavesPerSimd
                          : std::max(cost.busy, matrix + reading + copies * 2 * kIssueCost +
                                                    kReadLatency + kBarrierCost);
  cost.alone = std::max(cost.alone, kMemoryLatency / stepsInFlight);
  const int registers = estimateRegisters(problem, config, target).total();
  cost.resident = std::clamp(
      std::min(target.shared.bytes / sharedBytes(problem, config, target),
               target.registersPerSimdLane * target.simdsPerUnit / (registers * config.waves())),
      1, kMaxResidentWorkgroups);
  return cost;
}

double totalCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                   const Shape &shape, const StepCost &step) {
  const auto n = static_cast<double>(problem.n);
  const double rowTiles = ceilDiv(shape.rows, config.tileM * config.clusterM) * config.clusterM;
  const double columnTiles = ceilDiv(n, config.tileN * config.clusterN) * config.clusterN;
  const double tiles = shape.groups * rowTiles * columnTiles;
  const double steps = std::max(ceilDiv(shape.k, config.tileK), 1.0);
  const double units = target.computeUnits;

  const double tileElements = std::min<double>(config.tileM, shape.rows) * config.tileN;
  const double outBytes = bitWidth(problem.outType) / 8.0;
  const double storing = tileElements * outBytes / target.unitBytesPerCycle * 2;
  const double partial = tileElements * 4 / target.unitBytesPerCycle * 2;
  const double start = kMemoryLatency + (problem.kind == GroupKind::Dense ? 0 : kScanCost);

  double cycles = 0, fixed = 0, partialBytes = 0;
  if (config.isPersistent()) {
    const double share = ceilDiv(tiles * steps, units);
    const double parts = ceilDiv(steps, share) + 1;
    cycles = share * step.alone + (ceilDiv(share, steps) + 1) * (start + storing);
    fixed = kClearCost + 2 * kCombineCost + (parts + 2) * partial + parts * kMemoryLatency / 2;
    partialBytes = 2 * units * tileElements * 8;
    // Neighbours are at different places along K, so they share little through the L2.
    cycles *= tiles > 2 * units ? 1.15 : 1;
  } else {
    const double perUnit = ceilDiv(tiles * config.splitCount, units);
    const double ownSteps = ceilDiv(steps, config.splitCount);
    const double ends = start + storing + (config.splitCount > 1 ? kCombineCost + partial : 0);
    cycles = std::max(perUnit * (ownSteps * step.busy + storing) + start,
                      ceilDiv(perUnit, step.resident) * (ownSteps * step.alone + ends));
    if (config.splitCount > 1) {
      fixed = kClearCost + config.splitCount * partial;
      partialBytes = tiles * config.splitCount * tileElements * 8;
    }
  }

  const double bytes =
      shape.groups *
          (shape.k * (shape.rows * bitWidth(problem.a.type) + n * bitWidth(problem.b.type)) / 8 +
           shape.rows * n * outBytes) +
      partialBytes;
  const double memory =
      bytes / (target.memoryBytesPerNs * kSustainedMemoryShare) * target.clockGHz + start;
  // The two overlap, but not perfectly.
  return fixed + std::max(cycles, memory) + 0.1 * std::min(cycles, memory);
}

KernelConfig withoutSplit(KernelConfig config) {
  config.split = WorkSplit::Tiles;
  config.splitCount = 1;
  return config;
}

struct Costed {
  KernelConfig config;
  double cycles;
};

Result<std::vector<Costed>> costCandidates(const Problem &problem, const Target &target,
                                           const Sizes &sizes, const ConfigRequest &request) {
  Result<std::vector<KernelConfig>> candidates = candidateConfigs(problem, target, request);
  TILEGEMM_TRY(candidates);
  const Shape shape = typicalShape(problem, sizes);

  std::vector<Costed> costed;
  KernelConfig loop;
  StepCost step;
  for (const KernelConfig &config : *candidates) {
    if (config.hasRoles()) {
      costed.push_back({config, roleCycles(problem, config, target, sizes)});
      continue;
    }
    if (withoutSplit(config) != loop) {
      loop = withoutSplit(config);
      step = stepCost(problem, loop, target, shape);
    }
    costed.push_back({config, totalCycles(problem, config, target, shape, step)});
  }
  return costed;
}

} // namespace

Result<KernelConfig> selectConfig(const Problem &problem, const Target &target, const Sizes &sizes,
                                  const ConfigRequest &request) {
  Result<std::vector<Costed>> costed = costCandidates(problem, target, sizes, request);
  TILEGEMM_TRY(costed);
  return std::ranges::min(*costed, {}, &Costed::cycles).config;
}

Result<std::vector<KernelConfig>> rankConfigs(const Problem &problem, const Target &target,
                                              const Sizes &sizes, const ConfigRequest &request) {
  Result<std::vector<Costed>> costed = costCandidates(problem, target, sizes, request);
  TILEGEMM_TRY(costed);
  std::multimap<double, KernelConfig> byCycles; // Ties keep their order.
  for (const Costed &candidate : *costed)
    byCycles.emplace(candidate.cycles, candidate.config);
  std::vector<KernelConfig> ranked;
  for (const auto &entry : byCycles)
    ranked.push_back(entry.second);
  return ranked;
}

} // namespace tilegemm
