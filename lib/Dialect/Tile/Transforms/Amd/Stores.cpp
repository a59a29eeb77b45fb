// Accumulators, to and from global memory.
#include "Wave.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// The part of a view that one accumulator covers.
class Window {
public:
  Window(Wave &wave, ViewOp view, FragType type, int row, int column)
      : wave(wave), view(view), type(type), element(view.getType().getElementType()),
        elementBytes(byteSize(element)), stride(wave(view.getStrides().front())),
        rows((wave(view.getRows()) - row).clamp(0, type.getRows())),
        columns((wave(view.getColumns()) - column).clamp(0, type.getColumns())),
        offset(wave(view.getOffset()) + (wave(view.getRow()) + row).wide() * stride.wide() +
               (wave(view.getColumn()) + column).wide() * elementBytes),
        row(row), column(column) {}

  /// The columns that one access can take.
  int accessWidth(int available) const {
    return std::min(available, view.getType().getAlignment() / elementBytes);
  }

  /// The bound clips rows. Columns and skipped rows need masks.
  Int laneOffset(int rowAtom, Int laneColumn, int extraColumns) {
    const Int laneRow = wave.firstRowOf(type) + wave.rowInAtom() + rowAtom * wave.target.atom.rows;
    const Int first = wave.firstColumnOf(type) + laneColumn;
    Int start = laneRow * stride + first * elementBytes;
    if (view.getSkip())
      start = (laneRow + row < wave(view.getSkip())).select(kMaskedOffset, start);
    if (getConstantIntValue(static_cast<Value>(columns)) != type.getColumns())
      start = (first < columns - extraColumns).select(start, kMaskedOffset);
    return start + extraColumns * elementBytes;
  }

  Value buffer() {
    if (!resource) {
      const Int bytes = (rows > 0).select((rows - 1) * stride + columns * elementBytes, 0);
      resource = BufferOp::create(wave, view.getBase(), offset, bytes);
    }
    return resource;
  }

  Int ownColumn() const { return wave.laneGroup() * wave.kernel.atomRegisters(); }

  Value loadAtom(int rowAtom, int columnAtom) {
    const int count = wave.kernel.atomRegisters(), width = accessWidth(count);
    Wave::Values pieces;
    for (int first = 0; first < count; first += width) {
      const Int at = laneOffset(rowAtom, ownColumn(), columnAtom * wave.target.atom.rows + first);
      const Type loaded = width == 1 ? element : VectorType::get(width, element);
      pieces.push_back(BufferLoadOp::create(wave, loaded, buffer(), at));
    }
    const Value atom = width == 1 ? wave.vectorOf(pieces) : wave.join(pieces);
    return element.isF32() ? atom : arith::ExtFOp::create(wave, wave.atomType(), atom);
  }

  Value round(Value atom) {
    return element.isF32() ? atom
                           : arith::TruncFOp::create(wave, wave.atomType().clone(element), atom);
  }

  void storeRun(Value run, int rowAtom, Int laneColumn, int columnAtom, bool atomic) {
    const int count = static_cast<int>(cast<VectorType>(run.getType()).getNumElements());
    const int width = atomic ? 1 : accessWidth(count);
    for (int first = 0; first < count; first += width) {
      const Int at = laneOffset(rowAtom, laneColumn, columnAtom * wave.target.atom.rows + first);
      const Value piece = wave.slice(run, first, width);
      BufferStoreOp::create(wave, piece, buffer(), at, atomic);
    }
  }

  /// Whether two atoms together fill a store that one alone would leave half empty.
  bool storesPairs() const {
    const int registers = wave.kernel.atomRegisters();
    return accessWidth(2 * registers) > registers && wave.target.laneGroups() == 4;
  }

  /// Even lane groups end up with 8 columns of the left atom, and odd ones with 8 of the right.
  void storePair(Value left, Value right, int rowAtom, int columnAtom) {
    const auto words = VectorType::get(byteSize(left.getType()) / 4, wave.getI32Type());
    left = wave.reinterpret(left, words);
    right = wave.reinterpret(right, words);
    Wave::Values low, high;
    for (int word = 0; word < words.getNumElements(); ++word) {
      const Value first = wave.slice(left, word, 1);
      auto swap = LaneSwapOp::create(wave, first, wave.slice(right, word, 1));
      low.push_back(swap.getNewFirst());
      high.push_back(swap.getNewSecond());
    }
    low.append(high);
    const int count = 2 * wave.kernel.atomRegisters();
    const Int group = wave.laneGroup();
    const Value run = wave.reinterpret(wave.vectorOf(low), VectorType::get(count, element));
    storeRun(run, rowAtom, group % 2 * wave.target.atom.rows + group / 2 * count, columnAtom,
             false);
  }

