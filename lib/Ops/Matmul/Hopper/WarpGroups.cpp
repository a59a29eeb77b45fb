#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

constexpr int kMaxInstructionWidth = 256;
/// ptxas wants one instruction to fit the registers that a warp has at launch, which here are 128.
constexpr int kWidestOfThreeGroups = 192;
constexpr int kMaxBoxRows = 256;
constexpr int kMaxTileRows = 512;
constexpr int kMaxWarpGroups = 3;
constexpr int kMaxBuffers = 16;
constexpr int kSumBytes = 4;
/// Addresses, the pipe's position and the work loop's state.
constexpr int kSpareRegisters = 20;

int rowsOf(Side side, const KernelConfig &config) {
  return side == Side::A ? config.tileM : config.tileN;
}

int inboxCount(const KernelConfig &config) {
  return config.clusterK > 1 ? ceilDiv(config.waves(), config.clusterK) : 0;
}

Result<> verifyTile(const KernelConfig &config) {
  if (std::min(config.wavesM, config.wavesN) < 1 || config.waves() > kMaxWarpGroups * kGroupWaves ||
      (config.wavesM % kGroupWaves != 0 && config.wavesN % kGroupWaves != 0))
    return fail("the waves are ", config.wavesM, "x", config.wavesN, "; allowed: a multiple of ",
                kGroupWaves, " along M or N, and ", kMaxWarpGroups * kGroupWaves,
                " at most in all");
  for (const Side side : {Side::A, Side::B}) {
    const int rows = rowsOf(side, config), waves = side == Side::A ? config.wavesM : config.wavesN;
    if (rows <= 0 || rows > kMaxTileRows || rows % (kRowsPerWave * waves) != 0)
      return fail("tile ", side == Side::A ? "M" : "N", " is ", rows, "; allowed with ", waves,
                  " wave(s) along it: a multiple of ", kRowsPerWave * waves, " up to ",
                  kMaxTileRows);
  }
  if (config.tileK != 128 && config.tileK != 256 && config.tileK != 512)
    return fail("tile K is ", config.tileK, "; allowed: 128, 256 or 512");
  return verifyRange("a wave's share of the wide operand", groupLayout(config).width, kRowsPerWave,
                     kMaxInstructionWidth);
}

Result<> verifyCluster(const KernelConfig &config, const Target &target) {
  TILEGEMM_TRY(verifyRange("cluster M", config.clusterM, 1, target.maxMulticast));
  TILEGEMM_TRY(verifyRange("cluster N", config.clusterN, 1, target.maxMulticast / config.clusterM));
  TILEGEMM_TRY(verifyRange("cluster K", config.clusterK, 1, target.maxClusterSize));
  if (config.clusterK > 1 && (config.clusterK != config.splitCount || config.clusterSize() > 1))
    return fail("the cluster is ", config.clusterM, "x", config.clusterN, "x", config.clusterK,
                "; allowed with more than one workgroup along K: 1x1x", config.clusterK,
                ", with splitk", config.clusterK);
  return {};
}

/// What the scales of one step take, or those of the epilogue, which are loaded before the loop.
int factorRegisters(const std::optional<Scale> &scale, Side side, const KernelConfig &config) {
  if (!scale)
    return 0;
  const GroupLayout layout = groupLayout(config);
  const bool inLoop = scale->kBlock != kWholeAxis;
  const int blocks = inLoop ? config.tileK / scale->kBlock : 1;
  if (scale->rowBlock == kWholeAxis)
    return blocks;
  if (side == layout.tall)
    return 2 * layout.atoms * blocks;
  if (!inLoop)
    return ceilDiv(layout.width, 32);
  const int rowsPerEntry =
      factorSlot({.side = side, .rows = rowsOf(side, config), .rowBlock = scale->rowBlock})
          .rowsPerEntry;
  return blocks * layout.width / (rowsPerEntry > 1 ? std::gcd(layout.width, rowsPerEntry) : 4);
}

} // namespace

