// Exponentials, logarithms, and what is made of them.
#include "Functions.h"
#include "WaveLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace tilegemm::tile {
namespace {

using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;

constexpr double kSmallestNormal = 0x1p-126;
/// From here on, x^2 + 1 and x^2 - 1 round to x^2.
constexpr double kLarge = 0x1p13;

} // namespace

Real Functions::estimate(StringRef Estimates::*which, Real x) {
  return {builder,
          callIntrinsic(builder, estimates.*which, builder.getF32Type(), static_cast<Value>(x))};
}

/// The nearest integer, kept to where 2 to its power has just become 0 or infinity. Never NaN.
Real Functions::nearestExponent(Real x) {
  return x.atLeast(-152).atMost(130).apply<math::RoundEvenOp>();
}

/// 2^(fraction + exponent). 2^exponent itself may be no normal f32, so it is applied in two halves.
Real Functions::scaledExp2(Real fraction, Real exponent) {
  const Int twiceBiased =
      builder.integer<arith::FPToSIOp>(builder.getI32Type(), static_cast<Value>(exponent)) + 254;
  const Int half = twiceBiased >> 1;
  const Real first = Real::fromBits(builder, half << 23);
  const Real second = Real::fromBits(builder, (twiceBiased - half) << 23);
  return estimate(&Estimates::exp2, fraction) * first * second;
}

Real Functions::exp2(Real x) {
  if (isFast)
    return estimate(&Estimates::exp2, x);
  const Real exponent = nearestExponent(x);
  return scaledExp2(x - exponent, exponent);
}

/// e^x * 2^shift. An absolute error in x * log2(e) is a relative one in the result, so that product
/// is not rounded until its integer part is gone.
Real Functions::scaledExp(Real x, int shift) {
  constexpr double kHigh = static_cast<float>(log2e), kLow = log2e - kHigh;
  const Real exponent = nearestExponent(x * kHigh);
  return scaledExp2(x.fma(kLow, x.fma(kHigh, -exponent)), shift == 0 ? exponent : exponent + shift);
}

Real Functions::exp(Real x) { return isFast ? exp2(x * log2e) : scaledExp(x, 0); }

template <typename Op>
Real Functions::byUpstream(Real x) {
  const Real result = x.apply<Op>();
  static_cast<Value>(result).getDefiningOp()->setAttr(kForUpstreamAttr, builder.getUnitAttr());
  return result;
}

/// `ofTwo` is the logarithm of 2. NVIDIA's estimate has only an absolute bound near 1, and
/// upstream's polynomial takes any subnormal for the smallest normal.
template <typename Op>
Real Functions::logarithm(Real x, double ofTwo) {
  if (isFast)
    return estimate(&Estimates::log2, x) * ofTwo;
  const Int isTiny = x < kSmallestNormal;
  const Real scaled = byUpstream<Op>(x.unless(isTiny, x * 0x1p32));
  return scaled.unless(isTiny, scaled - 32 * ofTwo);
}

Real Functions::log2(Real x) { return logarithm<math::Log2Op>(x, 1); }
Real Functions::log(Real x) { return logarithm<math::LogOp>(x, ln2); }

Real Functions::log10(Real x) { return isFast ? log2(x) * (ln2 * log10e) : log(x) * log10e; }

/// log2 of a finite, positive f32, as an f64 that is good to 2^-38. With x = 2^k * m and m within a
/// factor of sqrt(2) of 1, ln(m) is 2 * atanh(s) for s = (m - 1) / (m + 1), and s is below 0.18.
Real Functions::wideLog2(Real x) {
  const Type f64 = builder.getF64Type();
  const Int bits = x.to(f64).bits();
  const Value above = bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  const Int k = builder.integer<arith::ShRSIOp>(above, static_cast<Value>(builder.i64(52)));
  const Real m = Real::fromBits(builder, bits - (k << 52)), sum = m + 1;
  // One step of Newton's method doubles the digits of the estimate.
  const Real rough = estimate(&Estimates::reciprocal, sum.to(builder.getF32Type())).to(f64);
  const Real s = (m - 1) * rough.fma((-sum).fma(rough, 1), rough);
  const Real series = (s * s).polynomial({1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13});
  const Real whole(builder,
                   arith::SIToFPOp::create(builder, f64, static_cast<Value>(k.toWidth(32))));
  return (s * series).fma(2 * log2e, whole);
}

