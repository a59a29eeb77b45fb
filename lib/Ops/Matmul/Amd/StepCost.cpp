#include "StepCost.h"

#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

constexpr double kOverlapLoss = 0.03;
constexpr double kVectorCacheBytes = 32768;
/// Counted: the instructions that set up a copy of whole rows of scales, and each of its loads.
constexpr double kWholeCopySlots = 100, kWholeLoadSlots = 16;

/// What a step moves. Instructions and `readBytes` are for one wave.
struct Movement {
  double aBytes = 0, bBytes = 0, refetchedBytes = 0;
  double readBytes = 0, stagedBytes = 0;
  double laneCopies = 0, tensorCopies = 0, scaleReads = 0, scaleLines = 0;
  double firstSlots = 0; ///< Once for each tile.
};

Movement movementOf(const Problem &problem, const KernelConfig &config, const Target &target,
                    double rows) {
  const Schedule &schedule = scheduleOf(config.schedule);
  Movement moved;
  for (const StagedTile &tile : stagedTiles(problem, config, target)) {
    const bool isA = tile.side == Side::A;
    const int tileRows = isA ? config.tileM : config.tileN;
    const int waveRows = tileRows / (isA ? config.wavesM : config.wavesN);
    const double liveRows = std::min<double>(tileRows, isA ? rows : static_cast<double>(problem.n));
    if (isMoved(tile, target))
      ++moved.tensorCopies;
    else
      moved.laneCopies += copyInstructions(tile, target, config.waves()) * schedule.copyParts;
    if (tile.wholeRow != 0)
      moved.firstSlots +=
          schedule.copyParts *
          (kWholeCopySlots +
           kWholeLoadSlots * wholeRowsOf(tile, target, config.waves()).instructions);

    double rowBytes = tile.k * tile.elementBits / 8.0;
    if (!isScaleStorage(tile.storage)) {
      if (tile.storage == Storage::Rows && rowBytes < kLineBytes)
        moved.refetchedBytes += liveRows * (kLineBytes - rowBytes);
      moved.readBytes += rowBytes * waveRows;
      moved.stagedBytes += rowBytes * tileRows;
    } else if (tile.rowBlock != 1) {
      rowBytes /= liveRows * tile.kBlock;
      ++moved.scaleReads;
    } else {
      rowBytes /= tile.kBlock;
      const ScaleSlot slot = scaleSlot(tile, target, config.waves());
      const bool packed = slot.packing() != 0 && waveRows / schedule.parts % kPairedRows == 0;
      moved.scaleReads += 1.0 * waveRows * tile.k / (target.atom.rows * target.atom.k) /
                          (packed ? 2 * slot.packing() : 1);
      if (!isShuffled(tile.storage) && tile.wholeRow == 0)
        moved.scaleLines += liveRows / slot.stepsPerSpan;
    }
    (isA ? moved.aBytes : moved.bBytes) += liveRows * rowBytes;
  }
  // The waves share the tensor copies out between them.
  moved.tensorCopies = ceilDiv(moved.tensorCopies, config.waves()) * schedule.copyParts;
  // Unshuffled scales take a line for each row, which the operands may push out between steps.
  moved.refetchedBytes += moved.scaleLines * kLineBytes;
  moved.refetchedBytes *=
      std::min(1.0, (moved.aBytes + moved.bBytes + moved.refetchedBytes) / kVectorCacheBytes);
  return moved;
}

/// Counted: a pair of elements takes a conversion and its share of the lane swaps. A block format's
/// scales add a multiplication, unless they are powers of two.
double wideningSlots(const Operand &operand, int rows, const KernelConfig &config,
                     const Target &target) {
  const double perPair =
      operand.blockFormat() && operand.scale->type != ElementType::E8M0 ? 3 : 1.75;
  return bitWidth(operand.type) < 16 ? perPair * rows * config.tileK / 2 / target.waveSize : 0;
}

/// One wave's arithmetic in a step.
struct Arithmetic {
  double matrixCycles;
  double slots;
};

