#include "Wave.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {

Wave::Wave(Operation *op, const Kernel &kernel, bool anchored)
    : Builder(op), kernel(kernel), target(kernel.target),
      lane(anchored ? integer<AnchorOp>(integer<LaneIdOp>()) & (target.waveSize - 1)
                    : integer<LaneIdOp>()),
      id(integer<WaveIdOp>()) {}

Int Wave::indexAlong(Side side) const {
  const KernelConfig &config = kernel.config;
  return side == Side::A ? id / config.wavesN % config.wavesM : id % config.wavesN;
}

bool Wave::goesIntoInstruction(FragType factor) const {
  return placeScale(toElementType(factor.getElementType()).value_or(ElementType::F32),
                    factor.getColumnBlock(), target) == ScalePlace::Instruction;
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

Int Wave::slotOffset(RingType ring, Value step, int ahead) {
  const int depth = ring.getDepth();
  return ((*this)(step) + ahead % depth) % depth *
         slotBytes(ring.getStagedTile(), target, kernel.config.waves());
}

} // namespace tilegemm::tile
