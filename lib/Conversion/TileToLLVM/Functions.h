// The functions of `math`, from arithmetic and the five estimates that every chip has.
//
// Upstream's expansions serve where they are accurate; ScalarPatterns.cpp lists those. The ones
// here replace the rest, which lose subnormals, large arguments or the digits of a small result.
#pragma once

#include "Real.h"

namespace tilegemm::tile {

/// LLVM's names for the chip's f32 instructions. Each is good to about 2^-22, and takes subnormal
/// operands and results for zeros.
struct Estimates {
  llvm::StringRef exp2, log2, reciprocal, rsqrt, sqrt;
};

/// On a `math` op whose special operands are dealt with, so that upstream's polynomial can take it.
constexpr llvm::StringLiteral kForUpstreamAttr = "for_upstream";

/// All take and give f32, except where a comment says otherwise.
class Functions {
public:
  /// With `isFast`, which is the flag `afn`, speed counts for more than the last digits.
  Functions(Builder &builder, const Estimates &estimates, bool isFast)
      : builder(builder), estimates(estimates), isFast(isFast) {}

  /// One of the `Estimates`.
  Real estimate(llvm::StringRef Estimates::*which, Real x);

  // Exponentials.cpp
  Real exp2(Real x);
  Real exp(Real x);
  Real log2(Real x);
  Real log(Real x);
  Real log10(Real x);
  Real pow(Real x, Real y);
  /// `y` is an integer of any width.
  Real powInteger(Real x, Int y);
  Real cbrt(Real x);
  Real erf(Real x);
  /// Only if `isFast`.
  Real tanh(Real x);
  Real sinh(Real x);
  Real cosh(Real x);
  Real asinh(Real x);
  Real acosh(Real x);
  Real atanh(Real x);

  // Angles.cpp
  std::pair<Real, Real> sinAndCos(Real x);
  Real atan2(Real y, Real x);
  /// `arith.remf`, exactly. It also takes f64.
  Real remainder(Real x, Real y);

private:
  Real nearestExponent(Real x);
  Real scaledExp2(Real fraction, Real exponent);
  Real scaledExp(Real x, int shift);
  template <typename Op>
  Real byUpstream(Real x);
  template <typename Op>
  Real logarithm(Real x, double ofTwo);
  Real wideLog2(Real x);
  Real powOfMagnitude(Real x, Real y);
  Int quarterTurns(Real x);

  Builder &builder;
  const Estimates &estimates;
  bool isFast;
};

} // namespace tilegemm::tile
