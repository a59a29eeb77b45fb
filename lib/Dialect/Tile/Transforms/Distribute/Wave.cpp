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

FragLayout Wave::layoutOf(FragType type) const {
  if (type.getRole() == Role::Acc)
    return layoutOf(type.getRows(), type.getColumns());
  return type.getSide() == Side::A ? layoutOf(type.getRows(), kernel.config.tileN)
                                   : layoutOf(kernel.config.tileM, type.getRows());
}

/// Bits whose weights double from one to the next make one term.
Int Wave::lanePlace(const LaneBits &bits, Side side) {
  Int sum = i32(0);
  for (size_t first = 0, end = 0; first < bits.size(); first = end) {
    const int weight = bits[first].along(side);
    for (end = first + 1; end < bits.size() && bits[end].along(side) == weight << (end - first);)
      ++end;
    if (weight == 0)
      continue;
    const Int field = lane / (1 << first);
    sum = sum + (end == bits.size() ? field : field % (1 << (end - first))) * weight;
  }
  return sum;
}

Value Wave::vectorOf(ValueRange scalars) {
  const auto type = VectorType::get(std::ssize(scalars), scalars.front().getType());
  return vector::FromElementsOp::create(*this, type, scalars);
}

Value Wave::pieceOf(ValueRange elements) {
  return elements.size() == 1 ? elements.front() : vectorOf(elements);
}

Wave::Values Wave::elementsOf(Value piece) {
  auto type = dyn_cast<VectorType>(piece.getType());
  if (!type)
    return {piece};
  Values elements;
  for (int index = 0; index < type.getNumElements(); ++index)
    elements.push_back(slice(piece, index, 1));
  return elements;
}

} // namespace tilegemm::tile
