#include "CostModel.h"

#include "tilegemm/Config/Legality.h"
#include "tilegemm/Config/Staging.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilegemm {
namespace {

// Counted in the generated kernels, in issue slots.
constexpr double kLoopSlots = 16;
constexpr double kOddRingSlots = 12; ///< For a ring whose depth is not a power of two.
constexpr double kCopySetUpSlots = 2;
constexpr double kPromoteSlots = 1.5; ///< For each accumulator register.
constexpr double kPrologueSlots = 350;
constexpr double kEpilogueSlots = 100, kEpilogueSlotsPerRegister = 4;
constexpr double kScanSlots = 400, kScanMisses = 1;
constexpr double kCombineMisses = 4;

/// The L2 traffic of a typical loop, as in `Rates::trafficSlowdown`.
constexpr double kTypicalTraffic = 0.4;
constexpr double kVectorCacheBytes = 32768;

/// Two things that overlap, but not perfectly.
double overlap(double first, double second) {
  return std::max(first, second) + 0.1 * std::min(first, second);
}

} // namespace

CostModel::CostModel(const Problem &problem, const Target &target, const Sizes &sizes)
    : problem(problem), target(target), machine(machineOf(target)),
      groups(static_cast<double>(std::max<int64_t>(sizes.groups, 1))),
      rows(static_cast<double>(std::max<int64_t>(sizes.m, 1))), n(static_cast<double>(problem.n)),
      k(static_cast<double>(hasLaunchK(problem.kind) ? sizes.k : problem.k)) {
  if (problem.kind == GroupKind::Offsets || problem.kind == GroupKind::Indices) {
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

CostModel::Step CostModel::describeStep(const KernelConfig &config) const {
  const Schedule &schedule = scheduleOf(config.schedule);
  const MmaAtom &atom = target.atom;
  const Rates &rates = machine.rates;
  const double waves = config.waves(), wavesPerSimd = ceilDiv(waves, target.simdsPerUnit);

  Step cost;
  double readBytes = 0, stagedBytes = 0, copies = 0, scaleReads = 0, requests = 0, scaleLines = 0;
  for (const StagedTile &tile : stagedTiles(problem, config, target)) {
    const bool isA = tile.side == Side::A;
    const int tileRows = isA ? config.tileM : config.tileN,
              waveRows = tileRows / (isA ? config.wavesM : config.wavesN);
    const double liveRows = std::min<double>(tileRows, isA ? rows : n);
    copies += copyInstructions(tile, target, config.waves()) * schedule.copyParts;
    double bytes = liveRows * tile.k * tile.elementBits / 8;
    if (isScaleStorage(tile.storage)) {
      const bool perRow = tile.rowBlock == 1;
      bytes *= (perRow ? 1 : 1 / liveRows) / tile.kBlock;
      scaleReads += perRow ? waveRows / atom.rows * tile.k / atom.k : 1;
      if (perRow && tile.storage <= Storage::Words)
        scaleLines += liveRows / scaleSlot(tile, target, config.waves()).stepsPerSpan;
    } else {
      const double rowBytes = bytes / liveRows;
      if (tile.storage == Storage::Rows && rowBytes < kLineBytes)
        cost.refetchedBytes += liveRows * (kLineBytes - rowBytes);
      readBytes += rowBytes * waveRows;
      stagedBytes += rowBytes * tileRows;
    }
    (isA ? cost.aBytes : cost.bBytes) += bytes;
    requests += bytes / kSegmentBytes;
  }
  // Unshuffled scales take a line for each row, which the operands may push out between steps.
  cost.refetchedBytes += scaleLines * kLineBytes;
  cost.refetchedBytes *=
      std::min(1.0, (cost.aBytes + cost.bBytes + cost.refetchedBytes) / kVectorCacheBytes);

  const int interval = promotionInterval(problem, target);
  const double atoms =
      static_cast<double>(config.tileM) * config.tileN / (atom.rows * atom.rows) / waves;
  const double multiplies =
      atoms * config.tileK / (interval != 0 ? std::min(interval, atom.k) : atom.k);
  const double promotions = interval != 0 ? atoms * config.tileK / interval : 0;
  const bool fourBit = problem.a.type == ElementType::E2M1 && problem.b.type == ElementType::E2M1;
  const double matrix = multiplies * (fourBit ? atom.cycles4Bit : atom.cycles8Bit);
  const double multiplyIssue =
      machine.issueCycles * multiplies * (scaleReads > 0 && interval == 0 ? 2 : 1);
  const double promoteIssue =
      machine.issueCycles * promotions * kPromoteSlots * atom.rows * atom.rows / target.waveSize;
  const double otherIssue =
      (readBytes / (kChunkBytes * target.waveSize) + scaleReads) * rates.ldsIssueCycles +
      copies * (rates.memoryIssueCycles + kCopySetUpSlots * machine.issueCycles) +
      (kLoopSlots +
       (std::has_single_bit(static_cast<unsigned>(config.buffers)) ? 0 : kOddRingSlots)) *
          machine.issueCycles;
  const double lds = (readBytes * waves + stagedBytes) / target.shared.bytesPerCycle;
  const double computing = overlap(matrix, multiplyIssue + promoteIssue);

  cost.matrixCycles = matrix * wavesPerSimd;
  cost.busyCycles = std::max({computing * waves / target.simdsPerUnit, lds,
                              (requests + scaleLines) * rates.requestCycles});
  const auto barriers = static_cast<double>(
      std::ranges::count(schedule.events, ScheduleEvent::Kind::Barrier, &ScheduleEvent::kind));
  double ownCycles = overlap(matrix, multiplyIssue + promoteIssue + otherIssue);
  if (schedule.staggered)
    ownCycles = 2 * std::max(computing, otherIssue + machine.ldsLatencyCycles * 3);
  else if (schedule.parts == 1)
    ownCycles = computing + overlap(otherIssue, lds) + machine.ldsLatencyCycles;
  cost.aloneCycles = std::max(cost.busyCycles, ownCycles) +
                     barriers * (machine.barrierCycles + 2 * machine.issueCycles);
  cost.stepsInFlight = config.buffers - (schedule.copyParts > 1 ? 0.5
                                         : schedule.parts > 1   ? 0.85
                                                                : 1);

  const int registers = estimateRegisters(problem, config, target).total();
  const int wavesThatFit =
      std::min(target.registersPerSimdLane / registers, machine.maxWavesPerSimd);
  cost.resident = std::max(1, std::min(target.shared.bytes / sharedBytes(problem, config, target),
                                       wavesThatFit * target.simdsPerUnit / config.waves()));
  return cost;
}

/// Of what some neighbouring workgroups read, the share that is distinct. Their tiles form a block
/// that is as square as the group allows.
double CostModel::distinctShare(const KernelConfig &config, double workgroups) const {
  if (config.isPersistent())
    return 1; // Each is at a different place along K.
  const double rowTiles = ceilDiv(rows, config.tileM), columnTiles = ceilDiv(n, config.tileN);
  const double tiles = std::clamp(workgroups / config.splitCount, 1.0, rowTiles * columnTiles);
  const double height = std::min(rowTiles, std::max(std::sqrt(tiles), tiles / columnTiles));
  return (height * step.aBytes + tiles / height * step.bBytes) /
         (tiles * (step.aBytes + step.bBytes));
}

double CostModel::roundNs(const KernelConfig &config, const Round &round) const {
  const Rates &rates = machine.rates;
  const double workgroups = round.perUnit * round.busyUnits,
               load = round.busyUnits / target.computeUnits;
  const double inDie = distinctShare(config, workgroups / target.dies),
               inChip = distinctShare(config, workgroups);
  const double missNs = rates.missNs(uncached, kTypicalTraffic * load, inDie);

  const double bytes = step.aBytes / config.clusterN + step.bBytes / config.clusterM;
  const double fetchNs =
      round.perUnit *
      std::max((step.aBytes + step.bBytes) *
                       rates.nsPerNewByte(missNs, round.busyUnits, inDie, inChip * uncached) +
                   step.refetchedBytes * rates.l2LatencyNs / rates.bytesInFlight,
               (bytes + step.refetchedBytes) * round.busyUnits / target.dies /
                   rates.l2BytesPerCycle / target.clockGHz);

  const double cycles = std::max(round.perUnit * step.busyCycles, step.aloneCycles);
  const double matrixLoad =
      round.perUnit * step.matrixCycles / std::max(cycles, fetchNs * target.clockGHz);
  const double cycleNs =
      (1 + load * (rates.matrixSlowdown * matrixLoad + rates.trafficSlowdown * kTypicalTraffic)) /
      target.clockGHz;
  const double stepNs = std::max(overlap(cycles * cycleNs, fetchNs),
                                 (missNs + fetchNs / round.perUnit) / step.stepsInFlight);

  const double slotNs = machine.issueCycles * cycleNs;
  const double registers =
      static_cast<double>(config.tileM) * config.tileN / config.waves() / target.waveSize;
  double startNs = (kPrologueSlots + registers) * slotNs + missNs + fetchNs;
  if (problem.kind != GroupKind::Dense)
    startNs += kScanSlots * slotNs + kScanMisses * missNs;
  const double outBytes =
      std::min<double>(config.tileM, rows) * config.tileN * bitWidth(problem.outType) / 8;
  const double endNs =
      overlap((kEpilogueSlots + kEpilogueSlotsPerRegister * registers) * slotNs,
              outBytes * workgroups / config.splitCount * round.inStep / rates.storeBytesPerNs);
  return rates.dispatchNs + startNs + (round.steps - 1) * stepNs + cycles * cycleNs + endNs;
}

/// Every workgroup writes a partial tile, and the last of each `parts` reads them all.
double CostModel::combineNs(const KernelConfig &config, double parts, double workgroups) const {
  const Rates &rates = machine.rates;
  const double bytes = 4.0 * config.tileM * config.tileN, missNs = rates.missNs(1, 0, 1);
  const double units = std::min<double>(workgroups, target.computeUnits);
  return kCombineMisses * missNs + bytes * workgroups / rates.storeBytesPerNs +
         parts * (missNs + bytes * workgroups / units * rates.nsPerNewByte(missNs, units, 1, 0));
}

double CostModel::nanoseconds(const KernelConfig &config) {
  KernelConfig unsplit = config;
  unsplit.split = WorkSplit::Tiles;
  unsplit.splitCount = 1;
  if (unsplit != loop)
    step = describeStep(loop = unsplit);

  const Rates &rates = machine.rates;
  const double tiles = groups * ceilDiv(rows, config.tileM * config.clusterM) *
                       ceilDiv(n, config.tileN * config.clusterN) * config.clusterSize();
  const double steps = std::max(ceilDiv(k, config.tileK), 1.0), units = target.computeUnits;
  double ns = rates.launchNs - rates.dispatchNs + (config.needsWorkspace() ? rates.clearNs : 0);
  if (config.isPersistent()) {
    const double share = ceilDiv(tiles * steps, units), pieces = ceilDiv(share, steps) + 1;
    return ns + pieces * roundNs(config, {1, units, share / pieces}) + combineNs(config, 1, units) +
           combineNs(config, ceilDiv(steps, share) + 1, units);
  }

  const double workgroups = tiles * config.splitCount, slots = units * step.resident;
  const double fullRounds = std::floor(workgroups / slots), rest = workgroups - fullRounds * slots;
  auto timeOf = [&](double count) {
    const double perUnit = ceilDiv(count, units);
    const Round round{perUnit, count / perUnit, ceilDiv(steps, config.splitCount),
                      rates.inStepShare(fullRounds)};
    return roundNs(config, round) +
           (config.splitCount > 1 ? combineNs(config, config.splitCount, count) : 0);
  };
  return ns + (fullRounds > 0 ? fullRounds * timeOf(slots) : 0) + (rest > 0 ? timeOf(rest) : 0);
}

} // namespace tilegemm
