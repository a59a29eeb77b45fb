#include "GroupWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

int wantedAt(Operation *op, int width) {
  for (; !isa<gpu::GPUFuncOp>(op); op = op->getParentOp())
    for (NarrowOp narrow : op->getBlock()->getOps<NarrowOp>())
      width = std::min(width, narrow.getWidth());
  return width;
}

} // namespace

GroupWave::GroupWave(Operation *op, const Kernel &kernel, bool anchored)
    : Wave(op, kernel, anchored), layout(groupLayout(kernel.config)),
      wanted(wantedAt(op, layout.width)),
      readsPairs(kernel.widened &&
                 llvm::any_of(kernel.all<PairColumnsOp>(),
                              [](PairColumnsOp pair) { return pair.getRun() == 1; })) {}

FragLayout GroupWave::layoutOf(int rows, int columns) const {
  const bool swapped = layout.tall == Side::B;
  auto place = [&](int tall, int wide) { return swapped ? Place{wide, tall} : Place{tall, wide}; };
  const int atoms = (swapped ? columns : rows) / atomPitch();
  const int width = (swapped ? rows : columns) / layout.wideWaves;
  const WavePlacement tall{1, layout.tallWaves, kRowsPerWave},
      wide{layout.tallWaves, layout.wideWaves, width};
  FragLayout result{.rowWaves = swapped ? wide : tall,
                    .columnWaves = swapped ? tall : wide,
                    .laneBits = {place(0, 2), place(0, 4), place(1, 0), place(2, 0), place(4, 0)},
                    .spreadSide = swapped ? Side::A : Side::B};
  const bool inPairs = readsPairs && columns == kernel.config.tileN;
  if (inPairs) {
    result.columnWaves.pitch *= 2;
    for (Place &bit : result.laneBits)
      bit.column *= 2;
  }
  for (int atom = 0; atom < atoms; ++atom)
    for (int block = 0; block < width / 8; ++block)
      for (const Cell cell :
           {Cell{atom, block, 0, 0}, {atom, block, 0, 1}, {atom, block, 1, 0}, {atom, block, 1, 1}})
        result.pieces.push_back(place(inPairs ? operandRowOf(cell) : tallOf(cell), wideOf(cell)));
  return result;
}

Int GroupWave::slotAddress(TypedValue<RingType> ring, Value slot) {
  return (*this)(slot)*roleSlotBytes(ring.getType().getStagedTile()) + ringAddressOf(ring);
}

bool leavesByTma(StoreOp store) {
  auto view = store.getView().getDefiningOp<ViewOp>();
  const bool adds =
      store.getMode() == StoreMode::Accumulate || store.getMode() == StoreMode::Atomic;
  return store.getMode() == StoreMode::Staged ||
         (adds && view && view.getMap() && !view.getSkip() &&
          view.getType().getElementType().isF32());
}

bool stagesStores(const Kernel &kernel) { return llvm::any_of(kernel.all<StoreOp>(), leavesByTma); }

RoleMemory memoryOf(const Kernel &kernel) {
  int rings = 0;
  for (RingOp ring : kernel.all<RingOp>())
    rings += ring.getType().getDepth() * roleSlotBytes(ring.getType().getStagedTile());
  for (StoreOp store : kernel.all<StoreOp>())
    if (leavesByTma(store))
      return roleMemory(kernel.config, kernel.target, rings, true,
                        byteSize(store.getView().getType().getElementType()));
  return roleMemory(kernel.config, kernel.target, rings, false);
}

} // namespace tilegemm::tile
