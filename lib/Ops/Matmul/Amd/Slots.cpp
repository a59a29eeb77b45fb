// How operands, scales and results lie in the LDS of AMD's chips.
#include "Backend.h"

#include "tilegemm/Ops/Matmul/Layout/LoopForms.h"
#include "tilegemm/Support/Math.h"

#include <bit>
#include <numeric>

namespace tilegemm {
namespace {

constexpr int kWordBytes = 4;
constexpr int kStepsPerSpan = 4;
constexpr int kMostUnitsInSpan = 8;
/// Whole rows of scales take some setting up, which only so many steps earn back. A lower tile
/// waits for its weights whatever its scales do.
constexpr int kMinStepsForWholeRows = 8, kMinTileRowsForWholeRows = 64;
constexpr int kMaxPadIntervalBytes = 1024;
/// Below this the trip through shared memory costs more than the wider writes save.
constexpr int kMinStagedStoreRows = 64;

int rowsSharingScale(const StagedTile &tile) {
  if (tile.rowBlock == kWholeAxis)
    return tile.rows;
  // A ragged tile of a may start on any row.
  return tile.side == Side::A ? 1 : std::gcd(tile.rows, tile.rowBlock);
}

/// The steps that lanes fetch for at once. Each unit takes a word of shared memory however small it
/// is, so where a step has many, longer spans would crowd out the operands.
int laneSpanSteps(const StagedTile &tile, const ScaleSlot &slot, const Target &target) {
  const int steps = std::min(kStepsPerSpan, kMostUnitsInSpan / slot.unitsAlongK);
  const bool pays = target.copyEngine == CopyEngine::LaneLoads && !isShuffled(tile.storage) &&
                    tile.order != RowOrder::Gathered && tile.rowBlock == 1 && tile.depth >= 2 &&
                    steps > 1 && tile.rows % (kStepsPerSpan * target.atom.rows) == 0 &&
                    slot.units % (slot.instructions * target.waveSize) == 0;
  return pays ? steps : 1;
}

/// Strides are launch arguments, so whether scales lie along K is a guess. They do if their operand
/// does, unless their rows could be whole words and yet are not.
bool mayStayWhole(const StagedTile &tile, const StagedTile &operand, int64_t k) {
  const bool liesAlongK =
      tile.storage == Storage::Words ||
      (tile.storage == Storage::Strided && operand.storage != Storage::Columns && k % 128 != 0);
  const int64_t blocks = ceilDiv<int64_t>(k, tile.kBlock);
  return liesAlongK && tile.elementBits == 8 && tile.rowBlock == 1 && tile.kBlock <= 32 &&
         tile.order != RowOrder::Gathered && blocks >= kChunkBytes && blocks <= kLongestWholeRow;
}

} // namespace

WholeRows wholeRowsOf(const StagedTile &tile, const Target &target, int waves) {
  const int mostSkew = tile.storage == Storage::Words ? 0 : kWordBytes - 1;
  const int chunks = ceilDiv(tile.wholeRow + mostSkew, kChunkBytes);
  return {.pitch = chunks * kChunkBytes,
          .instructions = ceilDiv(tile.rows * chunks, waves * target.waveSize)};
}

void keepScalesWhole(std::span<StagedTile> tiles, int64_t k, const KernelConfig &config,
                     const Target &target, int otherBytes) {
  if (config.tileM < kMinTileRowsForWholeRows ||
      ceilDiv<int64_t>(k, config.tileK) < kMinStepsForWholeRows)
    return;
  auto workgroupsThatFit = [&] {
    int bytes = otherBytes;
    for (const StagedTile &tile : tiles)
      bytes += ringBytes(tile, config, target);
    return target.shared.bytes / bytes;
  };
  for (StagedTile &tile : tiles) {
    const auto operand = std::ranges::find_if(tiles, [&](const StagedTile &other) {
      return other.side == tile.side && !isScaleStorage(other.storage);
    });
    if (operand == tiles.end() || !mayStayWhole(tile, *operand, k))
      continue;
    const int before = workgroupsThatFit();
    tile.wholeRow = static_cast<int>(ceilDiv<int64_t>(k, tile.kBlock));
    if (workgroupsThatFit() < std::max(before, 1))
      tile.wholeRow = 0;
  }
}

bool isMoved(const StagedTile &tile, const Target &target) {
  const bool spansOfWords = tile.storage == Storage::Words && tile.rowBlock == 1 && tile.depth >= 2;
  return target.copyEngine == CopyEngine::TensorMover && tile.order != RowOrder::Gathered &&
         (!isScaleStorage(tile.storage) || tile.storage == Storage::N32K4 || spansOfWords);
}

OperandSlot operandSlot(const StagedTile &tile, const Target &target, int waves) {
  const int kBytes = tile.k * tile.elementBits / 8;
  OperandSlot slot{.lines = tile.rows, .lineBytes = kBytes};
  if (tile.storage == Storage::Columns)
    slot = {.lines = tile.k, .lineBytes = tile.rows};
  if (tile.storage == Storage::Tiled16)
    slot = {.lines = tile.rows / 16, .lineBytes = kBytes * 16};
  if (tile.storage == Storage::N32K4)
    slot = {.lines = tile.rows / kPairedRows, .lineBytes = tile.k / tile.kBlock * kPairedRows};
  if (tile.storage == Storage::Words)
    slot.lineBytes = kStepsPerSpan * tile.k / tile.kBlock;
  slot.pitch = slot.lineBytes;

  // Every wave issues the same instructions, so that one count serves all. The surplus writes
  // zeros behind the tile.
  const int roundBytes = waves * target.waveSize * kChunkBytes;
  if (target.copyEngine == CopyEngine::LaneLoads) {
    slot.instructions = ceilDiv(slot.lines * slot.lineBytes, roundBytes);
    slot.bytes = slot.instructions * roundBytes;
    return slot;
  }
  if ((tile.storage == Storage::Rows || tile.storage == Storage::Columns) &&
      slot.lineBytes <= kMaxPadIntervalBytes && slot.lineBytes > kChunkBytes &&
      std::has_single_bit(static_cast<unsigned>(slot.lineBytes)))
    slot.pitch += kChunkBytes;
  if (tile.order == RowOrder::Gathered) {
    slot.instructions = ceilDiv(slot.lines * slot.lineBytes, roundBytes);
    slot.bytes = ceilDiv(slot.instructions * roundBytes, slot.lineBytes) * slot.pitch;
    return slot;
  }
  slot.instructions = 1;
  slot.bytes = ceilDiv(slot.lines, waves) * waves * slot.pitch;
  return slot;
}

ScaleSlot scaleSlot(const StagedTile &tile, const Target &target, int waves) {
  ScaleSlot slot;
  slot.rowsPerEntry = rowsSharingScale(tile);
  slot.rowEntries = tile.rows / slot.rowsPerEntry;
  slot.sharesWords = target.atom.scalesShareRegister && tile.elementBits == 8 &&
                     tile.rowBlock == 1 && tile.kBlock <= target.atom.scaleBlock;
  slot.pairsRows = tile.storage == Storage::N32K8 && !target.atom.scalesShareRegister;

  // Padding behind the last block may hold NaN, so a unit never spans the end of K.
  if (tile.storage == Storage::Words || (tile.storage == Storage::N32K4 && !tile.mayEndInsideStep))
    slot.blocksPerUnit = kWordBytes;
  if (slot.pairsRows && !tile.mayEndInsideStep && tile.k % (2 * target.atom.k) == 0)
    slot.blocksPerUnit = 2;

  const int rowsPerUnit = slot.pairsRows ? 2 : 1;
  slot.unitsAlongK = tile.k / tile.kBlock / slot.blocksPerUnit;
  slot.units = slot.rowEntries / rowsPerUnit * slot.unitsAlongK;
  slot.unitBytes = tile.elementBits / 8 * slot.blocksPerUnit * rowsPerUnit;
  // A buffer load to shared memory gives each lane a whole word, however little it loads.
  slot.unitPitch = target.copyEngine == CopyEngine::LaneLoads ? kWordBytes : slot.unitBytes;
  const int threads = waves * target.waveSize;
  slot.instructions = ceilDiv(slot.units, threads);
  slot.bytes = slot.instructions * threads * slot.unitPitch;
  if (tile.wholeRow != 0) {
    const int ring = wholeRowsOf(tile, target, waves).instructions * threads * kChunkBytes;
    // Waits count the instructions that every step's copy has.
    slot.instructions = 0;
    slot.bytes = ceilDiv(ring, tile.depth * kChunkBytes) * kChunkBytes;
  } else if (isMoved(tile, target)) {
    int ring = operandSlot(tile, target, waves).bytes * tile.depth;
    if (tile.storage == Storage::Words) {
      // A span is busy from the copy of its first step to the read of its last.
      slot.stepsPerSpan = kStepsPerSpan;
      slot.spans = ceilDiv(tile.depth + kStepsPerSpan - 1, kStepsPerSpan);
      ring = ring / tile.depth * slot.spans;
    }
    slot.instructions = 1;
    slot.bytes = ceilDiv(ring, tile.depth * kChunkBytes) * kChunkBytes;
  } else if (const int steps = laneSpanSteps(tile, slot, target); steps > 1) {
    // A span is whole before its first step is read, and busy until its last one has been.
    slot.stepsPerSpan = steps;
    slot.spans = 2 + ceilDiv(tile.depth - 2, steps);
    const int pieces = slot.spans * slot.stepsPerSpan;
    const int ring = (pieces - 1) * slot.units * slot.unitPitch + slot.bytes;
    slot.bytes = ceilDiv(ring, tile.depth * kChunkBytes) * kChunkBytes;
  }
  return slot;
}

int copyInstructions(const StagedTile &tile, const Target &target, int waves) {
  if (!isScaleStorage(tile.storage))
    return operandSlot(tile, target, waves).instructions;
  const ScaleSlot slot = scaleSlot(tile, target, waves);
  // Only a buffer load can copy two bytes; otherwise each takes an instruction.
  const bool byteByByte = slot.unitBytes == 2 && target.copyEngine != CopyEngine::LaneLoads;
  return slot.instructions * (byteByByte ? 2 : 1);
}

int AmdBackend::slotBytes(const StagedTile &tile, const Target &target, int waves) const {
  return isScaleStorage(tile.storage) ? scaleSlot(tile, target, waves).bytes
                                      : operandSlot(tile, target, waves).bytes;
}

int ringBytes(const StagedTile &tile, const KernelConfig &config, const Target &target) {
  return slotBytes(tile, target, config.waves()) * scheduleOf(config.schedule).copyParts *
         config.buffers;
}

int AmdBackend::stagedStoreBytes(const KernelConfig &config, const Target &target, int elementBytes,
                                 int alignment) const {
  if (target.copyEngine != CopyEngine::TensorMover || config.tileM < kMinStagedStoreRows ||
      alignment < kChunkBytes)
    return 0;
  const int pieces = scheduleOf(config.schedule).parts * config.wavesN;
  const int bytes = config.tileM * pieces * stagedStorePitch(config.tileN / pieces * elementBytes);
  return bytes <= target.shared.bytes ? bytes : 0;
}

/// In halves, the gates are one part of the tile and the up values the other. Interleaved, each
/// part is paired by itself, two atoms into one.
int columnAtomMultiple(const Epilogue &epilogue, ScheduleKind schedule) {
  if (epilogue.gateUp == GateUpOrder::Halves)
    return 2;
  return scheduleOf(schedule).parts * epilogue.columnRatio();
}

ResultPart AmdBackend::resultPart(const Epilogue &epilogue, const KernelConfig &config) const {
  constexpr int kAtomColumns = 16;
  const int columns = config.tileN / columnAtomMultiple(epilogue, config.schedule);
  return {.rows = config.tileM / scheduleOf(config.schedule).parts,
          .columns = columns,
          .waveColumns =
              columns % (config.wavesN * kAtomColumns) == 0 ? columns / config.wavesN : 0,
          .pairRun = config.tileN / 2};
}

int AmdBackend::sharedBytes(const Problem &problem, const KernelConfig &config,
                            const Target &target) const {
  int rings = 0;
  for (const StagedTile &tile : stagedTiles(problem, config, target))
    rings += ringBytes(tile, config, target);
  const bool plainStore = config.split != WorkSplit::StreamKAtomic && rowAlignment(problem) == 1 &&
                          !problem.reshapesResult() && !overlapsTiles(config);
  const int staged = plainStore ? stagedStoreBytes(config, target, bitWidth(problem.outType) / 8,
                                                   problem.outAlignment)
                                : 0;
  return std::max(rings + reductionBytes(problem, config), staged);
}

} // namespace tilegemm
