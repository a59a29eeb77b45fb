// One wave's share of the workgroup-level ops.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// A lane offset that is outside every buffer.
constexpr int64_t kMaskedOffset = int64_t{1} << 31;

/// Builds wave-level ops in front of one workgroup-level op.
///
/// A fragment becomes a list of values, one row of atoms after another. Within a row, `a` and `b`
/// have a vector for each atom along K and `acc` one for each atom along N. Factors have an i32 for
/// each atom along K if the matrix instruction takes them, else an f32 for each block along K; a
/// factor for each column is a vector of those.
class Wave : public Builder {
public:
  /// Addresses computed from an `anchored` lane number stay where they are, out of the K loop's
  /// way.
  Wave(mlir::Operation *op, const Kernel &kernel, bool anchored = false);

  const Kernel &kernel;
  const Target &target;
  const Int lane;
  const Int id;

  Int rowInAtom() const { return lane % target.atom.rows; }
  Int laneGroup() const { return lane / target.atom.rows; }
  /// The unit that this lane copies in run `run` of `count`.
  Int unitInRun(int run, int count) const { return (id * count + run) * target.waveSize + lane; }
  Int indexAlong(Side side) const;

  /// This wave's rows of a fragment, and columns of an accumulator.
  int rowsOf(FragType type) const { return type.getRows() / kernel.wavesAlong(type.getSide()); }
  int columnsOf(FragType type) const { return type.getColumns() / kernel.config.wavesN; }
  int rowAtomsOf(FragType type) const { return rowsOf(type) / target.atom.rows; }
  int columnAtomsOf(FragType type) const { return columnsOf(type) / target.atom.rows; }
  Int firstRowOf(FragType type) const { return indexAlong(type.getSide()) * rowsOf(type); }
  Int firstColumnOf(FragType type) const { return indexAlong(Side::B) * columnsOf(type); }

  mlir::VectorType atomType() {
    return mlir::VectorType::get(kernel.atomRegisters(), getF32Type());
  }
  bool goesIntoInstruction(FragType factor) const;
  /// Whether each of a lane's columns has a factor of its own.
  static bool variesInLane(FragType factor) {
    return factor.getRole() == Role::PerColumn && factor.getRowBlock() == 1;
  }

  /// The type to load a scale as, and its conversion from that type.
  mlir::Type storedType(mlir::Type element);
  mlir::Value toF32(mlir::Value stored);
  mlir::Value vectorOf(mlir::ValueRange scalars);

  /// A wave's share of a slot, as `count` consecutive runs of one unit for each lane.
  struct LaneCopy {
    mlir::Value base;
    Int offset;
    Int bound;
    Int live;
    Int advance;
    Int address;
    int count;
    int unitBytes;
  };
  /// `unitOf` gives the lane's offset in a run, and a condition for loading it or else null.
  void copyByLanes(const LaneCopy &copy,
                   llvm::function_ref<std::pair<Int, mlir::Value>(int)> unitOf);

  /// The slot of step `step + ahead`, and the bytes from the ring's first slot to it.
  Int slotOf(RingType ring, mlir::Value step, int ahead);
  Int slotOffset(RingType ring, mlir::Value step, int ahead);
};

// Verify.cpp
mlir::LogicalResult verifyReady(const Kernel &kernel);
// Copies.cpp
void distributeCopy(Wave &wave, CopyOp copy);
// MovedCopies.cpp
void distributeMovedCopies(Wave &wave, CopyOp first);
// ScaleCopies.cpp
void distributeScaleCopy(Wave &wave, CopyOp copy);
// ScaleReads.cpp
Wave::Values distributeScaleRead(Wave &wave, ReadOp read);
Wave::Values distributeFactorLoad(Wave &wave, LoadOp load);
// Reads.cpp
Wave::Values distributeRead(Wave &wave, ReadOp read);
// Stores.cpp
Wave::Values distributeAccumulatorLoad(Wave &wave, LoadOp load);
void distributeStore(Wave &wave, StoreOp store, const Wave::Values &atoms);
// Arithmetic.cpp
using PiecesOf = llvm::function_ref<Wave::Values(mlir::Value)>;
Wave::Values distributeZero(Wave &wave, ZeroOp zero);
Wave::Values distributeMma(Wave &wave, MmaOp mma, PiecesOf piecesOf);
Wave::Values distributeScale(Wave &wave, ScaleOp scale, PiecesOf piecesOf);
Wave::Values distributeAdd(Wave &wave, AddOp add, PiecesOf piecesOf);

} // namespace tilegemm::tile
