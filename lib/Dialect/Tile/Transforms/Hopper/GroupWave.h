// One wave's share of the workgroup-level ops, in a warp group.
#pragma once

#include "../Distribute/Wave.h"
#include "tilegemm/Dialect/Tile/Utils/Products.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilegemm::tile {

/// Where one of a lane's accumulators lies, apart from the wave's and the lane's own place.
struct Cell {
  int atom;
  int block; ///< Of 8 wide rows.
  int half;  ///< Of the atom's 16 tall rows.
  int odd;   ///< Of the lane's two wide rows in the block.
};

/// An accumulator becomes one f32 for each cell, with the last field of `Cell` fastest. An operand
/// becomes the address of its slot.
class GroupWave final : public Wave {
public:
  GroupWave(mlir::Operation *op, const Kernel &kernel, bool anchored = false);

  const GroupLayout layout; ///< Of a whole tile.
  const int wanted;         ///< Of its wide rows. A `tile.narrow` makes them fewer.

  using Wave::layoutOf;
  FragLayout layoutOf(int rows, int columns) const override;

  Cell cell(int index) const {
    return {index / 4 / blocks(), index / 4 % blocks(), index / 2 % 2, index % 2};
  }
  int blocks() const { return layout.width / 8; }
  int atomPitch() const { return layout.tallWaves * kRowsPerWave; }
  bool isTall(FragType type) const { return type.getSide() == layout.tall; }

  /// The wave's first row of each operand.
  Int firstTall() const { return id % layout.tallWaves * kRowsPerWave; }
  Int firstWide() const { return id / layout.tallWaves % layout.wideWaves * layout.width; }
  /// A cell's rows are the sums of the wave's, the lane's and its own.
  Int laneTall() const { return lane / 4; }
  Int laneWide() const { return lane % 4 * 2; }
  int tallOf(Cell cell) const { return cell.atom * atomPitch() + 8 * cell.half; }
  static int wideOf(Cell cell) { return 8 * cell.block + cell.odd; }

  /// Where the lanes read the tall operand themselves, they can take any of its rows. With gate and
  /// up interleaved, they take the gates and up values of the results that they are to hold.
  Int operandRow() const { return (firstTall() + laneTall()) * (readsPairs ? 2 : 1); }
  int operandRowOf(Cell cell) const {
    return readsPairs ? 2 * tallOf({.atom = cell.atom / 2, .half = cell.atom % 2}) + cell.half
                      : tallOf(cell);
  }
  const bool readsPairs;

  Int slotAddress(mlir::TypedValue<RingType> ring, mlir::Value slot);
};

/// Whether the store is staged, or adds f32 to a view that has a tensor map.
bool leavesByTma(StoreOp store);
bool stagesStores(const Kernel &kernel);
RoleMemory memoryOf(const Kernel &kernel);

/// The swizzle of a box repeats after so many rows.
constexpr int kSwizzleRows = 8;

// ShortTiles.cpp. Each takes the work loop and the K loop in it.
/// Says on the work loop and on the tensor maps what a tile may leave out.
void planShortTiles(const Kernel &kernel, ForEachWorkOp work, mlir::scf::ForOp loop);
/// Gives the multiplying waves quicker ways through the tiles that are not full.
void multiplyShortTiles(const Kernel &kernel, ForEachWorkOp work, mlir::scf::ForOp loop,
                        mlir::Value pipe);
/// The `tile.box_rows` of the view's tensor map, or 0.
int shortBoxRowsOf(mlir::Value view);

// Operands.cpp
void fillOperand(GroupWave &wave, FillOp fill);
void clearTail(GroupWave &wave, ClearTailOp clear);
/// The bytes from the start of a slot to a 16-byte chunk of one of its rows.
Int chunkInSlot(FragType tile, Int row, int chunk);
/// The same for a row of the tall operand that the lane reads itself, as a register's part and a
/// constant one.
std::pair<Int, int> chunkOfOwnRow(GroupWave &wave, FragType tile, Cell cell, int chunk);

// WarpProducts.cpp
/// Of each 128 elements of K, a lane takes one run of 32. This gives its place in them, for the
/// first 16 or the second, counted in runs of 16.
Int ownRunOfK(GroupWave &wave, int half);
Wave::Values multiplyByWarps(GroupWave &wave, MmaOp mma, PiecesOf piecesOf);

// Widening.cpp
/// Widens codes of b into `words`, and takes in their scale if there is one.
Wave::Values widenScaled(GroupWave &wave, MmaOp mma, mlir::Value codes, mlir::Type words,
                         mlir::Value scale);
/// Gives a vector for each atom: `before` plus the product, or with `restart` just the product, in
/// the registers of `before`. `before` may be empty.
Wave::Values multiplyWidened(GroupWave &wave, MmaOp mma, PiecesOf piecesOf, Wave::Values before,
                             bool restart);

// Scales.cpp
/// Builds what replaces each fill of a ring of scales.
void fillScales(const Kernel &kernel);
Wave::Values readScales(GroupWave &wave, ReadOp read);

// PackedScales.cpp
/// Whether scales of this type stay bytes in their slot.
bool staysPacked(FragType scales, const Kernel &kernel);
/// `start` is the offset of the tile's first scale in this step.
void fillPacked(GroupWave &wave, FillOp fill, Int start);
Wave::Values readPacked(GroupWave &wave, ReadOp read);

// Results.cpp
/// Gives false for a store that Hopper has no better way for than any chip.
bool storeSums(GroupWave &wave, StoreOp store, const Wave::Values &sums);
void sendSums(GroupWave &wave, SendOp send, const Wave::Values &sums);
Wave::Values collectSums(GroupWave &wave, Wave::Values sums);

} // namespace tilegemm::tile