int factorRegisters(const Problem &problem, const KernelConfig &config) {
  std::optional<Scale> ofB = problem.b.scale;
  if (ofB) {
    ofB->rowBlock = scaleRowsInTile(problem, config, Side::B);
    // This epilogue allows only the widest tiles, where the scales of a whole step never fit.
    // ptxas then reads those of each block as it comes to it.
    if (problem.epilogue.gateUp == GateUpOrder::Interleaved && problem.epilogue.outBlock > 32 &&
        ofB->kBlock != kWholeAxis)
      ofB->kBlock = config.tileK;
  }
  return factorRegisters(problem.a.scale, Side::A, config) + factorRegisters(ofB, Side::B, config);
}

GroupLayout groupLayout(const KernelConfig &config) {
  const bool swapped = config.wavesM % kGroupWaves != 0;
  GroupLayout layout{.tall = swapped ? Side::B : Side::A,
                     .tallWaves = swapped ? config.wavesN : config.wavesM,
                     .wideWaves = swapped ? config.wavesM : config.wavesN};
  layout.atoms = (swapped ? config.tileN : config.tileM) / layout.tallWaves / kRowsPerWave;
  layout.width = (swapped ? config.tileM : config.tileN) / layout.wideWaves;
  // An instruction's results need registers of their own until they are promoted.
  const int room = roleRegisters(config).multiplying - kSpareRegisters - layout.accumulators();
  const bool fits = config.accumulatesFast() ? config.waves() < kMaxWarpGroups * kGroupWaves ||
                                                   layout.width <= kWidestOfThreeGroups
                                             : layout.width / 2 < room - 8;
  layout.chunk = fits ? layout.width : layout.width / 2;
  return layout;
}

bool skipsIdleGroups(GroupKind kind, const KernelConfig &config) {
  // Under k_offsets, all warp groups clear the tail together.
  return kind != GroupKind::Dense && kind != GroupKind::KOffsets && config.walksTiles() &&
         config.wavesN == 1 && config.wavesM > kGroupWaves;
}

bool hasNarrowVersion(const KernelConfig &config, bool widens, bool reshapes) {
  const GroupLayout layout = groupLayout(config);
  if (!config.walksTiles() || layout.wideWaves != 1)
    return false;
  if (config.multipliesByWarps())
    return true;
  // Below this width, widening b takes as long as multiplying it.
  constexpr int kLeastWidened = 96;
  if (widens)
    return layout.width >= kLeastWidened && layout.width % (2 * kRowsPerWave) == 0;
  return layout.tall == Side::A && layout.width == kMaxInstructionWidth && !reshapes;
}

RoleRegisters roleRegisters(const KernelConfig &config) {
  switch (config.waves() / kGroupWaves) {
  case 1:
    return {.multiplying = 255};
  case 2:
    return {.multiplying = 232, .copying = 40};
  default:
    return {.multiplying = 160, .copying = 32};
  }
}

int launchedWaves(const KernelConfig &config) {
  if (!config.hasRoles())
    return config.waves();
  // Only a whole warp group can give up registers.
  return config.waves() + (roleRegisters(config).copying != 0 ? kGroupWaves : 2);
}

int launchedWavesWithGather(const KernelConfig &config) {
  return config.waves() + 2 + kGatherWaves;
}

int sharersOf(Side side, const KernelConfig &config) {
  return side == Side::A ? config.clusterN : config.clusterM;
}

Box resultBox(const KernelConfig &config, int elementBytes) {
  return {kRowsPerWave, std::gcd(groupLayout(config).width * elementBytes, kBoxBytes)};
}

Box operandBox(Side side, const KernelConfig &config, int elementBits) {
  const int rows = rowsOf(side, config) / sharersOf(side, config);
  return {rows / ceilDiv(rows, kMaxBoxRows), std::min(config.tileK * elementBits / 8, kBoxBytes)};
}

Box pairedBox(const KernelConfig &config, int pairRun, int elementBits) {
  const Box box = operandBox(Side::B, config, elementBits);
  return {std::gcd(box.rows, pairRun), box.bytes};
}

