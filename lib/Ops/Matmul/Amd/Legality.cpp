// The configs that AMD's chips can run.
#include "tilegemm/Ops/Matmul/Legality.h"

#include "Backend.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

constexpr int kMaxTileRows = 512;
/// At the largest row stride, these rows still end below the offset that masks a lane.
constexpr int kMaxBufferRows = 448;
constexpr int kMaxTileK = 512;
constexpr int kMaxWaves = 16;
constexpr int kMaxBuffers = 8;
/// Lane numbers, output addresses and LLVM's own temporaries.
constexpr int kSpareRegisters = 16;
constexpr int kPromotedAtomsInFlight = 4;
constexpr int kGatherRegisters = 3;

bool isPowerOfTwo(int value) { return value > 0 && std::has_single_bit(unsigned(value)); }

Result<> verifyTileRows(std::string_view axis, int rows, int waves, const KernelConfig &config,
                        const Target &target) {
  const int unit = target.atom.rows * waves * scheduleOf(config.schedule).parts;
  const int most = target.copyEngine == CopyEngine::LaneLoads ? kMaxBufferRows : kMaxTileRows;
  if (rows <= 0 || rows > most || rows % unit != 0)
    return fail("tile ", axis, " is ", rows, "; allowed with ", waves, " wave(s) along ", axis,
                " and the ", nameOf(config.schedule), " schedule: a multiple of ", unit, " up to ",
                most);
  return {};
}

Result<> verifySharedMemory(const Problem &problem, const KernelConfig &config,
                            const Target &target) {
  const int bytes = sharedBytes(problem, config, target);
  if (bytes <= target.shared.bytes)
    return {};
  std::string breakdown;
  for (const StagedTile &tile : stagedTiles(problem, config, target))
    breakdown += concat(breakdown.empty() ? "" : ", ", tile.side == Side::A ? "a" : "b",
                        isScaleStorage(tile.storage) ? "_scale" : "", ": ", config.buffers, " x ",
                        ringBytes(tile, config, target) / config.buffers);
  return fail("the config needs ", bytes, " bytes of LDS (", breakdown, "); ", target.name,
              " allows ", target.shared.bytes);
}

Result<> verifyRegisters(const Problem &problem, const KernelConfig &config, const Target &target) {
  const RegisterEstimate registers = estimateRegisters(problem, config, target);
  const int wavesPerSimd = (config.waves() + target.simdsPerUnit - 1) / target.simdsPerUnit;
  int limit = target.registersPerSimdLane / wavesPerSimd;
  // Only matrix instructions can work on the accumulator file.
  const bool promotes = promotionInterval(problem, target) != 0;
  if (promotes)
    limit = std::min(limit, target.addressableRegisters);
  const int largest = std::max(registers.accumulators, registers.others);
  if (registers.total() <= limit && largest <= target.addressableRegisters)
    return {};
  return fail("the config needs about ", registers.total(), " registers a lane (",
              registers.accumulators, " accumulators and ", registers.others, " others); ",
              target.name, " allows ", limit, " with ", config.waves(), " wave(s)",
              promotes ? " and promoted scales" : "", ", and ", target.addressableRegisters,
              " of either kind");
}

} // namespace

const Backend &amdBackend() {
  static const AmdBackend backend;
  return backend;
}

Result<> AmdBackend::verifyShape(const KernelConfig &config, const Target &target) const {
  if (config.hasRoles() || config.clusterK != 1)
    return fail("the config has ",
                config.hasRoles() ? concat("the ", nameOf(config.schedule), " schedule")
                                  : "a cluster along K",
                "; allowed only on a chip with warp groups, which ", target.name, " lacks");
  if (!isPowerOfTwo(config.wavesM) || !isPowerOfTwo(config.wavesN) || config.wavesM > kMaxWaves ||
      config.wavesN > kMaxWaves || config.waves() > kMaxWaves)
    return fail("the waves are ", config.wavesM, "x", config.wavesN,
                "; allowed: powers of two, and ", kMaxWaves, " at most in all");
  if (scheduleOf(config.schedule).staggered && config.waves() != 2 * target.simdsPerUnit)
    return fail("the config has ", config.waves(), " waves; allowed with the ",
                nameOf(config.schedule), " schedule: ", 2 * target.simdsPerUnit);
  TILEGEMM_TRY(verifyTileRows("M", config.tileM, config.wavesM, config, target));
  TILEGEMM_TRY(verifyTileRows("N", config.tileN, config.wavesN, config, target));
  if (!isPowerOfTwo(config.tileK) || config.tileK < target.atom.k || config.tileK > kMaxTileK)
    return fail("tile K is ", config.tileK, "; allowed: a power of two from ", target.atom.k,
                " to ", kMaxTileK);
  TILEGEMM_TRY(verifyRange("the number of buffers", config.buffers, 2, kMaxBuffers));
  TILEGEMM_TRY(verifySplitCount(config));
  TILEGEMM_TRY(
      verifyRange(concat("cluster M on ", target.name), config.clusterM, 1, target.maxMulticast));
  TILEGEMM_TRY(
      verifyRange(concat("cluster N on ", target.name), config.clusterN, 1, target.maxMulticast));
  return verifyRange("the cluster's size", config.clusterSize(), 1, target.maxClusterSize);
}

