#include "CostModel.h"

#include "Backend.h"
#include "tilegemm/Ops/Matmul/Amd/CostModel.h"
#include "tilegemm/Ops/Matmul/LaunchPlan.h"
#include "tilegemm/Ops/Matmul/Layout/LoopForms.h"
#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"
#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilegemm {
namespace {

/// As `bottleneck`, for work that arrives out of step. It is the 6-norm.
double crowded(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times)
    sum += time * time * time * time * time * time;
  return std::cbrt(std::sqrt(sum));
}

} // namespace

CostModel::CostModel(const Problem &problem, const Target &target, const Sizes &sizes,
                     UnevenGroups likely, const AmdCosts &costs)
    : problem(problem), target(target), machine(machineOf(target)), sizes(sizes), costs(costs),
      likely(std::move(likely)), groups(this->likely.busy()), rows(this->likely.tiles(1) / groups),
      n(static_cast<double>(problem.n)),
      k(static_cast<double>(hasLaunchK(problem.kind) ? sizes.k : problem.k)) {
  if (problem.kind == GroupKind::KOffsets)
    k /= groups;
  uncached = machine.uncachedShare(
      groups * k * (rows * bitWidth(problem.a.type) + n * bitWidth(problem.b.type)) / 8);
}

double CostModel::scanNs() const {
  if (!hasIndexTensor(problem.kind))
    return 0;
  return costs.scanSlots * machine.issueCycles / target.clockGHz +
         machine.rates.missNs(uncached, 0, 1);
}

double CostModel::rowsInTile(const KernelConfig &config) const {
  return std::min<double>(config.tileM, groups * rows / rowTilesOf(config.tileM).count);
}

/// For one tile. A row of a wave's piece may fill only a part of its last segment.
double CostModel::storedBytes(const KernelConfig &config) const {
  const int bits = bitWidth(problem.outType);
  const int rowBytes = config.tileN / problem.epilogue.columnRatio() * bits / 8;
  int runBytes = ceilDiv(rowBytes, config.wavesN * scheduleOf(config.schedule).parts);
  if (target.copyEngine == CopyEngine::TensorMover && problem.outAlignment < kChunkBytes)
    runBytes = std::min(runBytes, kChunkBytes * target.laneGroups());
  return rowsInTile(config) * rowBytes / runBytes * ceilDiv(runBytes, kSegmentBytes) *
         kSegmentBytes;
}

CostModel::RowTiles CostModel::countRowTiles(int height) const {
  RowTiles tiles{likely.tiles(height), likely.deviationOfTiles(height)};
  // Where tiles must start on a multiple of some rows, groups start anywhere in those.
  if (const int alignment = rowAlignment(problem); std::fmod(rows, alignment) != 0 && groups > 1)
    tiles.count += groups * (alignment - 1) / 2 / height;
  // The padding of labelled rows shows how many blocks there are.
  if (problem.kind == GroupKind::Indices && height >= kLabelBlockRows)
    tiles = {std::max(ceilDiv(static_cast<double>(sizes.m), height), 1.0)};
  tiles.halfEmpty = likely.endingWithin(height / 2, height) / tiles.count;
  return tiles;
}

CostModel::RowTiles CostModel::rowTilesOf(int height) const {
  const size_t index = height / target.atom.rows;
  if (index >= byHeight.size())
    return countRowTiles(height);
  if (byHeight[index].count == 0)
    byHeight[index] = countRowTiles(height);
  return byHeight[index];
}

