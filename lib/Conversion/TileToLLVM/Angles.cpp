// The periodic functions, and their inverse.
#include "Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numbers>

using namespace mlir;

namespace tilegemm::tile {
namespace {

using std::numbers::pi;

/// 2/pi * 2^198, from the lowest word up.
constexpr std::array<uint32_t, 7> kTwoOverPi{0x10E4107F, 0xD8A5664F, 0x4D377036, 0x09D5F47D,
                                             0x91054A7F, 0xBE60DB93, 0x28};

} // namespace

/// x * 2/pi modulo 4, with 62 bits behind the point, for a finite x >= 1 (Payne and Hanek's
/// method). x is a 24-bit integer times a power of two. The bits of 2/pi that this power lifts to 4
/// and above add whole turns, so a window of the next 96 bits is enough, however large x is.
Int Functions::quarterTurns(Real x) {
  const Int bits = x.bits(), mantissa = ((bits & 0x7FFFFF) | 0x800000).wide();
  const Int shift = builder.i32(254) - (bits >> 23), firstWord = shift >> 5;
  auto word = [&](int index) -> Value {
    Int chosen = builder.i32(kTwoOverPi[index]);
    for (int first = 1; first < 4; ++first)
      chosen = firstWord.equals(first).select(kTwoOverPi[first + index], chosen);
    return chosen;
  };
  const std::array words{word(0), word(1), word(2), word(3)};
  auto product = [&](int index) {
    const Value amount = shift;
    return builder.integer<LLVM::FshrOp>(words[index + 1], words[index], amount).wide() * mantissa;
  };
  const Int low = product(0), middle = product(1), high = product(2);
  return (low >> 32) + middle + (high << 32);
}

std::pair<Real, Real> Functions::sinAndCos(Real x) {
  const Real a = x.abs();
  const Int turns = quarterTurns(a), isLarge = a >= 1;
  const Int quadrant = isLarge.select(((turns + (int64_t{1} << 61)) >> 62).toWidth(32), 0);
  // Read as signed, the bits behind the point are the way from the nearest quarter turn.
  const Value fraction = turns << 2;
  const Real rest(builder, arith::SIToFPOp::create(builder, builder.getF32Type(), fraction));
  const Real r = a.unless(isLarge, rest * (pi / 2 * 0x1p-64)).unless(a.equals(kInfinity), kNaN);

  // Taylor's series, which are good to 2e-9 for |r| <= 1.
  const Real z = r * r;
  const Real sin =
      (r * z).fma(z.polynomial({-1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800}), r);
  const Real cos = z.polynomial({1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800});
  auto sinAfter = [&](Int quarters) {
    const Real value = sin.unless(quarters.toWidth(1), cos);
    return value.unless((quarters >> 1).toWidth(1), -value);
  };
  const Real sinOfMagnitude = sinAfter(quadrant);
  return {sinOfMagnitude.unless(x.hasSignBit(), -sinOfMagnitude), sinAfter(quadrant + 1)};
}

Real Functions::atan2(Real y, Real x) {
  const Real up = y.abs(), along = x.abs();
  const Int isSteep = up > along;
  const Real quotient = up.unless(isSteep, along) / along.unless(isSteep, up);
  // Two zeros, or two infinities, have no quotient.
  const Real t = quotient.unless(up.equals(along), x.like(0).unless(up > 0, 1)), z = t * t;
  // (atan(t) - t) / t^3 on [0, 1], fitted for the least relative error in atan, which is 3e-8.
  const Real tail = z.polynomial({-0.333331525, 0.199937731, -0.142110527, 0.106659926,
                                  -0.0755218491, 0.0432114825, -0.0163676739, 0.00292062364});
  const Real octant = (t * z).fma(tail, t), quadrant = octant.unless(isSteep, -octant + pi / 2);
  return quadrant.unless(x.hasSignBit(), -quadrant + pi).withSignOf(y);
}

/// Long division in base 2. Each subtraction is of numbers within a factor of two, and so is exact.
Real Functions::remainder(Real x, Real y) {
  const Real divisor = y.abs(), dividend = x.abs();
  const Int isDefined = dividend.isFinite() & (divisor > 0);
  auto real = [&](Value value) { return Real(builder, value); };
  const Builder::Values largest = builder.loopWhile(
      static_cast<Value>(divisor),
      [&](ValueRange step) { return isDefined & (dividend >= real(step[0]) * 2); },
      [&](ValueRange step) { return Builder::Values{real(step[0]) * 2}; });
  const Builder::Values last = builder.loopWhile(
      Builder::Values{dividend, largest.front()},
      [&](ValueRange state) { return isDefined & (real(state[0]) >= divisor); },
      [&](ValueRange state) {
        const Real rest = real(state[0]), step = real(state[1]);
        return Builder::Values{rest.unless(rest >= step, rest - step), step * 0.5};
      });
  return x.like(kNaN).unless(isDefined, real(last.front()).withSignOf(x));
}

} // namespace tilegemm::tile
