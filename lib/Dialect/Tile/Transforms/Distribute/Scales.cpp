// Scales and bias: gathered into rings and read from them, or loaded straight to registers.
#include "Wave.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// Gathers mask each lane, so their bound only has to keep the mask out.
constexpr int64_t kWidestBound = kMaskedOffset - 4096;
constexpr int kPairedRows = 32;

/// Addresses the scales of some rows of a view. A tile starts on a multiple of each shuffle's
/// period, so its own place and the places within it simply add.
class ScaleWindow {
public:
  ScaleWindow(Wave &wave, ViewOp view, int firstRow, int rowCount)
      : wave(wave), view(view), type(view.getType()), row(wave(view.getRow()) + firstRow),
        rows((wave(view.getRows()) - firstRow).clamp(0, rowCount)) {}

  Int validRows() const { return rows; }

  Int tileOffset(Int block) {
    return wave(view.getOffset()) + rowOffset(entry(row), 64) + blockOffset(block.wide());
  }

  Int laneOffset(Int rowInTile) {
    const bool oneEach = type.getRowBlock() == 1;
    return rowOffset(oneEach ? rowInTile : entry(row + rowInTile) - entry(row), 32);
  }

  Int blockOffset(Int block) {
    switch (type.getStorage()) {
    case Storage::Words:
      return block;
    case Storage::N32K4:
      return block / 4 * 128 + block % 4;
    case Storage::N32K8:
      return block / 8 * 256 + block % 4 * 64 + block / 4 % 2 * 2;
    default:
      const unsigned bits = static_cast<Value>(block).getType().getIntOrFloatBitWidth();
      return block * wave(view.getStrides().back()).toWidth(bits);
    }
  }

private:
  Int entry(Int absoluteRow) {
    return type.getRowBlock() == kWholeAxis ? wave.i32(0) : absoluteRow / type.getRowBlock();
  }

  Int rowOffset(Int narrowEntry, unsigned bits) {
    const Int index = narrowEntry.toWidth(bits);
    const Int stride = wave(view.getStrides().front()).toWidth(bits);
    if (type.getStorage() == Storage::N32K4)
      return index.roundDown(kPairedRows) * stride + index % kPairedRows * 4;
    if (type.getStorage() == Storage::N32K8)
      return index.roundDown(kPairedRows) * stride + index % 16 * 4 + index / 16 % 2;
    return index * stride;
  }

  Wave &wave;
  ViewOp view;
  ViewType type;
  Int row;
  Int rows;
};

struct ScaleGather {
  Wave &wave;
  ViewOp view;
  StagedTile tile;
  ScaleSlot slot;
  ScaleWindow window;
  Int address;

  int blocksPerStep() const { return tile.k / tile.kBlock; }
  Int blocks() { return wave(view.getColumns()).ceilDiv(tile.kBlock); }
  Int firstBlock() { return wave(view.getColumn()) / tile.kBlock; }

  /// The first row and block of the unit that this lane fetches in instruction `index`.
  std::pair<Int, Int> unitPlace(int index) const {
    const Int unit = wave.unitInRun(index, slot.instructions);
    if (!slot.pairsRows)
      return {unit / slot.unitsAlongK * slot.rowsPerEntry,
              unit % slot.unitsAlongK * slot.blocksPerUnit};
    const int groups = wave.target.laneGroups();
    const Int record = unit / wave.target.waveSize;
    const int recordsAlongK = slot.unitsAlongK / groups;
    return {record / recordsAlongK * kPairedRows + wave.rowInAtom(),
            record % recordsAlongK * (groups * slot.blocksPerUnit) + wave.laneGroup()};
  }

  void throughBuffer(Int step, Int live) {
    // Only a K stride of the caller's choosing can outgrow the 32-bit advance.
    const Int done = step * blocksPerStep();
    const bool rebase = tile.storage == Storage::Strided;
    const Int advance = rebase ? wave.i32(0) : window.blockOffset(done);
    const Int start = window.tileOffset(rebase ? firstBlock() + done : firstBlock());
    wave.copyByLanes({view.getBase(), start, wave.i32(kWidestBound), live, advance, address,
                      slot.instructions, slot.unitBytes},
                     [&](int run) -> std::pair<Int, Value> {
                       const auto [row, block] = unitPlace(run);
                       const Int offset =
                           (row < window.validRows())
                               .select(window.laneOffset(row) + window.blockOffset(block),
                                       kMaskedOffset);
                       if (!tile.mayEndInsideStep)
                         return {offset, nullptr};
                       return {offset, block < blocks() - done};
                     });
  }

  /// With no bound to rely on, a lane past the edge fetches the last real scale again. The zeros
  /// that it then scales stay zeros.
  void clamped(Int step) {
    const Int lastBlock = (blocks() - 1).atLeast(0);
    const Int done = step.atMost(lastBlock / blocksPerStep()) * blocksPerStep();
    const Int valid = (window.validRows() > 0) & (blocks() > 0);
    const Int start = window.tileOffset(firstBlock() + done);
    for (int index = 0; index < slot.instructions; ++index) {
      auto [row, block] = unitPlace(index);
      if (tile.mayEndInsideStep)
        block = block.atMost((lastBlock - done).roundDown(slot.blocksPerUnit));
      const Int offset = window.laneOffset(row.atMost((window.validRows() - 1).atLeast(0))) +
                         window.blockOffset(block);
      const Int shared = address + wave.unitInRun(index, slot.instructions) * slot.unitPitch;
      // There is no copy of two bytes.
      const int size = slot.unitBytes == 2 ? 1 : slot.unitBytes;
      for (int byte = 0; byte < slot.unitBytes; byte += size)
        GatherLdsOp::create(wave, view.getBase(), start, offset + byte, valid, shared + byte, size);
    }
  }
};

