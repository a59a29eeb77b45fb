// Results that leave through shared memory and the TDM.
#include "../Distribute/Results.h"
#include "AmdWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

bool isLastStore(StoreOp store) {
  for (Operation *op = store->getNextNode(); op; op = op->getNextNode())
    if (isa<StoreOp>(op))
      return false;
  return true;
}

} // namespace

/// Each wave has a place of its own for each part, so no barrier is needed.
void storeStaged(AmdWave &wave, StoreOp store, const Wave::Values &atoms) {
  const FragType type = store.getValue().getType();
  ResultWindow window(wave, store.getView(), type, {store.getRow(), store.getColumn()});
  const FragLayout &layout = window.layout;
  const int elementBytes = window.elementBits / 8;
  const int rowBytes = wave.columnsOf(type) * elementBytes, pitch = stagedStorePitch(rowBytes);
  const Int waveRow = wave.firstRowOf(type), waveColumn = wave.firstColumnOf(type);
  const Int strip = (waveColumn + store.getColumn()) / wave.columnsOf(type);
  const Int place = (strip * wave.kernel.config.tileM + waveRow + store.getRow()) * pitch;
  const Value address = wave.integer<PinOp>(
      place + wave.rowInAtom() * pitch + wave.lanePlace(layout.laneBits, Side::B) * elementBytes);
  const int width = window.accessWidth(layout.pieceSize);
  for (auto [atom, corner] : llvm::zip_equal(atoms, layout.pieces)) {
    const Value rounded = window.round(atom);
    for (int first = 0; first < layout.pieceSize; first += width)
      SharedWriteOp::create(wave, wave.slice(rounded, first, width), address,
                            corner.row * pitch + (corner.column + first) * elementBytes);
  }
  const Int start =
      window.start() + waveRow.wide() * window.stride.wide() + (waveColumn * elementBytes).wide();
  const Int lines = window.rows - waveRow, bytes = (window.columns - waveColumn) * elementBytes;
  WaitCountOp::create(wave, nullptr, nullptr, wave.getI32IntegerAttr(0));
  TensorCopyOp::create(wave, /*store=*/true, window.view.getBase(), start, window.stride, lines,
                       bytes, place, wave.rowsOf(type), rowBytes, pitch - rowBytes,
                       /*multicast=*/nullptr,
                       /*otherTiles=*/nullptr, /*choice=*/nullptr, /*enabled=*/nullptr);
  if (isLastStore(store))
    WaitCountOp::create(wave, nullptr, wave.getI32IntegerAttr(0), nullptr);
}

} // namespace tilegemm::tile