Arithmetic arithmeticOf(const Problem &problem, const KernelConfig &config, const Target &target,
                        bool hasScales, const AmdCosts &costs) {
  const MmaAtom &atom = target.atom;
  const int interval = promotionInterval(problem, target);
  const double values = 1.0 * config.tileM * config.tileN / config.waves();
  const bool widens = widenedType(problem, target).has_value();
  const int k = widens ? kWideAtomK : (interval != 0 ? std::min(interval, atom.k) : atom.k);
  const double multiplies = values / (atom.rows * atom.rows) * config.tileK / k;
  const bool fourBit =
      !widens && problem.a.type == ElementType::E2M1 && problem.b.type == ElementType::E2M1;
  double slots = multiplies / (fourBit && atom.pairs4Bit ? 2 : 1);
  if (interval != 0)
    slots += values / target.waveSize * config.tileK / interval *
             (target.packedMathOverlapsMatrix ? costs.packedPromoteSlots : costs.promoteSlots);
  else if (hasScales && !widens)
    slots *= 2;
  if (widens)
    return {multiplies * 2 * atom.cycles8Bit * k / atom.k,
            slots + wideningSlots(problem.a, config.tileM / config.wavesM, config, target) +
                wideningSlots(problem.b, config.tileN / config.wavesN, config, target)};
  return {multiplies * (fourBit ? atom.cycles4Bit : atom.cycles8Bit), slots};
}

} // namespace

double overlap(double first, double second) {
  return std::max(first, second) + kOverlapLoss * std::min(first, second);
}

double bottleneck(std::initializer_list<double> times) {
  // The 8-norm: two equal stages take 9% longer than one.
  double sum = 0;
  for (const double time : times) {
    const double fourth = time * time * time * time;
    sum += fourth * fourth;
  }
  return std::sqrt(std::sqrt(std::sqrt(sum)));
}

StepCost costOfStep(const Problem &problem, const KernelConfig &config, const Target &target,
                    double rows, const AmdCosts &costs) {
  const Schedule &schedule = scheduleOf(config.schedule);
  const Machine &machine = machineOf(target);
  const Rates &rates = machine.rates;
  const Movement moved = movementOf(problem, config, target, rows);
  const auto [matrix, arithmeticSlots] =
      arithmeticOf(problem, config, target, moved.scaleReads > 0, costs);
  const double waves = config.waves(), slot = machine.issueCycles;

  const double setUp =
      target.copyEngine == CopyEngine::LaneLoads ? costs.copySetUpSlots : costs.gatherSetUpSlots;
  const double copyIssue = (moved.laneCopies + moved.tensorCopies) * rates.memoryIssueCycles +
                           moved.laneCopies * setUp * slot;
  const bool oddRing = !std::has_single_bit(static_cast<unsigned>(config.buffers));
  const double otherIssue = (moved.readBytes / (kChunkBytes * target.waveSize) + moved.scaleReads) *
                                rates.ldsIssueCycles +
                            copyIssue +
                            (costs.loopSlots + (oddRing ? costs.oddRingSlots : 0)) * slot;
  const double lds = (moved.readBytes * waves + moved.stagedBytes) / target.shared.bytesPerCycle;
  const double computing = overlap(matrix, arithmeticSlots * slot);
  const double requests = (moved.aBytes + moved.bBytes) / kSegmentBytes + moved.scaleLines;
  const double busy =
      bottleneck({computing * waves / target.simdsPerUnit, lds, requests * rates.requestCycles});

  double own = overlap(matrix, arithmeticSlots * slot + otherIssue);
  if (schedule.staggered)
    own = 2 * std::max(computing, otherIssue + costs.staggeredLatencies * machine.ldsLatencyCycles);
  else if (schedule.parts == 1) // The barrier makes a SIMD's waves all multiply at the same time.
    own = computing * ceilDiv(waves, target.simdsPerUnit) + overlap(otherIssue, lds) +
          machine.ldsLatencyCycles;
  else
    own += costs.exposedPhases * std::max(0.0, machine.ldsLatencyCycles + (lds - matrix) / 4);
  const auto barriers = static_cast<double>(
      std::ranges::count(schedule.events, ScheduleEvent::Kind::Barrier, &ScheduleEvent::kind));
  return {.matrixCycles = matrix * ceilDiv(waves, target.simdsPerUnit),
          .busyCycles = busy,
          .aloneCycles = std::max(busy, own) + barriers * (machine.barrierCycles + 2 * slot),
          .copyIssueCycles = copyIssue,
          .firstIssueCycles = moved.firstSlots * slot,
          .aBytes = moved.aBytes,
          .bBytes = moved.bBytes,
          .refetchedBytes = moved.refetchedBytes,
          .stepsInFlight = config.buffers - (schedule.copyParts > 1 ? costs.idleHalvedBuffers
                                                                    : costs.idleWholeBuffers)};
}

} // namespace tilegemm
