#include "NarrowFloats.h"
#include "WaveLowering.h"

#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <bit>
#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// An f32 from here to twice this has no fraction, so adding it rounds a small number to an
/// integer, which is then the sum's low bits.
constexpr float kRounder = 0x1p23F;

Real widenE8M0(Builder &builder, Int exponent) {
  // 0 is 2^-127, a subnormal, and 255 is NaN. Both set the top bit of the fraction.
  const Int fraction = (exponent - 1).isBelow(254).select(0, 1 << 22);
  return Real::fromBits(builder, exponent << 23 | fraction);
}

/// `tile.pack` takes whole bytes, so FP4 gets the value twice.
Int saturate(Builder &builder, Real value, Type format) {
  const unsigned bits = format.getIntOrFloatBitWidth();
  const Value vector = vector::BroadcastOp::create(
      builder, VectorType::get(8 / bits, builder.getF32Type()), static_cast<Value>(value));
  return builder.integer<PackOp>(vector, format).toWidth(bits);
}

/// In both FP8 formats, the code after the largest finite one is what overflow gives: E4M3's NaN
/// or E5M2's infinity. It is reached from half a step above that value, with a tie going to even.
Int roundToFp8(Builder &builder, Real value, FloatType format) {
  const APFloat largest = APFloat::getLargest(format.getFloatSemantics());
  const int precision = static_cast<int>(format.getFPMantissaWidth());
  const double tie = largestOf(format) + std::ldexp(1, ilogb(largest) - precision);
  const Real magnitude = value.abs();
  const Int overflows = largest.bitcastToAPInt()[0] ? magnitude >= tie : magnitude > tie;
  const Int code = saturate(builder, value, format);
  return code + overflows.toWidth(8);
}

} // namespace

double largestOf(Type format) {
  return APFloat::getLargest(cast<FloatType>(format).getFloatSemantics()).convertToDouble();
}

Real toF32(Builder &builder, Value value) {
  const Type type = value.getType();
  const Real real(builder, value);
  if (type.getIntOrFloatBitWidth() > 8)
    return real.to(builder.getF32Type());
  if (isa<Float8E8M0FNUType>(type))
    return widenE8M0(builder, real.bits().toWidth(32));
  const Value byte = real.bits().toWidth(8);
  return {builder, builder.slice(UnpackOp::create(builder, byte, type), 0, 1)};
}

Value fromF32(Builder &builder, Real value, Type type) {
  if (type.getIntOrFloatBitWidth() > 8)
    return value.to(type);
  const Value code = isa<Float8E8M0FNUType>(type) ? (value.bits() >> 23).toWidth(8)
                     : isa<Float4E2M1FNType>(type)
                         ? saturate(builder, value, type)
                         : roundToFp8(builder, value, cast<FloatType>(type));
  return arith::BitcastOp::create(builder, type, code);
}

Value regroupBits(Builder &builder, Value vector, VectorType type) {
  const unsigned from = cast<VectorType>(vector.getType()).getElementTypeBitWidth();
  const unsigned to = type.getElementTypeBitWidth(), piece = std::gcd(from, to);
  SmallVector<Int> pieces;
  for (const Value element : elementsOf(builder, vector)) {
    const Int bits = builder.integer<arith::BitcastOp>(builder.getIntegerType(from), element);
    for (unsigned shift = 0; shift < from; shift += piece)
      pieces.push_back((bits >> shift).toWidth(piece));
  }
  Builder::Values elements;
  for (const Int *next = pieces.begin(); next != pieces.end();) {
    Int bits = builder.constant(builder.getIntegerType(to), 0);
    for (unsigned shift = 0; shift < to; shift += piece)
      bits = bits | (next++)->toWidth(to) << shift;
    elements.push_back(
        arith::BitcastOp::create(builder, type.getElementType(), static_cast<Value>(bits)));
  }
  return vector::FromElementsOp::create(builder, type, elements);
}

/// The codes 0 to 7 stand for 0, 0.5, 1, 1.5, 2, 3, 4 and 6. So the code of a magnitude m lies on
/// the lowest of the lines 2m, m + 2, m/2 + 4 and 7, and rounding each line to even rounds m to
/// even.
Int packFp4(Builder &builder, ValueRange values) {
  Int word = builder.i32(0);
  for (const Value element : llvm::reverse(values)) {
    const Real value(builder, element), m = value.abs();
    Real code = m.fma(2, kRounder).atMost(m + (kRounder + 2));
    code = code.atMost(m.fma(0.5, kRounder + 4)).atMost(kRounder + 7);
    const Value high = word, low = value.bits(), one = builder.i32(1);
    const Int withSign = builder.integer<LLVM::FshlOp>(high, low, one);
    word = (withSign << 3) + (code.bits() - std::bit_cast<int32_t>(kRounder));
  }
  return word;
}

/// With its exponent's two bits as the lowest of an f32's, FP4 is that f32 times 2^126. This holds
/// for its subnormal too.
Real unpackFp4(Builder &builder, Int word, int index) {
  const Int code = word >> (4 * index), sign = (code & 8) << 28;
  return Real::fromBits(builder, sign | (code & 7) << 22) * 0x1p126;
}

} // namespace tilegemm::tile