  /// Each wave has a place of its own for each part, so no barrier is needed.
  void storeStaged(const Wave::Values &atoms) {
    const int rowBytes = wave.columnsOf(type) * elementBytes, pitch = stagedStorePitch(rowBytes);
    const Int waveRow = wave.firstRowOf(type), waveColumn = wave.firstColumnOf(type);
    const Int strip = (waveColumn + column) / wave.columnsOf(type);
    const Int place = (strip * wave.kernel.config.tileM + waveRow + row) * pitch;
    const Value address =
        wave.integer<PinOp>(place + wave.rowInAtom() * pitch + ownColumn() * elementBytes);
    const int count = wave.kernel.atomRegisters(), width = accessWidth(count);
    const int atomRows = wave.target.atom.rows, columnAtoms = wave.columnAtomsOf(type);
    for (int index = 0; index < std::ssize(atoms); ++index) {
      const Value rounded = round(atoms[index]);
      for (int first = 0; first < count; first += width)
        SharedWriteOp::create(wave, wave.slice(rounded, first, width), address,
                              index / columnAtoms * atomRows * pitch +
                                  (index % columnAtoms * atomRows + first) * elementBytes);
    }
    const Int start = offset + waveRow.wide() * stride.wide() + (waveColumn * elementBytes).wide();
    const Int lines = rows - waveRow, bytes = (columns - waveColumn) * elementBytes;
    WaitCountOp::create(wave, nullptr, nullptr, wave.getI32IntegerAttr(0));
    TensorCopyOp::create(wave, /*store=*/true, view.getBase(), start, stride, lines, bytes, place,
                         wave.rowsOf(type), rowBytes, pitch - rowBytes, nullptr, nullptr, nullptr,
                         nullptr);
  }

private:
  Wave &wave;
  mutable ViewOp view;
  FragType type;
  Type element;
  int elementBytes;
  Int stride;
  Int rows;
  Int columns;
  Int offset;
  int row;
  int column;
  Value resource;
};

bool isLastStore(StoreOp store) {
  for (Operation *op = store->getNextNode(); op; op = op->getNextNode())
    if (isa<StoreOp>(op))
      return false;
  return true;
}

} // namespace

Wave::Values distributeAccumulatorLoad(Wave &wave, LoadOp load) {
  const FragType type = load.getType();
  Window window(wave, load.getView().getDefiningOp<ViewOp>(), type, load.getRow(),
                load.getColumn());
  Wave::Values atoms;
  for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); ++rowAtom)
    for (int columnAtom = 0; columnAtom < wave.columnAtomsOf(type); ++columnAtom)
      atoms.push_back(window.loadAtom(rowAtom, columnAtom));
  return atoms;
}

void distributeStore(Wave &wave, StoreOp store, const Wave::Values &atoms) {
  const FragType type = store.getValue().getType();
  Window window(wave, store.getView().getDefiningOp<ViewOp>(), type, store.getRow(),
                store.getColumn());
  if (store.getMode() == StoreMode::Staged) {
    window.storeStaged(atoms);
    if (isLastStore(store))
      WaitCountOp::create(wave, nullptr, wave.getI32IntegerAttr(0), nullptr);
    return;
  }

  const int columnAtoms = wave.columnAtomsOf(type);
  for (int rowAtom = 0; rowAtom < wave.rowAtomsOf(type); ++rowAtom) {
    const Value *first = &atoms[static_cast<size_t>(rowAtom) * columnAtoms];
    Wave::Values row(first, first + columnAtoms);
    for (int index = 0; index < columnAtoms; ++index) {
      if (store.getMode() == StoreMode::Accumulate)
        row[index] = arith::AddFOp::create(wave, row[index], window.loadAtom(rowAtom, index));
      row[index] = window.round(row[index]);
    }
    int index = 0;
    for (; window.storesPairs() && index + 1 < columnAtoms; index += 2)
      window.storePair(row[index], row[index + 1], rowAtom, index);
    for (; index < columnAtoms; ++index)
      window.storeRun(row[index], rowAtom, window.ownColumn(), index,
                      store.getMode() == StoreMode::Atomic);
  }
  // Left to itself, LLVM starts on every part at once and runs out of registers.
  FenceOp::create(wave);
}

} // namespace tilegemm::tile
