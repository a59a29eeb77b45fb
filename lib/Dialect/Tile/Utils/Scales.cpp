#include "tilegemm/Dialect/Tile/Utils/Scales.h"

#include "tilegemm/Ops/Matmul/Layout/Staging.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilegemm::tile {

Int scaleRowOffset(Storage storage, Int row, Int rowStride) {
  if (storage == Storage::N32K4)
    return row.roundDown(kPairedRows) * rowStride + row % kPairedRows * 4;
  if (storage == Storage::N32K8)
    return row.roundDown(kPairedRows) * rowStride + row % 16 * 4 + row / 16 % 2;
  return row * rowStride;
}

Int scaleBlockOffset(Storage storage, Int block, function_ref<Int()> kStride) {
  switch (storage) {
  case Storage::Words:
    return block;
  case Storage::N32K4:
    return block / 4 * 128 + block % 4;
  case Storage::N32K8:
    return block / 8 * 256 + block % 4 * 64 + block / 4 % 2 * 2;
  default:
    return block * kStride();
  }
}

Type storedType(Type element) {
  return element.getIntOrFloatBitWidth() == 8 ? IntegerType::get(element.getContext(), 8) : element;
}

Value storedToF32(Builder &builder, Value stored) {
  if (stored.getType().isF32())
    return stored;
  if (isa<FloatType>(stored.getType()))
    return arith::ExtFOp::create(builder, builder.getF32Type(), stored);
  // E8M0's 0 is 2^-127, a denormal, and its 255 is NaN. Both set the top bit of the fraction.
  const Int exponent = builder(stored).toWidth(32);
  const Int fraction = (exponent - 1).isBelow(254).select(0, 1 << 22);
  return builder.reinterpret(exponent << 23 | fraction, builder.getF32Type());
}

} // namespace tilegemm::tile
