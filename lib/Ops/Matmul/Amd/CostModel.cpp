#include "CostModel.h"

#include "Backend.h"
#include "tilegemm/Ops/Matmul/LaunchPlan.h"
#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"
#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilegemm {
namespace {

// These are fitted to the timing model. Slots are a wave's turns to issue.
constexpr double kPrologueSlots = 200;
constexpr double kEpilogueSlots = 65;
constexpr double kEpilogueSlotsPerRegister = 10;
constexpr double kScanSlots = 250;
constexpr double kCombineMisses = 3;
constexpr double kCrowding =
    0.15; ///< The share of each neighbour's work that a workgroup waits for.
constexpr double kFillDelay = 0.03;  ///< Likewise for each copy of the prologue.
constexpr double kVectorShare = 0.5; ///< Of the slots outside the loop, those that take a SIMD.

/// The L2 traffic of a typical loop, as in `Rates::trafficSlowdown`.
constexpr double kTypicalTraffic = 0.4;

/// As `bottleneck`, for work that arrives out of step. It is the 6-norm.
double crowded(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times)
    sum += time * time * time * time * time * time;
  return std::cbrt(std::sqrt(sum));
}

} // namespace

CostModel::CostModel(const Problem &problem, const Target &target, const Sizes &sizes)
    : problem(problem), target(target), machine(machineOf(target)), sizes(sizes),
      groups(static_cast<double>(std::max<int64_t>(sizes.groups, 1))),
      rows(static_cast<double>(std::max<int64_t>(sizes.m, 1))), n(static_cast<double>(problem.n)),
      k(static_cast<double>(hasLaunchK(problem.kind) ? sizes.k : problem.k)) {
  if (sizes.routedRows) {
    uneven.emplace(*sizes.routedRows, sizes.groups);
    groups = uneven->busy();
    rows = static_cast<double>(std::max<int64_t>(*sizes.routedRows, 1)) / groups;
  } else if (problem.kind == GroupKind::Offsets || problem.kind == GroupKind::Indices) {
    groups = std::min(groups, rows);
    rows /= groups;
  } else if (problem.kind == GroupKind::Masked) {
    rows = std::clamp(static_cast<double>(sizes.expectedM.value_or(sizes.m)), 1.0, rows);
  } else if (problem.kind == GroupKind::KOffsets) {
    k /= groups;
  }
  uncached = machine.uncachedShare(
      groups * k * (rows * bitWidth(problem.a.type) + n * bitWidth(problem.b.type)) / 8);
}

double CostModel::scanNs() const {
  if (!hasIndexTensor(problem.kind))
    return 0;
  return kScanSlots * machine.issueCycles / target.clockGHz + machine.rates.missNs(uncached, 0, 1);
}

double CostModel::rowsInTile(const KernelConfig &config) const {
  return std::min<double>(config.tileM, uneven ? rows / rowTilesOf(config.tileM) : rows);
}

/// For one tile. A row of a wave's piece may fill only a part of its last segment.
double CostModel::storedBytes(const KernelConfig &config) const {
  const int bits = bitWidth(problem.outType), elementBytes = ceilDiv(bits, 8);
  const int rowBytes = config.tileN / problem.epilogue.columnRatio() * bits / 8;
  int runBytes = ceilDiv(rowBytes, config.wavesN * scheduleOf(config.schedule).parts);
  if (target.copyEngine == CopyEngine::TensorMover &&
      stagedStoreBytes(config, target, elementBytes, problem.outAlignment) == 0)
    runBytes = std::min(runBytes, kChunkBytes * target.laneGroups());
  return rowsInTile(config) * rowBytes / runBytes * ceilDiv(runBytes, kSegmentBytes) *
         kSegmentBytes;
}

/// For one group. Where tiles must start on a multiple of some rows, groups start anywhere in
/// those.
double CostModel::rowTilesOf(int tileRows) const {
  if (uneven) {
    double unkept = 0;
    const size_t index = tileRows / target.atom.rows;
    double &tiles = index < unevenTiles.size() ? unevenTiles[index] : unkept;
    return tiles = tiles != 0 ? tiles : uneven->tiles(tileRows) / groups;
  }
  const int alignment = rowAlignment(problem);
  if (std::fmod(rows, alignment) == 0)
    return ceilDiv(rows, tileRows);
  const double fewest = ceilDiv(rows, tileRows), room = fewest * tileRows - rows;
  return fewest + std::max(0.0, alignment - 1 - room) / alignment;
}