/// A wave holds consecutive rows of the wide operand, whose first half then is gates. Of the tall
/// operand it holds 16 rows from each atom, so there the first half of the atoms is.
ResultPart roleResultPart(const Epilogue &epilogue, const KernelConfig &config) {
  const GroupLayout layout = groupLayout(config);
  const int columns = config.tileN / epilogue.columnRatio();
  if (layout.tall == Side::A)
    return {config.tileM, columns, columns % kRowsPerWave == 0 ? columns / layout.wideWaves : 0,
            layout.width / 2};
  const bool pairs = !epilogue.gateUp || layout.atoms % 2 == 0;
  return {config.tileM, columns, pairs ? kRowsPerWave : 0, config.tileN / 2};
}

bool storesBoxes(const KernelConfig &config, int elementBytes, int alignment) {
  return groupLayout(config).tall == Side::A && elementBytes >= 2 && alignment == kChunkBytes;
}

bool storesBoxes(const Problem &problem, const KernelConfig &config) {
  // F32 pays for its share of the rings' memory where a large result comes from a short K.
  const bool gains = problem.outType != ElementType::F32 ||
                     (problem.kind == GroupKind::KOffsets && config.walksTiles());
  return gains && !problem.epilogue.reshapes() &&
         storesBoxes(config, bitWidth(problem.outType) / 8, problem.outAlignment);
}

FactorSlot factorSlot(const StagedTile &tile) {
  // A ragged tile of a may start on any row.
  FactorSlot slot{.rowsPerEntry = tile.side == Side::A ? 1 : std::gcd(tile.rows, tile.rowBlock)};
  if (tile.rowBlock == kWholeAxis)
    slot.rowsPerEntry = tile.rows;
  slot.entries = tile.rows / slot.rowsPerEntry;
  slot.blocks = tile.k / tile.kBlock;
  slot.pitch = ceilDiv(slot.entries * kSumBytes, kChunkBytes) * kChunkBytes;
  return slot;
}

int roleSlotBytes(const StagedTile &tile) {
  if (!isScaleStorage(tile.storage))
    return tile.rows * tile.k * tile.elementBits / 8;
  const FactorSlot slot = factorSlot(tile);
  return slot.blocks * slot.pitch;
}

int panelBytes(const KernelConfig &config, int elementBytes) {
  const Box box = resultBox(config, elementBytes);
  return config.waves() * box.rows * box.bytes;
}

int pipeBytes(const KernelConfig &config) {
  return (2 * config.buffers + inboxCount(config)) * kBarrierBytes;
}

RoleMemory roleMemory(const KernelConfig &config, const Target &target, int ringBytes, bool boxes,
                      int elementBytes) {
  const int elements = config.tileM * config.tileN;
  RoleMemory memory{.inboxes = inboxCount(config) * (config.clusterK - 1) *
                               (elements / config.waves()) * kSumBytes,
                    .rings = ringBytes,
                    .pipe = pipeBytes(config)};
  if (boxes) {
    const int each = panelBytes(config, elementBytes);
    memory.panels = each * std::clamp((target.shared.bytes - memory.total()) / each, 1,
                                      elements * elementBytes / each);
  }
  return memory;
}

RoleMemory roleMemory(const Problem &problem, const KernelConfig &config, const Target &target) {
  int rings = 0;
  for (const StagedTile &tile : stagedTiles(problem, config, target))
    rings += config.buffers * roleSlotBytes(tile);
  RoleMemory memory = roleMemory(config, target, rings, storesBoxes(problem, config),
                                 bitWidth(problem.outType) / 8);
  memory.reduction = reductionBytes(problem, config);
  // It starts on a multiple of 16 bytes, and the mbarriers before it take 8 each.
  if (memory.reduction != 0)
    memory.reduction += memory.pipe % kChunkBytes;
  return memory;
}

