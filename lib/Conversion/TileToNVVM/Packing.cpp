// Conversions to and from FP8 and FP4. The chip has instructions for FP8 only, two at a time.
#include "Lowering.h"

#include "../TileToLLVM/NarrowFloats.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

std::string pairName(Type format) { return isa<Float8E5M2Type>(format) ? "e5m2x2" : "e4m3x2"; }

/// The instruction saturates, and puts its first operand in the upper byte.
Int packFp8(Builder &builder, ArrayRef<Value> values, Type format) {
  const std::string name = concat("llvm.nvvm.ff.to.", pairName(format), ".rn");
  Int word = builder.i32(0);
  for (size_t first = 0; first < values.size(); first += 2) {
    const Value upper = values[std::min(first + 1, values.size() - 1)];
    const Value pair = callIntrinsic(builder, name, builder.getI16Type(), {upper, values[first]});
    word = word | builder(pair).toWidth(32) << static_cast<int>(8 * first);
  }
  return word;
}

/// Both formats fit f16, which is all that the instruction gives.
Real unpackFp8(Builder &builder, Int word, int index, Type format) {
  const Value bytes = (word >> (index / 2 * 16)).toWidth(16);
  const Value pair = callIntrinsic(builder, concat("llvm.nvvm.", pairName(format), ".to.f16x2.rn"),
                                   VectorType::get(2, builder.getF16Type()), bytes);
  return toF32(builder, builder.slice(pair, index % 2, 1));
}

} // namespace

Lowering::Values Lowering::lower(PackOp op) {
  const Values values = elementsOf(*this, op.getValue());
  const Int word = isa<Float4E2M1FNType>(op.getFormat()) ? packFp4(*this, values)
                                                         : packFp8(*this, values, op.getFormat());
  return {word.toWidth(op.getType().getWidth())};
}

Lowering::Values Lowering::lower(UnpackOp op) {
  const Int word = (*this)(op.getValue()).toWidth(32);
  Values values;
  for (int index = 0; index < op.getType().getNumElements(); ++index)
    values.push_back(isa<Float4E2M1FNType>(op.getFormat())
                         ? unpackFp4(*this, word, index)
                         : unpackFp8(*this, word, index, op.getFormat()));
  return {vector::FromElementsOp::create(*this, op.getType(), values)};
}

} // namespace tilegemm::tile::nvvm