/// Of what some neighbouring workgroups read, the share that is distinct. Their tiles form a block
/// that is as square as the group allows.
double CostModel::distinctShare(const KernelConfig &config, double workgroups) const {
  if (config.isPersistent())
    return 1; // Each is at a different place along K.
  const double rowTiles = rowTilesOf(config.tileM).count / groups,
               columnTiles = ceilDiv(n, config.tileN);
  const double tiles =
      std::max(std::min(workgroups / config.splitCount, rowTiles * columnTiles), 1.0);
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
  const double missNs = rates.missNs(uncached, costs.typicalTraffic * load, inDie);

  const double bytes = step.aBytes / config.clusterN + step.bBytes / config.clusterM;
  const double fetchNs =
      round.perUnit *
      std::max((step.aBytes + step.bBytes) *
                       rates.nsPerNewByte(missNs, round.busyUnits, inDie, inChip * uncached) +
                   step.refetchedBytes * rates.l2LatencyNs / rates.bytesInFlight,
               (bytes + step.refetchedBytes) * round.busyUnits / target.dies /
                   rates.l2BytesPerCycle / target.clockGHz);

  const double cycles =
      round.workShare *
      std::max(round.perUnit * step.busyCycles,
               step.aloneCycles + costs.crowding * (round.perUnit - 1) * step.busyCycles);
  const double matrixLoad =
      round.perUnit * step.matrixCycles / std::max(cycles, fetchNs * target.clockGHz);
  const double cycleNs = (1 + load * (rates.matrixSlowdown * matrixLoad +
                                      rates.trafficSlowdown * costs.typicalTraffic)) /
                         target.clockGHz;
  const double stepNs = std::max(bottleneck({cycles * cycleNs, fetchNs}),
                                 (missNs + fetchNs / round.perUnit) / step.stepsInFlight);

  const double slotNs = machine.issueCycles * cycleNs;
  const double registers =
      static_cast<double>(config.tileM) * config.tileN / config.waves() / target.waveSize;
  const double issueNs = (config.buffers * step.copyIssueCycles + step.firstIssueCycles) * cycleNs +
                         registers * slotNs;
  const double startNs = scanNs() + costs.prologueSlots * slotNs +
                         overlap(issueNs, missNs + fetchNs) +
                         costs.fillDelay * config.buffers * fetchNs;
  const double epilogueNs =
      (costs.epilogueSlots + costs.epilogueSlotsPerRegister * registers) * slotNs;
  const double storeNs =
      storedBytes(config) * workgroups / config.splitCount * round.inStep / rates.storeBytesPerNs;
  const double simdShare = round.perUnit * config.waves() / target.simdsPerUnit;
  // The steps whose copies went in front of the last tile's stores can run during those.
  const double underStores =
      std::min(std::min<double>(config.buffers, round.steps) * stepNs, storeNs);
  const double hiddenNs = costs.hiddenStart * startNs +
                          (runsOn ? costs.hiddenStepsRunningOn : costs.hiddenSteps) * underStores;
  const bool overlaps = overlapsTiles(config) && problem.kind != GroupKind::Indices;
  return {.whole = rates.dispatchNs + startNs + (round.steps - 1) * stepNs + cycles * cycleNs +
                   overlap(epilogueNs, storeNs),
          .memory = round.steps * fetchNs + storeNs,
          .arithmetic = round.perUnit * round.steps * step.busyCycles * cycleNs +
                        simdShare * costs.vectorShare * (epilogueNs + issueNs),
          .hidden = (config.walksTiles() ? rates.dispatchNs : 0) + (overlaps ? hiddenNs : 0)};
}

/// A unit with several slots refills each as it falls free, so its workgroups drift apart and one's
/// start and stores hide behind the others' loops. This is what `further` ones add to the first
/// round: each its share of a slot, unless the memory path or the SIMDs are busy for longer.
/// However few are left for the last round, it takes a whole life.
double CostModel::refillNs(const KernelConfig &config, Round round, double further) const {
  round.neighbours = std::exchange(round.perUnit, 1) - 1;
  const auto [whole, memory, arithmetic, hidden] = timesOf(config, round);
  const double life = std::max(whole - hidden, memory);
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
  return (costs.combineMisses + trips) * missNs + bytes * workgroups / rates.storeBytesPerNs +
         parts * bytes * workgroups / units * rates.nsPerNewByte(missNs, units, 1, 0);
}

void CostModel::enterLoop(const KernelConfig &config) {
  KernelConfig unsplit = config;
  unsplit.split = WorkSplit::Tiles;
  unsplit.splitCount = 1;
  if (unsplit != loop) {
    loop = unsplit;
    step = costOfStep(problem, loop, target, rowsInTile(loop), costs);
    resident =
        residentPerUnit(target, loop.waves(), estimateRegisters(problem, loop, target).total(),
                        sharedBytes(problem, loop, target));
    // Two halves that take turns on the SIMDs leave no gaps for a neighbour to fill.
    if (scheduleOf(loop.schedule).staggered)
      resident = 1;
  }
  const int64_t steps = ceilDiv<int64_t>(problem.k, config.tileK);
  runsOn = overlapsTiles(config) && steps % config.buffers == 0 &&
           std::ranges::all_of(stagedTiles(problem, config, target), [&](const StagedTile &tile) {
             return ringRunsOn(tile, config, target, steps);
           });
}

double CostModel::streamNs(const KernelConfig &config, double tiles) const {
  const double steps = std::max(ceilDiv(k, config.tileK), 1.0), units = target.computeUnits;
  const double share = ceilDiv(tiles * steps, units), pieces = ceilDiv(share, steps) + 1;
  return pieces * roundNs(config, {1, units, share / pieces}) + combineNs(config, 1, units) +
         combineNs(config, ceilDiv(steps, share) + 1, units);
}

