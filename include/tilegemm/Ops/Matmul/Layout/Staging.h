// How tiles lie in shared memory. Legality and the compiler both use this, so sizes are exact.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/Layout/Schedule.h"
#include "tilegemm/Ops/Matmul/Problem.h"
#include "tilegemm/Ops/Matmul/Widening.h"

#include <span>
#include <vector>

namespace tilegemm {

/// Shuffled scales keep this many rows together.
constexpr int kPairedRows = 32;

Storage operandStorage(const Problem &problem, Side side);
Storage scaleStorage(const Scale &scale);

enum class ScalePlace : uint8_t {
  Epilogue,    ///< Constant along K.
  Instruction, ///< An operand of the matrix instruction, or of the widening before it.
  Promote,     ///< Multiplies each block's product on its way into the accumulator.
};

ScalePlace placeScale(ElementType type, int kBlock, const Target &target, WidenedType widened = {});

/// Where a tile's rows lie in their matrix.
enum class RowOrder : uint8_t {
  Plain,    ///< One after another.
  Gathered, ///< Wherever an index tensor says.
  Paired,   ///< Runs of gate rows alternate with runs of their up rows.
};

template <>
struct Names<RowOrder> {
  static constexpr std::array all{"plain", "gathered", "paired"};
};

RowOrder rowOrder(const Problem &problem, Side side);
/// Scales follow their operand's rows, but one that covers all rows needs no gather.
RowOrder scaleRowOrder(const Problem &problem, Side side);

/// The rows of a tile that are known to share one of the operand's scales. It is the scale's own
/// block, unless the up rows of b start inside such a block.
int scaleRowsInTile(const Problem &problem, const KernelConfig &config, Side side);

/// What one slot of a ring holds: `rows` by `k` elements of an operand, or the scales of those.
struct StagedTile {
  Side side = Side::A;
  Storage storage = Storage::Rows;
  int elementBits = 8;
  int rows = 0;
  int k = 0;
  int rowBlock = 1;
  int kBlock = 1;
  bool mayEndInsideStep = false; ///< K is not known to be a multiple of `k`.
  int depth = 2;                 ///< Of the ring.
  RowOrder order = RowOrder::Plain;
  /// If not 0, the ring holds its rows of scales for all of K, and each has this many.
  int wholeRow = 0;
};

/// Longer rows would hold up a tile's first step for too long.
constexpr int kLongestWholeRow = 512;

/// Sets `wholeRow` where that pays and fits. The tiles are those of `stagedTiles`, and the kernel
/// needs `otherBytes` of shared memory beside their rings.
void keepScalesWhole(std::span<StagedTile> tiles, int64_t k, const KernelConfig &config,
                     const Target &target, int otherBytes);

/// Whole rows of scales lie one after another. Lanes fetch them in chunks that start on a word, so
/// a row's scales follow up to three bytes that are not its own.
struct WholeRows {
  int pitch = 0;
  int instructions = 0; ///< For each wave, in a loop's first copy.
};

WholeRows wholeRowsOf(const StagedTile &tile, const Target &target, int waves);

/// Whether the tile is runs of bytes at even distances, and the tensor mover copies it.
bool isMoved(const StagedTile &tile, const Target &target);

/// The slot of an operand, or of scales that are moved, is a copy of `lines` runs of contiguous
/// bytes.
struct OperandSlot {
  int lines = 0;
  int lineBytes = 0;
  int pitch = 0;
  int instructions = 0; ///< For each wave, to fill it.
  int bytes = 0;
};

/// Scales may have any strides, so as a rule each lane gathers one small unit of them. Units are
/// numbered with K fastest.
struct ScaleSlot {
  int rowsPerEntry = 1; ///< Rows that are known to share a scale.
  int rowEntries = 0;
  int blocksPerUnit = 1; ///< Along K.
  int unitsAlongK = 0;
  /// Whether a unit holds rows r and r + 16, and 64 units lie in the order of the lanes that need
  /// them. `blocksPerUnit` then counts blocks that are four apart.
  bool pairsRows = false;
  /// Whether the halves of a wave can hold the words of two atoms of rows in one register.
  bool sharesWords = false;
  int units = 0;
  int unitBytes = 0;
  int unitPitch = 0;
  /// A step's scales are a few bytes of each row's cache line. So where this is above 1, each copy
  /// fetches for this many steps, and the ring holds `spans` such runs of steps. Lanes fetch a
  /// share of the rows in each step, and the tensor mover all of them in the span's first step.
  int stepsPerSpan = 1;
  int spans = 0;
  int instructions = 0;
  int bytes = 0;

  /// See the fragment type's `packing`.
  int packing() const { return pairsRows ? blocksPerUnit : static_cast<int>(sharesWords); }
};

OperandSlot operandSlot(const StagedTile &tile, const Target &target, int waves);
ScaleSlot scaleSlot(const StagedTile &tile, const Target &target, int waves);
int slotBytes(const StagedTile &tile, const Target &target, int waves);
int copyInstructions(const StagedTile &tile, const Target &target, int waves);

/// The tiles of one copy part: each operand's, followed by its scales' if the loop needs them.
std::vector<StagedTile> stagedTiles(const Problem &problem, const KernelConfig &config,
                                    const Target &target);

/// The piece of the result that the epilogue works on at a time.
struct ResultPart {
  int rows = 0;
  int columns = 0;
  int waveColumns = 0; ///< Consecutive in one wave. 0 if the config cannot pair gate with up.
  /// With gate and up in halves, the length of the runs in which they alternate in the tile.
  int pairRun = 0;
};

ResultPart resultPart(const Problem &problem, const KernelConfig &config);

/// The shared memory through which waves exchange their maxima, if a block of the quantised result
/// lies in several of them. Otherwise 0.
int reductionBytes(const Problem &problem, const KernelConfig &config);

/// The row pitch of a wave's piece of the output, on its way out through shared memory.
constexpr int stagedStorePitch(int rowBytes) { return rowBytes + kChunkBytes; }

/// The shared memory that the whole output tile takes on its way out, or 0 if it is stored
/// straight from registers. It reuses the rings' memory.
int stagedStoreBytes(const KernelConfig &config, const Target &target, int elementBytes,
                     int alignment);

} // namespace tilegemm