int sharedBytesInPair(const KernelConfig &config, const Target &target) {
  const bool pairs = config.multipliesByWarps() && config.waves() == kGroupWaves &&
                     config.walksTiles() && config.clusterSize() == 1 &&
                     groupLayout(config).atoms <= 2;
  return pairs ? (target.shared.bytes - target.shared.reservedBytes) / 2 : 0;
}

int workgroupsOnUnit(const KernelConfig &config, const Target &target, int sharedBytes) {
  const int most = sharedBytesInPair(config, target);
  return most != 0 && sharedBytes <= most ? 2 : 1;
}

Result<> verifyRoleProblem(const Problem &problem, const Target &target) {
  if (problem.layout != Layout::NT)
    return fail("the layout is ", nameOf(problem.layout), "; allowed on ", target.name,
                ": nt, since its matrix instruction cannot transpose 8-bit operands");
  if (problem.kind == GroupKind::Table)
    return fail("the kind is group_table; allowed on ", target.name,
                ": dense, group_offsets, m_indices, masked_m, k_offsets, since the host makes one "
                "tensor map for each operand");
  TILEGEMM_TRY(verifyRoleFormats(problem, target));
  for (const auto &[name, operand] : {std::pair{"a", &problem.a}, std::pair{"b", &problem.b}}) {
    if (operand->order != WeightOrder::Plain)
      return fail(name, " has the order ", nameOf(operand->order), "; allowed on ", target.name,
                  ": plain");
    if (operand->scale && operand->scale->order != ScaleOrder::Strided)
      return fail(name, "_scale has the order ", nameOf(operand->scale->order), "; allowed on ",
                  target.name, ": plain");
  }
  return {};
}

Result<> verifyRoleShape(const KernelConfig &config, const Target &target) {
  if (config.split == WorkSplit::Walk)
    return fail("the work split is walk; allowed on ", target.name,
                ": tiles, which walks there, split-k, stream-k, stream-k-atomic");
  if (!config.hasRoles())
    return fail("the schedule is ", nameOf(config.schedule), "; allowed on ", target.name,
                ": roles, fastaccum, warpmma");
  TILEGEMM_TRY(verifyTile(config));
  TILEGEMM_TRY(verifyRange("the number of buffers", config.buffers, 2, kMaxBuffers));
  TILEGEMM_TRY(verifySplitCount(config));
  return verifyCluster(config, target);
}

Result<> verifyRoleResources(const Problem &problem, const KernelConfig &config,
                             const Target &target) {
  TILEGEMM_TRY(verifyRoleProblem(problem, target));
  if (config.accumulatesFast() && problem.hasScalesAlongK())
    return fail("the schedule is fastaccum; allowed with scales that vary along K, whose blocks "
                "must be summed apart: roles");
  TILEGEMM_TRY(verifyRoleWidening(problem, config, target));
  if (problem.gathers() && config.clusterN > 1)
    return fail("cluster N is ", config.clusterN,
                "; allowed with a_rows, since only TMA can multicast: 1");
  if (const RoleMemory memory = roleMemory(problem, config, target);
      memory.total() > target.shared.bytes)
    return fail(
        "the config needs ", memory.total(), " bytes of shared memory (rings: ", config.buffers,
        " x ", memory.rings / config.buffers, ", output: ", memory.panels,
        ", partial sums: ", memory.inboxes, "); ", target.name, " allows ", target.shared.bytes);
  const GroupLayout layout = groupLayout(config);
  const int unpromoted = config.accumulatesFast() ? 0 : layout.chunk / 2;
  const int products =
      widenedType(problem, target) ? widenedProductRegisters(problem, config, target) : unpromoted;
  const int registers =
      layout.accumulators() + products + kSpareRegisters + factorRegisters(problem, config);
  if (const int limit = roleRegisters(config).multiplying; registers > limit)
    return fail("the config needs about ", registers, " registers a lane (", layout.accumulators(),
                " accumulators); ", target.name, " allows ", limit, " with ", config.waves(),
                " waves");
  return {};
}

} // namespace tilegemm
