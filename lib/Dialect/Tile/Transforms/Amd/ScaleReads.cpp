// Scales, from rings into registers.
#include "AmdWave.h"

#include "mlir/IR/Dominance.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

class ScaleReader {
public:
  ScaleReader(AmdWave &wave, ReadOp read)
      : wave(wave), op(read), tile(read.getRing().getType().getStagedTile()), type(read.getType()),
        slot(scaleSlot(tile, wave.target, wave.kernel.config.waves())),
        ringAddress(ringAddressOf(read.getRing())), slotOffset(stepOffset(read)),
        waveRow(wave.firstRowOf(type)), partRow(read.getRow()), firstRow(waveRow + partRow),
        atom(wave.target.atom), entryPitch(slot.stepsPerSpan * slot.unitsAlongK * slot.unitPitch),
        blockPitch(tile.wholeRow != 0 ? 1 : slot.unitPitch / slot.blocksPerUnit),
        isCarried(read.getAhead() > 0) {}

  Wave::Values read() {
    if (slot.pairsRows)
      return readPairs();
    if (type.getPacking() != 0)
      return readSharedWords();
    const bool forInstruction = wave.goesIntoInstruction(type);
    const int count = type.getColumns() / (forInstruction ? atom.k : type.getColumnBlock());
    const int atomsSharing =
        std::max(std::gcd(wave.rowsOf(type), slot.rowsPerEntry) / atom.rows, 1);
    Wave::Values values;
    for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); ++rowAtom) {
      for (int index = 0; index < count; ++index) {
        const Value value = rowAtom % atomsSharing != 0 ? values[values.size() - count]
                            : forInstruction            ? readForInstruction(rowAtom, index)
                                                        : readFactor(rowAtom, index);
        values.push_back(value);
      }
    }
    return values;
  }

