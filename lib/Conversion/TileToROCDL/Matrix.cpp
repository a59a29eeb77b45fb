// The matrix instructions. They give a lane consecutive rows of their first operand, so b goes
// first.
#include "Lowering.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

int formatCode(Type format) {
  if (isa<Float4E2M1FNType>(format))
    return 4;
  return isa<Float8E5M2Type>(format) ? 1 : 0;
}

int scaleCode(ScaledMmaOp op) {
  const std::optional<BlockFormat> format = op.getBlockFormat();
  return format && format->scale == ElementType::E4M3 ? 2 : 0;
}

} // namespace

Lowering::Values Lowering::lower(ScaledMmaOp op) {
  const bool isWide = op.getAFormat().getIntOrFloatBitWidth() == 16;
  if (isMfma())
    return {isWide ? lowerWide(op) : lowerMfma(op)};
  const Value result = isWide ? lowerWide(op) : lowerWmma(op);
  padWmma(op);
  return {result};
}

Value Lowering::lowerWide(ScaledMmaOp op) {
  const Type type = VectorType::get(byteSize(op.getA().getType()) / 2, op.getAFormat());
  const Value a = reinterpret(op.getA(), type), b = reinterpret(op.getB(), type);
  const Value no = constant(getI1Type(), 0), none = i32(0);
  const std::string name = concat("llvm.amdgcn.", isMfma() ? "mfma" : "wmma", ".f32.16x16x32.",
                                  op.getAFormat().isBF16() ? "bf16" : "f16");
  if (isMfma())
    return callIntrinsic(*this, name, op.getType(), {b, a, op.getAcc(), none, none, none});
  return callIntrinsic(*this, name, op.getType(),
                       {no, b, no, a, constant(getI16Type(), 0), op.getAcc(), no, no});
}

Value Lowering::lowerInBlocksOf16(ScaledMmaOp op, const Values &scales) {
  const int format = formatCode(op.getAFormat()), scale = scaleCode(op);
  auto pair = [&](int first) {
    const Value both = vector::FromElementsOp::create(*this, VectorType::get(2, getI32Type()),
                                                      ArrayRef(scales).slice(first, 2));
    return reinterpret(both, getI64Type());
  };
  const Value ofA = pair(0), ofB = pair(2);
  if (op.getType().getNumElements() > kernel.atomRegisters())
    return ROCDL::wmma_scale16_f32_32x16x128_f4::create(*this, op.getType(), op.getB(), op.getA(),
                                                        0, op.getAcc(), 0, scale, ofB,
                                                        op.getAByte(), scale, ofA, false, false);
  return ROCDL::wmma_scale16_f32_16x16x128_f8f6f4::create(
      *this, op.getType(), format, op.getB(), format, op.getA(), 0, op.getAcc(), op.getBByte(),
      scale, ofB, op.getAByte(), scale, ofA, false, false);
}

Value Lowering::lowerMfma(ScaledMmaOp op) {
  // Two constant zeros select the unscaled instruction, so real scales must never look like them.
  auto scale = [&](size_t index) -> Value {
    if (op.getScales().empty())
      return i32(0);
    const Value word = op.getScales()[index];
    return matchPattern(word, m_Zero()) ? tie(word, "v", false) : word;
  };
  const Values operands{op.getB(),
                        op.getA(),
                        op.getAcc(),
                        i32(formatCode(op.getBFormat())),
                        i32(formatCode(op.getAFormat())),
                        i32(op.getBByte()),
                        scale(1),
                        i32(op.getAByte()),
                        scale(0)};
  return ROCDL::mfma_scale_f32_16x16x128_f8f6f4::create(*this, op.getType(), operands);
}

Value Lowering::lowerWmma(ScaledMmaOp op) {
  const int first = formatCode(op.getBFormat()), second = formatCode(op.getAFormat());
  const Values scales = wmmaScales(op);
  if (scales.size() == 4)
    return lowerInBlocksOf16(op, scales);
  if (scales.empty()) {
    auto emit = [&]<typename Op>() -> Value {
      return Op::create(*this, op.getType(), op.getB(), op.getA(), 0, op.getAcc(), false, false);
    };
    if (first == 0)
      return second == 0 ? emit.operator()<ROCDL::wmma_f32_16x16x128_fp8_fp8>()
                         : emit.operator()<ROCDL::wmma_f32_16x16x128_fp8_bf8>();
    return second == 0 ? emit.operator()<ROCDL::wmma_f32_16x16x128_bf8_fp8>()
                       : emit.operator()<ROCDL::wmma_f32_16x16x128_bf8_bf8>();
  }
  const Value firstScale = scales[1], secondScale = scales[0];
  const int scale = scaleCode(op);
  if (op.getType().getNumElements() > kernel.atomRegisters())
    return ROCDL::wmma_scale_f32_32x16x128_f4::create(
        *this, op.getType(), op.getB(), op.getA(), 0, op.getAcc(), 0, scale, firstScale,
        op.getAByte(), scale, secondScale, false, false);
  return ROCDL::wmma_scale_f32_16x16x128_f8f6f4::create(
      *this, op.getType(), first, op.getB(), second, op.getA(), 0, op.getAcc(), op.getBByte(),
      scale, firstScale, op.getAByte(), scale, secondScale, false, false);
}

} // namespace tilegemm::tile::rocdl
