#include "tilegemm/Dialect/Tile/Utils/Quantize.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <bit>

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kFractionBits = 23;
constexpr int kFractionMask = (1 << kFractionBits) - 1;
constexpr int kLargestScaleExponent = 253;

float largestOf(FloatType format) {
  return APFloat::getLargest(format.getFloatSemantics()).convertToFloat();
}

int fractionBitsOf(FloatType format) { return static_cast<int>(format.getFPMantissaWidth()) - 1; }

/// What carries amax's fraction into its exponent when the scale is to round up.
int carryOf(ScaleRounding rounding, FloatType format) {
  switch (rounding) {
  case ScaleRounding::Up:
    return kFractionMask - (std::bit_cast<int32_t>(largestOf(format)) & kFractionMask);
  case ScaleRounding::Ceil:
    return kFractionMask;
  case ScaleRounding::Even:
    return 1 << (kFractionBits - 1 - fractionBitsOf(format));
  default:
    return 0;
  }
}

/// A product with the rounded reciprocal, corrected once by its exact remainder, is the correctly
/// rounded quotient (Markstein). The signs are chosen so that -0 stays -0.
Value quotientOf(Builder &builder, Value value, Value divisor, Value reciprocal) {
  const Value rough = arith::MulFOp::create(builder, value, reciprocal);
  const Value excess =
      math::FmaOp::create(builder, rough, divisor, arith::NegFOp::create(builder, value));
  return math::FmaOp::create(builder, arith::NegFOp::create(builder, excess), reciprocal, rough);
}

} // namespace

BlockQuantizer::BlockQuantizer(Builder &builder, Value amax, FloatType format,
                               ScaleRounding rounding, bool has16Bits)
    : builder(builder), format(format), rounding(rounding),
      finite(arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, amax, constant(INFINITY))) {
  if (rounding == ScaleRounding::Nearest)
    prepareQuotient(amax, has16Bits);
  else
    preparePower(amax);
  scaleValue = arith::SelectOp::create(builder, finite, scaleValue, constant(NAN));
}

Value BlockQuantizer::constant(float value) const {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
}

void BlockQuantizer::prepareQuotient(Value amax, bool has16Bits) {
  const Value largest = constant(largestOf(format));
  const Value quotient = quotientOf(builder, amax, largest, constant(1 / largestOf(format)));
  scaleValue = arith::MaxNumFOp::create(builder, quotient, constant(0x1p-126F));
  // A reciprocal in two parts rounds every such element to the same FP8 as the quotient does, by a
  // trial of all their significands. Both parts are positive, so that -0 stays -0.
  if (has16Bits && format.getWidth() == 8) {
    reciprocal = arith::DivFOp::create(builder, constant(1 - 0x1p-21F), scaleValue,
                                       arith::FastMathFlags::afn);
    const Value negated = arith::NegFOp::create(builder, scaleValue);
    const Value lack = math::FmaOp::create(builder, negated, reciprocal, constant(1));
    rest = arith::MulFOp::create(builder, lack, reciprocal);
    return;
  }
  // Under a tiny scale, the remainder that `divide` corrects by would be lost in denormals.
  const Value isTiny =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, scaleValue, constant(0x1p-60F));
  const Value lift = constant(0x1p64F), one = constant(1);
  factor = arith::SelectOp::create(builder, isTiny, lift, one);
  divisor = arith::MulFOp::create(builder, scaleValue, factor);
  reciprocal = arith::DivFOp::create(builder, one, divisor);
}

void BlockQuantizer::preparePower(Value amax) {
  const int largestExponent = std::ilogb(largestOf(format));
  const Int bits = builder.integer<arith::BitcastOp>(builder.getI32Type(), amax);
  const Int exponent = (((bits + carryOf(rounding, format)) >> kFractionBits) - largestExponent)
                           .clamp(0, kLargestScaleExponent);
  auto power = [&](Int field) -> Value {
    const Value word = field << kFractionBits;
    return arith::BitcastOp::create(builder, builder.getF32Type(), word);
  };
  scaleValue = power(exponent);
  factor = power(builder.i32(kLargestScaleExponent + 1) - exponent);
  // Under the largest scale, an element of 2^emax would stand for 2^128, which is past f32.
  const Value belowOverflow =
      constant(std::ldexp(1 - std::ldexp(1.0F, -fractionBitsOf(format) - 1), largestExponent));
  const Value largest = constant(largestOf(format));
  limit = arith::SelectOp::create(builder, exponent.equals(255 - largestExponent), belowOverflow,
                                  largest);
}

Value BlockQuantizer::divide(Value element) const {
  const Value value = divideIfFinite(element);
  return arith::SelectOp::create(builder, finite, value, constant(0));
}

Value BlockQuantizer::divideIfFinite(Value element) const {
  if (rest)
    return math::FmaOp::create(builder, element, reciprocal,
                               arith::MulFOp::create(builder, element, rest));
  Value value = arith::MulFOp::create(builder, element, factor);
  if (rounding == ScaleRounding::Nearest) {
    value = quotientOf(builder, value, divisor, reciprocal);
  } else {
    value = arith::MaxNumFOp::create(builder, value, arith::NegFOp::create(builder, limit));
    value = arith::MinNumFOp::create(builder, value, limit);
  }
  return value;
}

} // namespace tilegemm::tile