double CostModel::tilesNs(const KernelConfig &config, double tiles) const {
  const double steps = std::max(ceilDiv(k, config.tileK), 1.0), units = target.computeUnits;
  const double workgroups = tiles * config.splitCount, slots = units * resident;
  const double fullRounds = std::floor(workgroups / slots), rest = workgroups - fullRounds * slots;
  const double rounds = ceilDiv(workgroups, slots);
  // A single round waits for its full tiles.
  const double saved = rounds > 1 && skipsEmptyHalves(problem.kind, config, target)
                           ? costs.halfTileSaving * rowTilesOf(config.tileM).halfEmpty
                           : 0;
  auto roundOf = [&](double count) {
    const double perUnit = ceilDiv(count, units);
    return Round{.perUnit = perUnit,
                 .busyUnits = count / perUnit,
                 .steps = ceilDiv(steps, config.splitCount),
                 .inStep = config.walksTiles() ? 1 : machine.rates.inStepShare(fullRounds),
                 .workShare = 1 - saved};
  };
  auto combineOf = [&](double count) {
    return config.splitCount > 1 ? combineNs(config, config.splitCount, count) : 0;
  };
  auto timeOf = [&](double count) { return roundNs(config, roundOf(count)) + combineOf(count); };
  // A cluster keeps its workgroups in step, and so does a walk that waits for tall tiles' stores.
  const bool drifts =
      config.clusterSize() == 1 && (!config.walksTiles() || config.tileM < kMinRowsToRemap);
  if (resident > 1 && rounds > 1 && drifts) {
    const double further = ceilDiv(workgroups, units) - resident;
    return timeOf(slots) + refillNs(config, roundOf(slots), further) +
           combineOf(slots) * further / resident;
  }
  if (!config.walksTiles())
    return (fullRounds > 0 ? fullRounds * timeOf(slots) : 0) + (rest > 0 ? timeOf(rest) : 0);
  // A walk starts no workgroups after the first, but cannot end unevenly.
  const Times each = timesOf(config, roundOf(std::min(workgroups, slots)));
  const bool isUneven = config.tileM >= kMinRowsToRemap && rowTilesOf(config.tileM).deviation > 0;
  return (each.whole + (rounds - 1) * std::max(each.whole - each.hidden, each.memory)) *
         (isUneven ? 1 + costs.unevenWalk : 1);
}

double CostModel::nanoseconds(const KernelConfig &config) {
  enterLoop(config);
  const Rates &rates = machine.rates;
  const RowTiles rowTiles = rowTilesOf(config.tileM * config.clusterM);
  const double columnTiles = ceilDiv(n, config.tileN * config.clusterN) * config.clusterSize();
  const double tiles = rowTiles.count * columnTiles;
  double ns = rates.launchNs - rates.dispatchNs + (config.needsWorkspace() ? rates.clearNs : 0);
  if (config.isPersistent())
    return ns + streamNs(config, tiles);

  // A wrong guess at the number of rounds costs a whole round, so some likely counts are tried.
  const double inRow = columnTiles * config.splitCount, slots = target.computeUnits * resident;
  const double fewer = std::max(std::round(rowTiles.count - rowTiles.deviation), 1.0),
               more = std::max(std::round(rowTiles.count + rowTiles.deviation), 1.0);
  if (ceilDiv(fewer * inRow, slots) == ceilDiv(more * inRow, slots))
    ns += tilesNs(config, std::clamp(rowTiles.count, fewer, more) * columnTiles);
  else
    for (const double count : {fewer, std::max(std::round(rowTiles.count), 1.0), more})
      ns += tilesNs(config, count * columnTiles) / 3;

  // A walk counts its tiles first.
  if (config.walksTiles())
    return ns + scanNs();
  // The grid is an upper bound. What the last round has no room for takes time to find nothing.
  const double grid =
      static_cast<double>(rowTileBound(problem.kind, config, rowAlignment(problem), sizes)) * inRow;
  return ns + std::max(0.0, grid / slots - ceilDiv(rowTiles.count * inRow, slots)) *
                  (rates.dispatchNs + scanNs());
}

std::vector<double> amdNanoseconds(const Problem &problem, const Target &target, const Sizes &sizes,
                                   std::span<const KernelConfig> configs, const AmdCosts &costs) {
  // Groups along K each have all rows.
  CostModel uneven(problem, target, sizes,
                   likelyGroups(hasLaunchK(problem.kind) ? GroupKind::Batch : problem.kind, sizes,
                                costs.groupSpread),
                   costs);
  std::vector<double> times;
  for (const KernelConfig &config : configs)
    times.push_back(uneven.nanoseconds(config));
  if (const std::optional<int64_t> each = rowsIfBalanced(problem.kind, sizes)) {
    CostModel balanced(problem, target, sizes, UnevenGroups::equal(*each, sizes.groups), costs);
    for (size_t index = 0; index < configs.size(); ++index)
      times[index] =
          std::lerp(times[index], balanced.nanoseconds(configs[index]), kChanceOfBalance);
  }
  return times;
}

std::vector<double> AmdBackend::costs(const Problem &problem, const Target &target,
                                      const Sizes &sizes,
                                      std::span<const KernelConfig> configs) const {
  return amdNanoseconds(problem, target, sizes, configs, amdCosts());
}

} // namespace tilegemm