Result<> verifyPromotedOrder(const Problem &problem, const Target &target) {
  const std::optional<Scale> &scale = problem.b.scale;
  if (!scale || scale->order == ScaleOrder::Strided ||
      placeScale(scale->type, scale->kBlock, target, widenedType(problem, target)) !=
          ScalePlace::Promote)
    return {};
  return fail("b_scale has the order ", nameOf(scale->order), "; allowed with an a of type ",
              nameOf(problem.a.type), ", which lacks the range to take such scales in: plain");
}

Result<> AmdBackend::verifyResources(const Problem &problem, const KernelConfig &config,
                                     const Target &target) const {
  // The waves share a TDM copy out by rows, and no share may cross from the gates to the up rows.
  if (target.copyEngine == CopyEngine::TensorMover &&
      rowOrder(problem, Side::B) == RowOrder::Paired && !isPowerOfTwo(config.tileN))
    return fail("tile N is ", config.tileN, "; allowed on ", target.name,
                " with gate and up in halves: a power of two");
  TILEGEMM_TRY(verifyPromotedOrder(problem, target));
  TILEGEMM_TRY(verifySharedMemory(problem, config, target));
  return verifyRegisters(problem, config, target);
}

RegisterEstimate estimateRegisters(const Problem &problem, const KernelConfig &config,
                                   const Target &target) {
  const Schedule &schedule = scheduleOf(config.schedule);
  const int atomRegisters = target.atom.rows * target.atom.rows / target.waveSize;
  const int interval = promotionInterval(problem, target);
  const WidenedType widened = widenedType(problem, target);
  RegisterEstimate estimate{.accumulators =
                                config.tileM * config.tileN / (config.waves() * target.waveSize),
                            .others = kSpareRegisters};
  if (interval != 0)
    estimate.others += kPromotedAtomsInFlight * atomRegisters;

  for (const StagedTile &tile : stagedTiles(problem, config, target)) {
    const bool isA = tile.side == Side::A;
    const int waveRows = isA ? config.tileM / config.wavesM : config.tileN / config.wavesN;
    // Without lookahead, a's second part is read only once the first is finished with.
    const int liveRows = isA && schedule.staggered ? waveRows / schedule.parts : waveRows;
    const int copies = copyInstructions(tile, target, config.waves());
    // The parts of a gather share no offsets, and without a buffer each lane has a whole address.
    if (tile.order == RowOrder::Gathered)
      estimate.others += copies * (target.copyEngine == CopyEngine::LaneLoads
                                       ? schedule.copyParts - 1
                                       : schedule.copyParts * kGatherRegisters);
    if (isScaleStorage(tile.storage)) {
      const ElementType type = (isA ? problem.a : problem.b).scale->type;
      const bool promoted = placeScale(type, tile.kBlock, target, widened) == ScalePlace::Promote;
      const int entries = tile.k / (promoted ? tile.kBlock : target.atom.k);
      int perAtom = promoted && !isA && tile.rowBlock == 1 ? atomRegisters : 1;
      if (tile.kBlock < target.atom.scaleBlock)
        perAtom = target.laneGroups();
      estimate.others += liveRows / target.atom.rows * entries * perAtom;
      estimate.others += (copies + 1) * schedule.copyParts * (tile.mayEndInsideStep ? 2 : 1);
      continue;
    }
    const int fragment = liveRows * tile.k * tile.elementBits / 32 / target.waveSize;
    // Promotion inside an atom multiplies masked copies of the operands.
    estimate.others += fragment * (interval != 0 && interval < target.atom.k && !widened ? 4 : 1);
    // A part that two phases multiply stays widened in between.
    if (widened && tile.elementBits < 16)
      estimate.others +=
          liveRows * (schedule.parts > 1 ? tile.k : kWideAtomK) / 2 / target.waveSize;
    const int addresses = tile.storage == Storage::Columns
                              ? waveRows / target.atom.rows
                              : std::min(tile.k * tile.elementBits / 512, 4) * schedule.parts;
    if (target.copyEngine == CopyEngine::LaneLoads)
      estimate.others += addresses + copies * (tile.mayEndInsideStep ? 2 : 1);
  }
  return estimate;
}

} // namespace tilegemm
