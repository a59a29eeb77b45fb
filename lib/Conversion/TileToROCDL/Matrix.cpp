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

} // namespace

Lowering::Values Lowering::lower(ScaledMmaOp op) {
  if (isMfma())
    return {lowerMfma(op)};
  const Value result = lowerWmma(op);
  padWmma(op);
  return {result};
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
  if (op.getType().getNumElements() > kernel.atomRegisters())
    return ROCDL::wmma_scale_f32_32x16x128_f4::create(*this, op.getType(), op.getB(), op.getA(), 0,
                                                      op.getAcc(), 0, 0, firstScale, op.getAByte(),
                                                      0, secondScale, false, false);
  return ROCDL::wmma_scale_f32_16x16x128_f8f6f4::create(
      *this, op.getType(), first, op.getB(), second, op.getA(), 0, op.getAcc(), op.getBByte(), 0,
      firstScale, op.getAByte(), 0, secondScale, false, false);
}

} // namespace tilegemm::tile::rocdl