class ScaleReader {
public:
  ScaleReader(Wave &wave, ReadOp read)
      : wave(wave), type(read.getType()), slot(scaleSlot(read.getRing().getType().getStagedTile(),
                                                         wave.target, wave.kernel.config.waves())),
        ringAddress(read.getRing().getDefiningOp<RingOp>().getAddress().value_or(0)),
        slotOffset(wave.slotOffset(read.getRing().getType(), read.getStep(), read.getAhead())),
        firstRow(wave.firstRowOf(type) + read.getRow()), atom(wave.target.atom),
        entryPitch(slot.unitsAlongK * slot.unitPitch),
        blockPitch(slot.unitPitch / slot.blocksPerUnit) {}

  Wave::Values read() {
    if (slot.pairsRows)
      return readPairs();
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
  Int pinned(Int inSlot) { return wave.integer<PinOp>(inSlot + ringAddress) + slotOffset; }

  /// Reads `offset` bytes into the entry of row `laneRow` of the atom.
  Value readEntry(Type stored, int rowAtom, Int laneRow, Int laneByte, int offset) {
    const int row = rowAtom * atom.rows;
    if (slot.rowsPerEntry > 1)
      return SharedReadOp::create(
          wave, stored, pinned((firstRow + row) / slot.rowsPerEntry * entryPitch + laneByte),
          offset);
    return SharedReadOp::create(wave, stored, pinned((firstRow + laneRow) * entryPitch + laneByte),
                                row * entryPitch + offset);
  }

  Value readForInstruction(int rowAtom, int kAtom) {
    const int blocks = atom.k / type.getColumnBlock();
    const int offset = kAtom * blocks * blockPitch;
    const Int row = wave.rowInAtom(), zero = wave.i32(0);
    if (atom.scalesShareRegister && blocks > 1)
      return readEntry(wave.getI32Type(), rowAtom, row, zero, offset);
    const Int laneByte = blocks > 1 ? wave.laneGroup() * blockPitch : zero;
    const Int scale = wave(readEntry(wave.getI8Type(), rowAtom, row, laneByte, offset)).toWidth(32);
    return atom.scalesShareRegister ? scale * 0x01010101 : scale;
  }

  Value readFactor(int rowAtom, int block) {
    const Type stored = wave.storedType(type.getElementType());
    const Int zero = wave.i32(0);
    if (!Wave::variesInLane(type))
      return wave.toF32(readEntry(stored, rowAtom, wave.rowInAtom(), zero, block * blockPitch));
    const int columns = wave.kernel.atomRegisters();
    Wave::Values factors;
    for (int column = 0; column < columns; ++column)
      factors.push_back(wave.toF32(readEntry(stored, rowAtom, wave.laneGroup() * columns, zero,
                                             column * entryPitch + block * blockPitch)));
    return wave.vectorOf(factors);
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

  Wave &wave;
  FragType type;
  ScaleSlot slot;
  int ringAddress;
  Int slotOffset;
  Int firstRow;
  const MmaAtom &atom;
  int entryPitch;
  int blockPitch;
};

} // namespace

void distributeScaleCopy(Wave &wave, CopyOp copy) {
  const RingType ring = copy.getRing().getType();
  const StagedTile tile = ring.getStagedTile();
  auto view = copy.getView().getDefiningOp<ViewOp>();
  ScaleGather gather{.wave = wave,
                     .view = view,
                     .tile = tile,
                     .slot = scaleSlot(tile, wave.target, wave.kernel.config.waves()),
                     .window = ScaleWindow(wave, view, copy.getRow(), tile.rows),
                     .address = wave.slotOffset(ring, copy.getStep(), copy.getAhead()) +
                                copy.getRing().getDefiningOp<RingOp>().getAddress().value_or(0)};
  const Int step = wave(copy.getStep()) + copy.getAhead();
  if (wave.target.copyEngine == CopyEngine::LaneLoads)
    gather.throughBuffer(step, step < wave(copy.getUntil()));
  else
    gather.clamped(step);
}

Wave::Values distributeScaleRead(Wave &wave, ReadOp read) { return ScaleReader(wave, read).read(); }

Wave::Values distributeFactorLoad(Wave &wave, LoadOp load) {
  const FragType type = load.getType();
  auto view = load.getView().getDefiningOp<ViewOp>();
  ScaleWindow window(wave, view, load.getRow(), type.getRows());
  const Int start = window.tileOffset(wave.i32(0));
  const Value buffer = BufferOp::create(wave, view.getBase(), start, wave.i32(kWidestBound));
  auto loadRow = [&](Int row) {
    const Int offset = (row < window.validRows()).select(window.laneOffset(row), kMaskedOffset);
    return wave.toF32(
        BufferLoadOp::create(wave, wave.storedType(type.getElementType()), buffer, offset));
  };
  if (type.getRowBlock() == kWholeAxis)
    return Wave::Values(wave.rowAtomsOf(type), loadRow(wave.i32(0)));

  const int columns = wave.kernel.atomRegisters();
  Wave::Values values;
  for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); ++rowAtom) {
    const Int first = wave.firstRowOf(type) + rowAtom * wave.target.atom.rows;
    if (!Wave::variesInLane(type)) {
      values.push_back(loadRow(type.getRole() == Role::PerRow ? first + wave.rowInAtom() : first));
      continue;
    }
    Wave::Values factors;
    for (int column = 0; column < columns; ++column)
      factors.push_back(loadRow(first + wave.laneGroup() * columns + column));
    values.push_back(wave.vectorOf(factors));
  }
  return values;
}

} // namespace tilegemm::tile
