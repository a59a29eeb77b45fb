#include "Window.h"

#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// Moves the ops that compute `value` up to just before `place`, if they have no effects.
bool hoist(Value value, Operation *place, DominanceInfo &dominance) {
  if (dominance.properlyDominates(value, place))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() != 0 || !isMemoryEffectFree(op) ||
      !llvm::all_of(op->getOperands(),
                    [&](Value operand) { return hoist(operand, place, dominance); }))
    return false;
  op->moveBefore(place);
  return true;
}

} // namespace

Window::Window(Wave &wave, Value source, int first, int count)
    : wave(wave), view(matrixOf(source)), origin(wave(view.getRow())), rows(wave(view.getRows())),
      gather(source.getDefiningOp<GatherRowsOp>()), first(first) {
  if (gather) {
    order = RowOrder::Gathered;
    rows = (wave(gather.getCount()) - first).clamp(0, count);
    return;
  }
  int skipped = first, shift = 0;
  if (auto pair = source.getDefiningOp<PairRowsOp>()) {
    skipped = first / (2 * pair.getRun()) * pair.getRun() + first % pair.getRun();
    shift = first / pair.getRun() % 2 * pair.getDistance();
    if (count > pair.getRun()) {
      order = RowOrder::Paired;
      distance = pair.getDistance();
      run = pair.getRun();
      count /= 2;
    }
  }
  origin = origin + (skipped + shift);
  rows = (rows - skipped).clamp(0, count);
}

Window::Row Window::row(Int inTile) {
  if (order == RowOrder::Gathered)
    return gatheredRow(inTile);
  if (order == RowOrder::Plain)
    return {inTile, inTile < rows};
  const Int pair = inTile / (2 * run) * run + inTile % run;
  return {pair + inTile / run % 2 * distance, pair < rows};
}

Window::Row Window::gatheredRow(Int inTile) {
  const Int isWanted = inTile < rows;
  const Int position = isWanted.select(wave(gather.getFirst()) + first + inTile, 0);
  const Int index = wave.integer<IndexLoadOp>(gather.getIndexType(), gather.getIndex(), position,
                                              gather.getIndexTypeAttr());
  // No pass moves a load out of the K loop. At the gather, all of a tile's loads share one trip.
  DominanceInfo dominance;
  hoist(index, gather, dominance);
  const unsigned bits = gather.getIndexType().getIntOrFloatBitWidth();
  const Int exists = isWanted & index.isBelow(wave(view.getRows()).toWidth(bits));
  return {exists.select(index.toWidth(32), 0), exists};
}

Int ScaleWindow::tileOffset(Int block) {
  return wave(view.getOffset()) + rowOffset(entry(origin), 64) + blockOffset(block.wide());
}

std::pair<Int, Int> ScaleWindow::stepPlace(Int firstBlock, Int done) {
  if (view.getType().getStorage() == Storage::Strided)
    return {tileOffset(firstBlock + done), wave.i32(0)};
  return {tileOffset(firstBlock), blockOffset(done)};
}

Int ScaleWindow::laneOffset(Int index) {
  const bool oneEach = view.getType().getRowBlock() == 1;
  return rowOffset(oneEach ? index : entry(origin + index) - entry(origin), 32);
}

Int ScaleWindow::blockOffset(Int block) {
  const unsigned bits = static_cast<Value>(block).getType().getIntOrFloatBitWidth();
  return scaleBlockOffset(view.getType().getStorage(), block,
                          [&] { return wave(view.getStrides().back()).toWidth(bits); });
}

Value ScaleWindow::load(Int start, Int index, Int valid) {
  const Value buffer = BufferOp::create(wave, view.getBase(), start, wave.i32(kWidestBound));
  const Int offset = valid.select(laneOffset(index), kMaskedOffset);
  return BufferLoadOp::create(wave, storedType(view.getType().getElementType()), buffer, offset);
}

Int ScaleWindow::entry(Int matrixRow) {
  const int block = view.getType().getRowBlock();
  return block == kWholeAxis ? wave.i32(0) : matrixRow / block;
}

Int ScaleWindow::rowOffset(Int narrowEntry, unsigned bits) {
  const Int index = narrowEntry.toWidth(bits);
  const Int stride = wave(view.getStrides().front()).toWidth(bits);
  return scaleRowOffset(view.getType().getStorage(), index, stride);
}

} // namespace tilegemm::tile
