#include "Wave.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {

Wave::Wave(Operation *op, const Kernel &kernel, bool anchored)
    : Builder(op), kernel(kernel), target(kernel.target),
      lane(anchored ? (integer<LaneIdOp>() + integer<AnchorOp>(i32(0))) & (target.waveSize - 1)
                    : integer<LaneIdOp>()),
      id(integer<WaveIdOp>()) {}

Int Wave::indexAlong(Side side) const {
  const KernelConfig &config = kernel.config;
  return side == Side::A ? id / config.wavesN % config.wavesM : id % config.wavesN;
}

bool Wave::goesIntoInstruction(FragType factor) const {
  return placeOf(factor, target) == ScalePlace::Instruction;
}

Type Wave::storedType(Type element) {
  return isa<Float8E8M0FNUType>(element) ? getI8Type() : element;
}

Value Wave::toF32(Value stored) {
  if (stored.getType().isF32())
    return stored;
  if (isa<FloatType>(stored.getType()))
    return arith::ExtFOp::create(*this, getF32Type(), stored);
  // E8M0's 0 is 2^-127, a denormal, and its 255 is NaN. Both set the top bit of the fraction.
  const Int exponent = (*this)(stored).toWidth(32);
  const Int fraction = (exponent - 1).isBelow(254).select(0, 1 << 22);
  return reinterpret(exponent << 23 | fraction, getF32Type());
}

Value Wave::vectorOf(ValueRange scalars) {
  const auto type = VectorType::get(std::ssize(scalars), scalars.front().getType());
  return vector::FromElementsOp::create(*this, type, scalars);
}

void Wave::copyByLanes(const LaneCopy &copy, function_ref<std::pair<Int, Value>(int)> unitOf) {
  // Setting the shared address costs two instructions, so runs share one through the immediate.
  // That adds to the lane offsets too, which a buffer that starts early lets them take back.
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

Int Wave::slotOf(RingType ring, Value step, int ahead) {
  return ((*this)(step) + ahead % ring.getDepth()) % ring.getDepth();
}

Int Wave::slotOffset(RingType ring, Value step, int ahead) {
  return slotOf(ring, step, ahead) * slotBytes(ring.getStagedTile(), target, kernel.config.waves());
}

} // namespace tilegemm::tile