private:
  Int stepOffset(ReadOp read) {
    const int steps = slot.stepsPerSpan;
    if (steps == 1 && tile.wholeRow == 0)
      return wave.slotOffset(read.getRing().getType(), read.getStep(), read.getAhead());
    const Int step = wave(read.getStep()) + read.getAhead();
    if (const int blocks = tile.k / tile.kBlock; tile.wholeRow != 0)
      return step.atMost((tile.wholeRow - 1) / blocks) * blocks;
    return (step / steps % slot.spans * (steps * slot.units) + step % steps * slot.unitsAlongK) *
           slot.unitPitch;
  }

  Int pinned(Int inSlot) { return wave.integer<PinOp>(inSlot + ringAddress) + slotOffset; }

  /// Behind a row's last scale lie other bytes, which may be NaN. So a lane past the end of K reads
  /// that last scale again, and the zeros that it then scales stay zeros.
  Value readFromWholeRow(Type stored, int row, Int laneRow, Int laneByte, int offset) {
    const int pitch = wholeRowsOf(tile, wave.target, wave.kernel.config.waves()).pitch;
    // Paired rows start anew in the middle of the ring.
    const int run = tile.order == RowOrder::Paired ? tile.rows / 2 : tile.rows;
    const Int own = waveRow + laneRow;
    const Int start = own * pitch + skewOfWholeRow(wave, op, own + (partRow + row) / run * run);
    const int rowOffset = (partRow + row) * pitch;
    if (!tile.mayEndInsideStep)
      return SharedReadOp::create(wave, stored, pinned(start + laneByte), rowOffset + offset);
    const Int block = (laneByte + offset + slotOffset).atMost(tile.wholeRow - 1);
    return SharedReadOp::create(wave, stored, wave.integer<PinOp>(start + ringAddress) + block,
                                rowOffset);
  }

  /// Reads `offset` bytes into the entry of row `laneRow` of the atom.
  Value readEntry(Type stored, int rowAtom, Int laneRow, Int laneByte, int offset) {
    const int row = rowAtom * atom.rows;
    if (tile.wholeRow != 0)
      return readFromWholeRow(stored, row, laneRow, laneByte, offset);
    if (slot.rowsPerEntry > 1)
      return SharedReadOp::create(
          wave, stored, pinned((firstRow + row) / slot.rowsPerEntry * entryPitch + laneByte),
          offset);
    return SharedReadOp::create(wave, stored, pinned((waveRow + laneRow) * entryPitch + laneByte),
                                (partRow + row) * entryPitch + offset);
  }

  bool isFinerThanMx() const { return type.getColumnBlock() < atom.scaleBlock; }

  Type typeOfAtomsScales() {
    const Type word = wave.getI32Type();
    return isFinerThanMx() ? VectorType::get(2, word) : word;
  }

  Value readForInstruction(int rowAtom, int kAtom) {
    const int blocks = atom.k / type.getColumnBlock();
    const int offset = kAtom * blocks * blockPitch;
    const Int row = wave.rowInAtom(), zero = wave.i32(0);
    const int perBlock = type.getColumnBlock() / atom.scaleBlock; // The instruction's own blocks.
    auto readByte = [&](Int laneByte, int block) {
      const Type byte = wave.getI8Type();
      return wave(readEntry(byte, rowAtom, row, laneByte, offset + block * blockPitch)).toWidth(32);
    };
    if (atom.scalesShareRegister) {
      if (perBlock <= 1)
        return readEntry(typeOfAtomsScales(), rowAtom, row, zero, offset);
      const Int first = readByte(zero, 0);
      return blocks == 1 ? first * 0x01010101 : first * 0x0101 + readByte(zero, 1) * 0x01010000;
    }
    if (isFinerThanMx()) {
      // Once widened, two lane groups hold each block of an instruction's 32 elements.
      Wave::Values bytes;
      for (int block = 0; block < blocks; block += 2)
        bytes.push_back(readByte(wave.laneGroup() / 2 * blockPitch, block));
      return wave.vectorOf(bytes);
    }
    const Int scale = readByte(blocks > 1 ? wave.laneGroup() / perBlock * blockPitch : zero, 0);
    // Otherwise LLVM carries the byte into the next step and widens it there.
    return isCarried ? wave.integer<PinOp>(scale) : scale;
  }

  Value readFactor(int rowAtom, int block) {
    const Type stored = storedType(type.getElementType());
    const Int zero = wave.i32(0);
    if (!Wave::variesInLane(type))
      return wave.toF32(readEntry(stored, rowAtom, wave.rowInAtom(), zero, block * blockPitch));
    const int columns = wave.kernel.atomRegisters();
    Wave::Values factors;
    for (int column = 0; column < columns; ++column) {
      const Int first = wave.laneGroup() * columns;
      factors.push_back(wave.toF32(
          tile.wholeRow != 0
              ? readEntry(stored, rowAtom, first + column, zero, block)
              : readEntry(stored, rowAtom, first, zero, column * entryPitch + block * blockPitch)));
    }
    return wave.vectorOf(factors);
  }

  Wave::Values readSharedWords() {
    Wave::Values words;
    for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); rowAtom += 2)
      for (int kAtom = 0; kAtom < type.getColumns() / atom.k; ++kAtom)
        words.push_back(readEntry(typeOfAtomsScales(), rowAtom, wave.lane, wave.i32(0),
                                  kAtom * (atom.k / type.getColumnBlock()) * blockPitch));
    return words;
  }

  Wave::Values readPairs() {
    const int recordBytes = wave.target.waveSize * slot.unitPitch;
    const int recordsAlongK = slot.unitsAlongK / wave.target.laneGroups();
    auto addressOf = [&](Int row) {
      return pinned(row / kPairedRows * (recordsAlongK * recordBytes) + wave.lane * slot.unitPitch +
                    (type.getPacking() != 0 ? wave.i32(0) : row / atom.rows % 2));
    };
    Wave::Values values;
    if (type.getPacking() != 0) {
      for (int record = 0; record < wave.rowsOf(type) / kPairedRows * recordsAlongK; ++record)
        values.push_back(SharedReadOp::create(wave, wave.getI32Type(), addressOf(firstRow),
                                              record * recordBytes));
      return values;
    }
    for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); ++rowAtom)
      for (int kAtom = 0; kAtom < type.getColumns() / atom.k; ++kAtom)
        values.push_back(wave.integer<SharedReadOp>(wave.getI8Type(),
                                                    addressOf(firstRow + rowAtom * atom.rows),
                                                    kAtom / slot.blocksPerUnit * recordBytes +
                                                        kAtom % slot.blocksPerUnit * 2)
                             .toWidth(32));
    return values;
  }

  AmdWave &wave;
  ReadOp op;
  StagedTile tile;
  FragType type;
  ScaleSlot slot;
  int ringAddress;
  Int slotOffset;
  Int waveRow;
  int partRow;
  Int firstRow;
  const MmaAtom &atom;
  int entryPitch;
  int blockPitch;
  bool isCarried;
};

