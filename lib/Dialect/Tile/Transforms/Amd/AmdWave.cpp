#include "AmdWave.h"

using namespace mlir;

namespace tilegemm::tile {

WavePlacement AmdWave::wavesAlong(Side side, int extent) const {
  const int count = kernel.wavesAlong(side);
  return {side == Side::A ? kernel.config.wavesN : 1, count, extent / count};
}

FragLayout AmdWave::layoutOf(int rows, int columns) const {
  const int atomRows = target.atom.rows;
  FragLayout layout{.rowWaves = wavesAlong(Side::A, rows),
                    .columnWaves = wavesAlong(Side::B, columns),
                    .pieceSize = kernel.atomRegisters()};
  for (int row = 1; row < atomRows; row *= 2)
    layout.laneBits.push_back({row, 0});
  for (int column = layout.pieceSize; column < atomRows; column *= 2)
    layout.laneBits.push_back({0, column});
  for (int row = 0; row < layout.rowWaves.pitch; row += atomRows)
    for (int column = 0; column < layout.columnWaves.pitch; column += atomRows)
      layout.pieces.push_back({row, column});
  return layout;
}

bool AmdWave::goesIntoInstruction(FragType factor) const {
  return placeOf(factor, target, kernel.widened) == ScalePlace::Instruction;
}

void AmdWave::gatherOrZeros(Value base, Int start, Int laneOffset, Int advance, Int valid,
                            Int address, int size) {
  const Value zeros = ZerosOp::create(*this);
  const Value source = arith::SelectOp::create(*this, valid, base, zeros);
  // A product, not a second select, so that a step costs each lane one multiply-add.
  const Int offset =
      valid.select(start + laneOffset.wide(), 0) + advance.wide() * valid.toWidth(32).wide();
  const Value none = i32(0), always = constant(getI1Type(), 1);
  GatherLdsOp::create(*this, source, offset, none, always, address, size);
}

void AmdWave::copyByLanes(const LaneCopy &copy, function_ref<std::pair<Int, Value>(int)> unitOf) {
  // The LDS address of a buffer load is in the register M0, and setting that takes two
  // instructions. So runs share one address, and differ in the instruction's 12-bit immediate
  // offset. The hardware adds that to the global address too. Each lane's offset makes up for it,
  // and the buffer starts `early` so that no offset has to be negative.
  constexpr int kImmediateRange = 4096;
  const int runBytes = target.waveSize * std::max(copy.unitBytes, 4);
  const int early = std::min((copy.count - 1) * runBytes, kImmediateRange - runBytes);
  const Int bound = copy.live.select((copy.bound > 0).select(copy.bound + early, 0), 0);
  const Value buffer = BufferOp::create(*this, copy.base, copy.offset - early, bound);
  const Int address = copy.address + id * (copy.count * runBytes);
  for (int run = 0; run < copy.count; ++run) {
    const int immediate = run * runBytes % kImmediateRange;
    const auto [wanted, inside] = unitOf(run);
    // Pinned, it takes one register and LLVM leaves the immediate alone.
    Int offset = integer<PinOp>(wanted + (early - immediate));
    if (inside)
      offset = (*this)(inside).select(offset, kMaskedOffset);
    BufferLoadLdsOp::create(*this, buffer, offset, copy.advance,
                            address + (run * runBytes - immediate), copy.unitBytes, immediate);
  }
}

Int AmdWave::slotOf(RingType ring, Value step, int ahead) {
  return ((*this)(step) + ahead % ring.getDepth()) % ring.getDepth();
}

Int AmdWave::slotOffset(RingType ring, Value step, int ahead) {
  return slotOf(ring, step, ahead) * slotBytes(ring.getStagedTile(), target, kernel.config.waves());
}

} // namespace tilegemm::tile