/// |x|^y, which is 1 if |x| is 1 or y is 0, whatever the other is.
Real Functions::powOfMagnitude(Real x, Real y) {
  const Real base = x.abs();
  const Int isOne = base.equals(1) | y.equals(0);
  const Real fast = estimate(&Estimates::exp2, estimate(&Estimates::log2, base) * y);
  if (isFast)
    return fast.unless(isOne, 1);
  const Type f32 = builder.getF32Type(), f64 = builder.getF64Type();
  const Real power = wideLog2(base) * y.to(f64), exponent = nearestExponent(power.to(f32));
  const Real exact = scaledExp2((power - exponent.to(f64)).to(f32), exponent);
  // The estimates are exact for a base of 0, infinity or NaN.
  return fast.unless(base.isFinite() & (base > 0), exact).unless(isOne, 1);
}

/// The special cases are those of C's `pow`.
Real Functions::pow(Real x, Real y) {
  auto isWhole = [](Real value) { return value.apply<math::TruncOp>().equals(value); };
  const Real magnitude = powOfMagnitude(x, y);
  const Int isFraction = isWhole(y) ^ 1, isOdd = (isFraction | isWhole(y * 0.5)) ^ 1;
  return magnitude.unless(isOdd, magnitude.withSignOf(x))
      .unless(isFraction & (x < 0) & x.isFinite(), kNaN);
}

Real Functions::powInteger(Real x, Int y) {
  const Value rounded =
      arith::SIToFPOp::create(builder, builder.getF32Type(), static_cast<Value>(y));
  const Real magnitude = powOfMagnitude(x, {builder, rounded});
  return magnitude.unless(y.toWidth(1), magnitude.withSignOf(x));
}

/// The estimates give all but the last few digits, and one step of Newton's method the rest.
Real Functions::cbrt(Real x) {
  const Real rough = exp2(log2(x.abs()) * (1. / 3)).withSignOf(x);
  const Real root = (x / (rough * rough) - rough).fma(1. / 3, rough);
  return x.unless(rough.isFinite() & (rough.abs() > 0), root);
}

Real Functions::erf(Real x) {
  if (!isFast)
    return byUpstream<math::ErfOp>(x).withSignOf(x); // Upstream drops the sign of -0.
  // log2(erfc(a)) / a on [0, 4], fitted for the least absolute error in erf, which is 8e-8.
  const Real a = x.abs().clamp(0, 4);
  const Real slope = a.polynomial({-1.62791371, -0.918328643, -0.14896366, 0.0294525046,
                                   -0.00230223127, -0.000461574644, 0.00010022115});
  return (-exp2(slope * a) + 1).withSignOf(x);
}

Real Functions::tanh(Real x) {
  return estimate(&Estimates::reciprocal, exp2(x * (2 * log2e)) + 1).fma(-2, 1);
}

/// For a small x, e^x - e^-x would cancel. With t = e^x - 1, it is t + t / (t + 1).
Real Functions::sinh(Real x) {
  const Real a = x.abs(), t = a.apply<math::ExpM1Op>();
  const Real small = (t + t / (t + 1)) * 0.5;
  return small.unless(t > kLarge, scaledExp(a, -1)).withSignOf(x);
}

/// e^x overflows before half of it does.
Real Functions::cosh(Real x) {
  const Real half = scaledExp(x.abs(), -1);
  return half + x.like(0.25) / half;
}

Real Functions::asinh(Real x) {
  const Real a = x.abs(), root = a.fma(a, 1).apply<math::SqrtOp>();
  const Real small = (a + a * a / (root + 1)).apply<math::Log1pOp>();
  return small.unless(a > kLarge, log(a) + ln2).withSignOf(x);
}

Real Functions::acosh(Real x) {
  const Real t = x - 1, root = t.fma(t, t + t).apply<math::SqrtOp>();
  const Real small = (t + root).apply<math::Log1pOp>();
  return small.unless(x > kLarge, log(x) + ln2).unless(x < 1, kNaN);
}

Real Functions::atanh(Real x) {
  const Real a = x.abs(), twice = a + a;
  return ((twice / (-a + 1)).apply<math::Log1pOp>() * 0.5).withSignOf(x).unless(a > 1, kNaN);
}

} // namespace tilegemm::tile