/// The extent of K in the view that the ring was last filled from. A walk has filled it in its
/// round before, and then the copies that follow have the same view.
Value extentBehind(ReadOp read, const Kernel &kernel) {
  const DominanceInfo dominance;
  Value extent;
  bool isPassed = false;
  kernel.function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    isPassed |= op == read;
    if (isPassed && extent)
      return WalkResult::interrupt();
    auto copy = dyn_cast<CopyOp>(op);
    if (!copy || copy.getRing() != read.getRing())
      return WalkResult::advance();
    const Value columns = matrixOf(copy.getView()).getColumns();
    if (isPassed ? dominance.properlyDominates(columns, read)
                 : copy->getParentRegion()->isAncestor(read->getParentRegion()))
      extent = columns;
    return WalkResult::advance();
  });
  return extent;
}

/// The padding behind the last block may hold NaN, and the tensor mover copies whole words.
void clearPadding(AmdWave &wave, ReadOp read, Wave::Values &words) {
  const FragType type = read.getType();
  const int atomK = wave.target.atom.k, kAtoms = type.getColumns() / atomK;
  const Value extent =
      read.getRing().getType().getTail() ? extentBehind(read, wave.kernel) : nullptr;
  if (!extent || getConstantIntValue(extent).value_or(1) % atomK == 0)
    return;
  const Int step = wave(read.getStep()) + read.getAhead();
  const Int lastBlock = (wave(extent) - 1) / type.getColumnBlock();
  const Int lastMask = wave.i32(-1) >> (wave.i32(24) - lastBlock % 4 * 8);
  for (auto [index, word] : llvm::enumerate(words)) {
    const Int atom = step * kAtoms + static_cast<int>(index) % kAtoms;
    word = wave(word) & atom.equals(lastBlock / 4).select(lastMask, -1);
  }
}

/// A slot holds a line for each 32 rows, and in that a word for each row, one atom after another.
Wave::Values readShuffled(AmdWave &wave, ReadOp read) {
  const FragType type = read.getType();
  const RingType ring = read.getRing().getType();
  const int pitch =
      operandSlot(ring.getStagedTile(), wave.target, wave.kernel.config.waves()).pitch;
  const bool packed = type.getPacking() != 0;
  const Int slotOffset = wave.slotOffset(ring, read.getStep(), read.getAhead());
  Wave::Values words;
  for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); rowAtom += packed ? 2 : 1) {
    const int first = read.getRow() + rowAtom * wave.target.atom.rows;
    const Int row =
        wave.firstRowOf(type) + (packed ? wave.lane : wave.rowInAtom()) + first % kPairedRows;
    const Int inSlot = row / kPairedRows * pitch + row % kPairedRows * 4;
    const Int address = wave.integer<PinOp>(inSlot + ringAddressOf(read.getRing())) + slotOffset;
    for (int kAtom = 0; kAtom < type.getColumns() / wave.target.atom.k; ++kAtom)
      words.push_back(SharedReadOp::create(wave, wave.getI32Type(), address,
                                           first / kPairedRows * pitch + kAtom * kPairedRows * 4));
  }
  clearPadding(wave, read, words);
  return words;
}

} // namespace

Wave::Values distributeScaleRead(AmdWave &wave, ReadOp read) {
  const StagedTile tile = read.getRing().getType().getStagedTile();
  if (tile.storage == Storage::N32K4 && isMoved(tile, wave.target))
    return readShuffled(wave, read);
  return ScaleReader(wave, read).read();
}

} // namespace tilegemm::tile
