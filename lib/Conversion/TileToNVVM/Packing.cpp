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

Int pick(Builder &builder, Value low, Value high, Value choice) {
  return builder(
      callIntrinsic(builder, "llvm.nvvm.prmt", builder.getI32Type(), {low, high, choice}));
}

/// Four FP4 codes are the four digits with which `prmt` picks bytes. So it looks their magnitudes
/// up in a table of eight. For a negative code it gives eight copies of that entry's top bit.
Int lookUp(Builder &builder, uint64_t table, Int codes) {
  // ptxas would copy a constant into a new register for each lookup. It cannot tell that this is 0.
  auto mask = [&](StringRef lanes) {
    return builder(callIntrinsic(builder, concat("llvm.nvvm.read.ptx.sreg.lanemask.", lanes.str()),
                                 builder.getI32Type(), {}));
  };
  const Int low = (mask("lt") & mask("gt")) + static_cast<int32_t>(table);
  return pick(builder, low, builder.i32(table >> 32), codes);
}

/// Moves the codes from `bit` on into the lower half. The lookups keep the integer unit busy, so
/// this takes a dot product of the two halves, which runs on the multiplier.
Int codesFrom(Builder &builder, Int word, int bit) {
  if (bit == 0)
    return word;
  return builder(callIntrinsic(
      builder, "llvm.nvvm.idp2a.u.u", builder.getI32Type(),
      {word, builder.i32(0x100), builder.constant(builder.getI1Type(), 0), builder.i32(0)}));
}

Int fp4ToE4M3(Builder &builder, Int word, int bit) {
  const Int signs = lookUp(builder, 0x8080808080808080, codesFrom(builder, word, bit)) << 1;
  return lookUp(builder, 0x4C4844403C383000, codesFrom(builder, word & 0x77777777, bit)) |
         (signs & 0x80808080);
}

/// Each code becomes the byte 64 + 4 * value. That is the low byte of a float whose last bit is
/// worth a quarter, so a subtraction leaves the value. `power` is a pair, or null.
Builder::Values fp4ToPairs(Builder &builder, Int word, int bit, VectorType pair, Value power) {
  const Int bytes = lookUp(builder, 0x58504C4846444240, codesFrom(builder, word, bit)) +
                    lookUp(builder, 0x283034383A3C3E40, codesFrom(builder, word ^ 0x88888888, bit));
  const bool isBf16 = pair.getElementType().isBF16();
  Value offset = LLVM::ConstantOp::create(
      builder, pair,
      DenseElementsAttr::get(pair,
                             builder.getFloatAttr(pair.getElementType(), isBf16 ? -48 : -272)));
  if (power)
    offset = LLVM::FMulOp::create(builder, offset, power);
  Builder::Values pairs;
  for (const int choice : {0x4140, 0x4342}) {
    const Value biased = builder.reinterpret(
        pick(builder, bytes, builder.i32(isBf16 ? 0x42 : 0x5C), builder.i32(choice)), pair);
    pairs.push_back(power ? LLVM::FMAOp::create(builder, biased, power, offset).getResult()
                          : LLVM::FAddOp::create(builder, biased, offset).getResult());
  }
  return pairs;
}

Value fp8ToPair(Builder &builder, Int codes, Type format, VectorType pair, Value power) {
  Value values = callIntrinsic(builder, concat("llvm.nvvm.", pairName(format), ".to.f16x2.rn"),
                               VectorType::get(2, builder.getF16Type()), Value(codes.toWidth(16)));
  if (values.getType() != pair)
    values = LLVM::FPTruncOp::create(
        builder, pair, LLVM::FPExtOp::create(builder, pair.clone(builder.getF32Type()), values));
  if (!power)
    return values;
  const Value nanIfInfinite = LLVM::FSubOp::create(builder, power, power);
  return LLVM::FMAOp::create(builder, values, power, nanIfInfinite);
}

} // namespace

Lowering::Values Lowering::lower(PickBytesOp op) {
  return {pick(*this, op.getLow(), op.getHigh(), op.getChoice())};
}

Lowering::Values Lowering::lower(WidenOp op) {
  const int bits = static_cast<int>(op.getFrom().getIntOrFloatBitWidth());
  const auto pair = VectorType::get(2, op.getTo());
  Value power;
  // LLVM merges these shifts with the one that made the power of an exponent.
  if (op.getPower())
    power = reinterpret(((*this)(reinterpret(op.getPower(), getI32Type())) >> 16) * 0x10001, pair);
  Values words;
  for (int bit = 0; bit < op.getCount() * bits; bit += 16) {
    const Int codes = (*this)(op.getWords()[bit / 32]);
    if (byteSize(op.getTo()) == 1)
      words.push_back(fp4ToE4M3(*this, codes, bit % 32));
    else if (bits == 4)
      words.append(fp4ToPairs(*this, codes, bit % 32, pair, power));
    else
      words.push_back(fp8ToPair(*this, codes >> bit % 32, op.getFrom(), pair, power));
  }
  words.truncate(byteSize(op.getType()) / 4);
  for (Value &word : words)
    word = reinterpret(word, getI32Type());
  if (words.size() == 1)
    return words;
  return {vector::FromElementsOp::create(*this, op.getType(), words)};
}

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
