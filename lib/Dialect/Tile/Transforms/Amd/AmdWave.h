// One wave's share of the workgroup-level ops on an AMD chip.
#pragma once

#include "../Distribute/Wave.h"

namespace tilegemm::tile {

/// Each wave has an even share of a fragment's rows, in atoms of 16. A fragment becomes a list of
/// values, one row of atoms after another. Within a row, `a` and `b` have a vector for each atom
/// along K and `acc` one for each atom along N. Scales that the matrix instruction takes have an
/// i32 for each atom along K, or a vector of them if they are finer than MX's.
class AmdWave final : public Wave {
public:
  AmdWave(mlir::Operation *op, const Kernel &kernel, bool anchored = false)
      : Wave(op, kernel, anchored) {}

  using Wave::layoutOf;
  FragLayout layoutOf(int rows, int columns) const override;
  WavePlacement wavesAlong(Side side, int extent) const;

  Int rowInAtom() const { return lane % target.atom.rows; }
  Int laneGroup() const { return lane / target.atom.rows; }
  /// The unit that this lane copies in run `run` of `count`.
  Int unitInRun(int run, int count) const { return (id * count + run) * target.waveSize + lane; }

  /// This wave's rows of a fragment, and columns of an accumulator.
  int rowsOf(FragType type) const { return type.getRows() / kernel.wavesAlong(type.getSide()); }
  int columnsOf(FragType type) const { return type.getColumns() / kernel.config.wavesN; }
  int rowAtomsOf(FragType type) const { return rowsOf(type) / target.atom.rows; }
  int columnAtomsOf(FragType type) const { return columnsOf(type) / target.atom.rows; }
  Int firstRowOf(FragType type) const {
    return wavePlace(wavesAlong(type.getSide(), type.getRows()));
  }
  Int firstColumnOf(FragType type) const {
    return wavePlace(wavesAlong(Side::B, type.getColumns()));
  }

  bool goesIntoInstruction(FragType factor) const;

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

  /// Starts a load of `size` bytes from `base + start + laneOffset + advance`, or of zeros in the
  /// lanes where `valid` is false. It is for gfx1250, whose loads to shared memory have no bound.
  void gatherOrZeros(mlir::Value base, Int start, Int laneOffset, Int advance, Int valid,
                     Int address, int size);

  /// The slot of step `step + ahead`, and the bytes from the ring's first slot to it.
  Int slotOf(RingType ring, mlir::Value step, int ahead);
  Int slotOffset(RingType ring, mlir::Value step, int ahead);
};

// Verify.cpp
mlir::LogicalResult verifyReady(const Kernel &kernel);
// Copies.cpp
void distributeCopy(AmdWave &wave, CopyOp copy);
// MovedCopies.cpp
void distributeMovedCopies(AmdWave &wave, CopyOp first);
// ScaleCopies.cpp
void distributeScaleCopy(AmdWave &wave, CopyOp copy);
// ScaleReads.cpp
Wave::Values distributeScaleRead(AmdWave &wave, ReadOp read);
// WholeScales.cpp
void distributeWholeCopy(AmdWave &wave, CopyOp copy);
/// The copy whose view says where the rows of a `whole_row` ring came from, or null.
CopyOp copyBeside(ReadOp read);
/// The bytes in front of the first scale of a row of that ring. Rows four apart have as many.
Int skewOfWholeRow(AmdWave &wave, ReadOp read, Int row);
// Reads.cpp
Wave::Values distributeRead(AmdWave &wave, ReadOp read);
// Stores.cpp
void storeStaged(AmdWave &wave, StoreOp store, const Wave::Values &atoms);
// Widening.cpp
Wave::Values distributeWidenedMma(AmdWave &wave, MmaOp mma, PiecesOf piecesOf);

// Multiplies.cpp
/// The scales of one atom, and what `tile.scaled_mma` calls their byte.
struct InstructionScale {
  mlir::Value word;
  int byte = 0;
};
InstructionScale instructionScale(AmdWave &wave, mlir::TypedValue<FragType> scale,
                                  const Wave::Values &words, int rowAtom, int kAtom);
Wave::Values distributeMma(AmdWave &wave, MmaOp mma, PiecesOf piecesOf);

} // namespace tilegemm::tile