/// Of what some neighbouring workgroups read, the share that is distinct. Their tiles form a block
/// that is as square as the group allows.
double CostModel::distinctShare(const KernelConfig &config, double workgroups) const {
  if (config.isPersistent())
    return 1; // Each is at a different place along K.
  const double rowTiles = rowTilesOf(config.tileM), columnTiles = ceilDiv(n, config.tileN);
  const double tiles = std::clamp(workgroups / config.splitCount, 1.0, rowTiles * columnTiles);
  const double height = std::min(rowTiles, std::max(std::sqrt(tiles), tiles / columnTiles));
  return (height * step.aBytes + tiles / height * step.bBytes) /
         (tiles * (step.aBytes + step.bBytes));
}

CostModel::Times CostModel::timesOf(const KernelConfig &config, const Round &round) const {
  const Rates &rates = machine.rates;
  const double workgroups = round.perUnit * round.busyUnits,
               load = round.busyUnits / target.computeUnits;
  const double together = workgroups + round.neighbours * round.busyUnits;
  const double inChip = distinctShare(config, together);
  double inDie = distinctShare(config, together / target.dies);
  // Without the remap, the tiles that share their rows of a are on different dies.
  if (problem.kind != GroupKind::Dense && config.tileM < kMinRowsToRemap) {
    const double fetchedOfA = std::min(1.0, target.dies / ceilDiv(n, config.tileN));
    inDie = std::max(inDie, (fetchedOfA * step.aBytes + step.bBytes) / (step.aBytes + step.bBytes));
  }
  const double missNs = rates.missNs(uncached, kTypicalTraffic * load, inDie);

  const double bytes = step.aBytes / config.clusterN + step.bBytes / config.clusterM;
  const double fetchNs =
      round.perUnit *
      std::max((step.aBytes + step.bBytes) *
                       rates.nsPerNewByte(missNs, round.busyUnits, inDie, inChip * uncached) +
                   step.refetchedBytes * rates.l2LatencyNs / rates.bytesInFlight,
               (bytes + step.refetchedBytes) * round.busyUnits / target.dies /
                   rates.l2BytesPerCycle / target.clockGHz);

  const double cycles =
      std::max(round.perUnit * step.busyCycles,
               step.aloneCycles + kCrowding * (round.perUnit - 1) * step.busyCycles);
  const double matrixLoad =
      round.perUnit * step.matrixCycles / std::max(cycles, fetchNs * target.clockGHz);
  const double cycleNs =
      (1 + load * (rates.matrixSlowdown * matrixLoad + rates.trafficSlowdown * kTypicalTraffic)) /
      target.clockGHz;
  const double stepNs = std::max(bottleneck({cycles * cycleNs, fetchNs}),
                                 (missNs + fetchNs / round.perUnit) / step.stepsInFlight);

  const double slotNs = machine.issueCycles * cycleNs;
  const double registers =
      static_cast<double>(config.tileM) * config.tileN / config.waves() / target.waveSize;
  const double issueNs = config.buffers * step.copyIssueCycles * cycleNs + registers * slotNs;
  const double startNs = scanNs() + kPrologueSlots * slotNs + overlap(issueNs, missNs + fetchNs) +
                         kFillDelay * config.buffers * fetchNs;
  const double epilogueNs = (kEpilogueSlots + kEpilogueSlotsPerRegister * registers) * slotNs;
  const double storeNs =
      storedBytes(config) * workgroups / config.splitCount * round.inStep / rates.storeBytesPerNs;
  const double simdShare = round.perUnit * config.waves() / target.simdsPerUnit;
  return {.whole = rates.dispatchNs + startNs + (round.steps - 1) * stepNs + cycles * cycleNs +
                   overlap(epilogueNs, storeNs),
          .memory = round.steps * fetchNs + storeNs,
          .arithmetic = round.perUnit * round.steps * step.busyCycles * cycleNs +
                        simdShare * kVectorShare * (epilogueNs + issueNs)};
}

/// A unit with several slots refills each as it falls free, so its workgroups drift apart and one's
/// start and stores hide behind the others' loops. This is what `further` ones add to the first
/// round: each its share of a slot, unless the memory path or the SIMDs are busy for longer.
/// However few are left for the last round, it takes a whole life.
double CostModel::refillNs(const KernelConfig &config, Round round, double further) const {
  round.neighbours = std::exchange(round.perUnit, 1) - 1;
  const auto [whole, memory, arithmetic] = timesOf(config, round);
  const double life = whole - (config.walksTiles() ? machine.rates.dispatchNs : 0);
  return std::max(further * std::min(life, crowded({life / resident, memory, arithmetic})),
                  ceilDiv(further, resident) * life);
}

