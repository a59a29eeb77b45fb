// Operand fragments, from shared memory to registers.
#include "AmdWave.h"

#include "tilegemm/Ops/Matmul/Layout/Swizzle.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

class OperandReader {
public:
  OperandReader(AmdWave &wave, ReadOp read)
      : wave(wave), tile(read.getRing().getType().getStagedTile()),
        slot(operandSlot(tile, wave.target, wave.kernel.config.waves())),
        swizzle(chooseSwizzle(tile, wave.target)),
        ringAddress(ringAddressOf(read.getRing()) + padBefore(read)),
        slotOffset(wave.slotOffset(read.getRing().getType(), read.getStep(), read.getAhead())),
        partRow(wave.kernel.spansBanks() ? 0 : read.getRow()),
        waveRow(wave.firstRowOf(read.getType()) + (read.getRow() - partRow)) {}

  /// Run `run` of the row is the `run`th 16 bytes that this lane holds, counting across atoms.
  Value readRun(int rowAtom, int run) {
    const int row = partRow + rowAtom * wave.target.atom.rows;
    const int chunk = run * wave.target.laneGroups();
    if (tile.storage == Storage::Columns)
      return readTransposed(row, chunk * kChunkBytes);
    if (tile.storage == Storage::Tiled16)
      return emit(
          laneAddress(0, [&] { return waveRow / 16 * slot.pitch + wave.lane * kChunkBytes; }),
          row / 16 * slot.pitch + chunk * 16 * kChunkBytes, false);
    const int swizzled = chunk % (1 << swizzle.size());
    const Value address = laneAddress(
        swizzled, [&] { return place(waveRow + wave.rowInAtom(), wave.laneGroup() + swizzled); });
    return emit(address, row * slot.pitch + (chunk - swizzled) * kChunkBytes, false);
  }

private:
  /// The TDM copies the gates and the up values of a transposed line apart, and pads each.
  int padBefore(ReadOp read) const {
    const bool isSplit = tile.storage == Storage::Columns && tile.order == RowOrder::Paired;
    return isSplit && read.getRow() >= tile.rows / 2 ? (slot.pitch - slot.lineBytes) / 2 : 0;
  }

  Value readTransposed(int row, int k) {
    const int swizzled = swizzle.empty() ? 0 : row;
    const Value address = laneAddress(swizzled, [&] {
      const int halfBit = wave.target.shared.transposeHalfBit;
      const Int lane = wave.rowInAtom();
      const Int line = (lane >> (halfBit + 1) << halfBit) | (lane & ((1 << halfBit) - 1));
      return place(wave.laneGroup() * kChunkBytes + line, (waveRow + swizzled) / kChunkBytes) +
             (lane >> halfBit & 1) * 8;
    });
    const Value low = emit(address, k * slot.pitch + row - swizzled, true);
    return wave.join({low, emit(address, (k + 8) * slot.pitch + row - swizzled, true)});
  }

  Int place(Int line, Int chunk) {
    return line * slot.pitch + wave.integer<SwizzleOp>(chunk, line, swizzle) * kChunkBytes;
  }

  /// Pinned, or LLVM would move the ring's address into offsets that do not fit their 16 bits.
  Value laneAddress(int key, function_ref<Int()> inSlot) {
    Value &address = addresses[key];
    if (!address)
      address = wave.integer<PinOp>(inSlot() + ringAddress) + slotOffset;
    return address;
  }

  Value emit(Value address, int offset, bool transposed) {
    return SharedReadOp::create(wave, VectorType::get(transposed ? 2 : 4, wave.getI32Type()),
                                address, offset, transposed);
  }

  AmdWave &wave;
  StagedTile tile;
  OperandSlot slot;
  Swizzle swizzle;
  int ringAddress;
  Int slotOffset;
  /// Parts share their address, unless each needs it in a bank of its own.
  int partRow;
  Int waveRow;
  DenseMap<int, Value> addresses;
};

} // namespace

Wave::Values distributeRead(AmdWave &wave, ReadOp read) {
  const FragType type = read.getType();
  const int kAtoms = type.getColumns() / wave.target.atom.k;
  const int atomBytes =
      wave.target.atom.k * static_cast<int>(type.getElementType().getIntOrFloatBitWidth()) / 8;
  const int runs = atomBytes / kChunkBytes / wave.target.laneGroups();
  OperandReader reader(wave, read);
  Wave::Values atoms(static_cast<size_t>(wave.rowAtomsOf(type)) * kAtoms);
  // In the order in which the multiplies need them.
  for (int kAtom = 0; kAtom < kAtoms; ++kAtom) {
    for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); ++rowAtom) {
      Wave::Values pieces;
      for (int run = 0; run < runs; ++run)
        pieces.push_back(reader.readRun(rowAtom, kAtom * runs + run));
      atoms[rowAtom * kAtoms + kAtom] = wave.join(pieces);
    }
  }
  return atoms;
}

} // namespace tilegemm::tile
