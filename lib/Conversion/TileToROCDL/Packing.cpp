// Conversions to and from FP8 and FP4. Those for FP4 also take a scale, which is 1 here.
#include "Lowering.h"

#include "../TileToLLVM/NarrowFloats.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

constexpr int kFp4InWord = 8;

Value one(Builder &builder) {
  return LLVM::ConstantOp::create(builder, builder.getF32Type(), builder.getF32FloatAttr(1));
}

} // namespace

/// Unless a bit of MODE is set, which would change f16 as well, the instruction does not saturate.
Value Lowering::packFp8(Values values, Type format) {
  for (Value &value : values)
    value = Real(*this, value).clamp(-largestOf(format), largestOf(format));
  const StringRef name =
      isa<Float8E5M2Type>(format) ? "llvm.amdgcn.cvt.pk.bf8.f32" : "llvm.amdgcn.cvt.pk.fp8.f32";
  // Each instruction fills one half of the word, and keeps the other.
  Value word = LLVM::PoisonOp::create(*this, getI32Type());
  for (size_t first = 0; first < values.size(); first += 2)
    word = callIntrinsic(*this, name, getI32Type(),
                         {values[first], values[std::min(first + 1, values.size() - 1)], word,
                          constant(getI1Type(), first != 0)});
  return word;
}

/// The instructions saturate, but the ISA guides do not say what NaN and infinity become.
Value Lowering::packFp4(Values values) {
  const double largest = largestOf(getType<Float4E2M1FNType>());
  for (Value &value : values)
    value = Real(*this, value).atLeast(-largest).atMost(largest);
  const size_t count = values.size();
  values.resize(kFp4InWord, Value(values.back()));
  if (!isMfma()) {
    const Value all =
        vector::FromElementsOp::create(*this, VectorType::get(kFp4InWord, getF32Type()), values);
    return callIntrinsic(*this, "llvm.amdgcn.cvt.scalef32.pk8.fp4.f32", getI32Type(),
                         {all, one(*this)});
  }
  Value word = LLVM::PoisonOp::create(*this, getI32Type());
  for (size_t first = 0; first < count; first += 2)
    word = callIntrinsic(*this, "llvm.amdgcn.cvt.scalef32.pk.fp4.f32", getI32Type(),
                         {word, values[first], values[first + 1], one(*this), i32(first / 2)});
  return word;
}

Lowering::Values Lowering::lower(PackOp op) {
  const Values values = elementsOf(*this, op.getValue());
  const Value word =
      isa<Float4E2M1FNType>(op.getFormat()) ? packFp4(values) : packFp8(values, op.getFormat());
  return {(*this)(word).toWidth(op.getType().getWidth())};
}

Value Lowering::unpackPair(Value word, Type format, int pair) {
  const auto type = VectorType::get(2, getF32Type());
  if (isa<Float4E2M1FNType>(format))
    return callIntrinsic(*this, "llvm.amdgcn.cvt.scalef32.pk.f32.fp4", type,
                         {word, one(*this), i32(pair)});
  const StringRef name =
      isa<Float8E5M2Type>(format) ? "llvm.amdgcn.cvt.pk.f32.bf8" : "llvm.amdgcn.cvt.pk.f32.fp8";
  return callIntrinsic(*this, name, type, {word, constant(getI1Type(), pair)});
}

Lowering::Values Lowering::lower(UnpackOp op) {
  const Value word = (*this)(op.getValue()).toWidth(32);
  const auto count = static_cast<int>(op.getType().getNumElements());
  Values values;
  if (isa<Float4E2M1FNType>(op.getFormat()) && !isMfma())
    values = elementsOf(*this, callIntrinsic(*this, "llvm.amdgcn.cvt.scale.pk8.f32.fp4",
                                             VectorType::get(kFp4InWord, getF32Type()),
                                             {word, i32(kUnitScales), i32(0)}));
  else
    for (int pair = 0; 2 * pair < count; ++pair)
      values.append(elementsOf(*this, unpackPair(word, op.getFormat(), pair)));
  values.truncate(count);
  return {vector::FromElementsOp::create(*this, op.getType(), values)};
}

/// gfx950 converts a pair, and takes the exponent of an f32. gfx1250 converts eight, and takes E8M0
/// bytes from the lower half of the wave: for FP4, byte 0 for that half and byte 1 for the other.
Lowering::Values Lowering::lower(WidenOp op) {
  const int bits = static_cast<int>(op.getFrom().getIntOrFloatBitWidth());
  const std::string types =
      concat(op.getTo().isBF16() ? "bf16." : "f16.",
             bits == 4 ? "fp4" : (isa<Float8E5M2Type>(op.getFrom()) ? "bf8" : "fp8"));
  const Values sources = op.getWords();
  if (!isMfma()) {
    Value scales = i32(kUnitScales);
    if (op.getPower())
      scales = ((*this)(reinterpret(op.getPower(), getI32Type())) >> 23) * 0x0101;
    Value all = sources.front();
    if (bits == 8)
      all = vector::FromElementsOp::create(*this, VectorType::get(2, getI32Type()),
                                           ValueRange{sources.front(), sources.back()});
    const Value wide = callIntrinsic(*this, "llvm.amdgcn.cvt.scale.pk8." + types,
                                     VectorType::get(8, op.getTo()), {all, scales, i32(0)});
    return {reinterpret(slice(wide, 0, op.getCount()), op.getType())};
  }
  const Value power = op.getPower() ? Value(op.getPower()) : one(*this);
  const int pairsInWord = 16 / bits;
  Values pairs;
  for (int pair = 0; 2 * pair < op.getCount(); ++pair) {
    const Value choice = constant(getIntegerType(bits == 4 ? 32 : 1), pair % pairsInWord);
    pairs.push_back(callIntrinsic(*this, "llvm.amdgcn.cvt.scalef32.pk." + types,
                                  VectorType::get(2, op.getTo()),
                                  {sources[pair / pairsInWord], power, choice}));
  }
  return {reinterpret(join(pairs), op.getType())};
}

} // namespace tilegemm::tile::rocdl