/// Every workgroup writes a partial tile, and the last of each `parts` reads them all.
double CostModel::combineNs(const KernelConfig &config, double parts, double workgroups) const {
  const Rates &rates = machine.rates;
  const double bytes = 4.0 * rowsInTile(config) * config.tileN;
  const double missNs = rates.missNs(0, 0, 1);
  const double units = std::min<double>(workgroups, target.computeUnits);
  const int pieces = scheduleOf(config.schedule).parts * scheduleOf(config.schedule).parts;
  const int registers = config.tileM * config.tileN / pieces / config.waves() / target.waveSize;
  const double trips = pieces * ceilDiv(parts, std::max(kRegistersForPartials / registers, 1));
  return (kCombineMisses + trips) * missNs + bytes * workgroups / rates.storeBytesPerNs +
         parts * bytes * workgroups / units * rates.nsPerNewByte(missNs, units, 1, 0);
}

double CostModel::nanoseconds(const KernelConfig &config) {
  KernelConfig unsplit = config;
  unsplit.split = WorkSplit::Tiles;
  unsplit.splitCount = 1;
  if (unsplit != loop) {
    loop = unsplit;
    step = costOfStep(problem, loop, target, rowsInTile(loop));
    resident =
        residentPerUnit(target, loop.waves(), estimateRegisters(problem, loop, target).total(),
                        sharedBytes(problem, loop, target));
    // Two halves that take turns on the SIMDs leave no gaps for a neighbour to fill.
    if (scheduleOf(loop.schedule).staggered)
      resident = 1;
  }

  const Rates &rates = machine.rates;
  const double columnTiles = ceilDiv(n, config.tileN * config.clusterN) * config.clusterSize();
  const double tiles = groups * rowTilesOf(config.tileM * config.clusterM) * columnTiles;
  const double steps = std::max(ceilDiv(k, config.tileK), 1.0), units = target.computeUnits;
  double ns = rates.launchNs - rates.dispatchNs + (config.needsWorkspace() ? rates.clearNs : 0);
  if (config.isPersistent()) {
    const double share = ceilDiv(tiles * steps, units), pieces = ceilDiv(share, steps) + 1;
    return ns + pieces * roundNs(config, {1, units, share / pieces}) + combineNs(config, 1, units) +
           combineNs(config, ceilDiv(steps, share) + 1, units);
  }

  const double workgroups = tiles * config.splitCount, slots = units * resident;
  const double fullRounds = std::floor(workgroups / slots), rest = workgroups - fullRounds * slots;
  auto roundOf = [&](double count) {
    const double perUnit = ceilDiv(count, units);
    return Round{perUnit, count / perUnit, ceilDiv(steps, config.splitCount),
                 config.walksTiles() ? 1 : rates.inStepShare(fullRounds)};
  };
  auto combineOf = [&](double count) {
    return config.splitCount > 1 ? combineNs(config, config.splitCount, count) : 0;
  };
  auto timeOf = [&](double count) { return roundNs(config, roundOf(count)) + combineOf(count); };
  const double rounds = ceilDiv(workgroups, slots);
  // A cluster keeps its workgroups in step, and so does a walk that waits for tall tiles' stores.
  const bool drifts =
      config.clusterSize() == 1 && (!config.walksTiles() || config.tileM < kMinRowsToRemap);
  if (resident > 1 && rounds > 1 && drifts) {
    const double further = ceilDiv(workgroups, units) - resident;
    ns += timeOf(slots) + refillNs(config, roundOf(slots), further) +
          combineOf(slots) * further / resident;
  } else if (config.walksTiles()) {
    // A walk starts no workgroups after the first, but cannot end unevenly.
    ns += rounds * timeOf(std::min(workgroups, slots)) - (rounds - 1) * rates.dispatchNs;
  } else {
    ns += (fullRounds > 0 ? fullRounds * timeOf(slots) : 0) + (rest > 0 ? timeOf(rest) : 0);
  }
  // A walk counts its tiles first.
  if (config.walksTiles())
    return ns + scanNs();
  // The grid is an upper bound. What the last round has no room for takes time to find nothing.
  const double grid =
      static_cast<double>(rowTileBound(problem.kind, config, rowAlignment(problem), sizes)) *
      columnTiles * config.splitCount;
  return ns + std::max(0.0, grid / slots - rounds) * (rates.dispatchNs + scanNs());
}

std::vector<double> AmdBackend::costs(const Problem &problem, const Target &target,
                                      const Sizes &sizes,
                                      std::span<const KernelConfig> configs) const {
  CostModel model(problem, target, sizes);
  std::vector<double> times;
  for (const KernelConfig &config : configs)
    times.push_back(model.nanoseconds(config));
  return times;
}

} // namespace tilegemm
