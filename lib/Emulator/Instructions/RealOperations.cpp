// Arithmetic that is the same for f16, bf16, f32 and f64. A row's names lack the type's suffix.
//
// Everything rounds to nearest even. Transcendentals use the host's library, which may differ from
// the hardware in the last place.
#include "Instructions/LaneOperation.h"

#include <numbers>

namespace tilegemm::emu {
namespace {

constexpr LaneTrait kTranscendental = LaneTrait::Transcendental;

template <typename Real>
using Host = std::conditional_t<std::is_same_v<Real, float>, float, double>;

template <typename Real>
bool isSignalling(Real value) {
  using Bits = std::conditional_t<std::is_same_v<Real, float>, u32, u64>;
  constexpr unsigned kQuietBit = std::numeric_limits<Host<Real>>::digits - 2;
  return std::isnan(value) && !bitField(std::bit_cast<Bits>(value), kQuietBit, 1);
}

/// IEEE 754's minimumNumber and maximumNumber, which give a quiet NaN only for two NaNs.
template <typename Real>
Real smaller(Real a, Real b) {
  return std::isnan(a) && std::isnan(b) ? Real(a + b) : minNumber(a, b);
}
template <typename Real>
Real larger(Real a, Real b) {
  return std::isnan(a) && std::isnan(b) ? Real(a + b) : maxNumber(a, b);
}

/// Its older minNum and maxNum, which CDNA4 follows: one signalling NaN is enough.
template <typename Real>
Real minNum(Real a, Real b) {
  return isSignalling(a) || isSignalling(b) ? Real(a + b) : minNumber(a, b);
}
template <typename Real>
Real maxNum(Real a, Real b) {
  return isSignalling(a) || isSignalling(b) ? Real(a + b) : maxNumber(a, b);
}

/// Its minimum and maximum: any NaN is enough.
template <typename Real>
Real minimum(Real a, Real b) {
  return std::isunordered(a, b) ? Real(a + b) : minNumber(a, b);
}
template <typename Real>
Real maximum(Real a, Real b) {
  return std::isunordered(a, b) ? Real(a + b) : maxNumber(a, b);
}

template <typename Real>
Real median(Real a, Real b, Real c, Real (*min)(Real, Real)) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c))
    return min(min(a, b), c);
  return maxNumber(minNumber(a, b), minNumber(maxNumber(a, b), c));
}

template <typename Real>
Real fused(Real a, Real b, Real c) {
  if constexpr (std::is_floating_point_v<Real>)
    return std::fma(a, b, c);
  // The sum is rounded again, to 16 bits. Making an inexact sum odd keeps it off that tie.
  double product = a * b, sum = product + c, part = sum - product;
  double lost = (product - (sum - part)) + (c - part);
  bool moves = std::isfinite(sum) && lost != 0 && std::bit_cast<u64>(sum) % 2 == 0;
  return moves ? std::nextafter(sum, lost * std::numeric_limits<double>::infinity()) : sum;
}

/// The f32 transcendentals flush denormals whatever the mode, so compilers scale around them.
template <typename Real>
Real flush(Real value) {
  bool flushes = std::is_same_v<Real, float> && std::fabs(value) < 0x1p-126;
  return flushes ? Real(value * 0) : value;
}

/// The argument is in turns, and is reduced exactly.
double sine(double turns) {
  double angle = std::remainder(turns, 1);
  if (std::fabs(angle) > 0.25)
    angle = std::copysign(0.5, angle) - angle;
  return turns == 0 ? turns : std::sin(2 * std::numbers::pi * angle) + 0.0;
}
double cosine(double turns) { return sine(0.25 - std::fabs(std::remainder(turns, 1))); }

template <typename Real>
Real fraction(Real value) {
  constexpr Host<Real> kBelowOne = std::is_floating_point_v<Real>
                                       ? 1 - std::numeric_limits<Host<Real>>::epsilon() / 2
                                       : 1 - 0x1p-11;
  return std::min<Host<Real>>(value - std::floor(value), kBelowOne);
}

template <typename Real>
int exponentOf(Real value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return std::isfinite(value) ? exponent : 0;
}

/// The bit of v_cmp_class's mask for a value.
template <typename Real>
unsigned classOf(Real value) {
  if (std::isnan(value))
    return !isSignalling(value);
  bool isNormal = std::is_same_v<Real, F16> ? std::fabs(value) >= 0x1p-14 : std::isnormal(value);
  unsigned rank = std::isinf(value) ? 3 : isNormal ? 2 : value != 0;
  return std::signbit(value) ? 5 - rank : 6 + rank;
}

template <typename R, typename Exponent = std::conditional_t<std::is_floating_point_v<R>, i32, i16>>
constexpr LaneOperation kOperations[] = {
    op("v_add", [](R a, R b) -> R { return a + b; }),
    op("v_sub", [](R a, R b) -> R { return a - b; }),
    op("v_subrev", [](R a, R b) -> R { return b - a; }),
    op("v_mul", [](R a, R b) -> R { return a * b; }),
    op("v_fma v_fmaak v_fmamk", [](R a, R b, R c) { return fused(a, b, c); }),
    op(
        "v_fmac", [](R a, R b, R c) { return fused(a, b, c); }, LaneTrait::Accumulates),

    op("v_min", [](R a, R b) { return minNum(a, b); }),
    op("v_max", [](R a, R b) { return maxNum(a, b); }),
    op("v_min3", [](R a, R b, R c) { return minNum(minNum(a, b), c); }),
    op("v_max3", [](R a, R b, R c) { return maxNum(maxNum(a, b), c); }),
    op("v_med3", [](R a, R b, R c) { return median(a, b, c, minNum<R>); }),
    op("v_min_num", [](R a, R b) { return smaller(a, b); }),
    op("v_max_num", [](R a, R b) { return larger(a, b); }),
    op("v_min3_num", [](R a, R b, R c) { return smaller(smaller(a, b), c); }),
    op("v_max3_num", [](R a, R b, R c) { return larger(larger(a, b), c); }),
    op("v_minmax_num", [](R a, R b, R c) { return larger(smaller(a, b), c); }),
    op("v_maxmin_num", [](R a, R b, R c) { return smaller(larger(a, b), c); }),
    op("v_med3_num", [](R a, R b, R c) { return median(a, b, c, smaller<R>); }),
    op("v_minimum", [](R a, R b) { return minimum(a, b); }),
    op("v_maximum", [](R a, R b) { return maximum(a, b); }),
    op("v_minimum3", [](R a, R b, R c) { return minimum(minimum(a, b), c); }),
    op("v_maximum3", [](R a, R b, R c) { return maximum(maximum(a, b), c); }),
    op("v_minimummaximum", [](R a, R b, R c) { return maximum(minimum(a, b), c); }),
    op("v_maximumminimum", [](R a, R b, R c) { return minimum(maximum(a, b), c); }),

    op("v_floor", [](R a) -> R { return std::floor(a); }),
    op("v_ceil", [](R a) -> R { return std::ceil(a); }),
    op("v_trunc", [](R a) -> R { return std::trunc(a); }),
    op("v_rndne", [](R a) -> R { return std::nearbyint(a); }),
    op("v_fract", [](R a) { return fraction(a); }),
    op("v_ldexp", [](R a, Exponent b) -> R { return std::ldexp(a, b); }),
    op("v_frexp_exp_i32 v_frexp_exp_i16", [](R a) -> Exponent { return exponentOf(a); }),
    op("v_frexp_mant", [](R a) -> R { return std::ldexp(a, -exponentOf(a)); }),

    op(
        "v_rcp v_rcp_iflag", [](R a) { return flush<R>(1 / flush(a)); }, kTranscendental),
    op(
        "v_sqrt", [](R a) -> R { return std::sqrt(flush(a)); }, kTranscendental),
    op(
        "v_rsq", [](R a) -> R { return 1 / std::sqrt(double{flush(a)}); }, kTranscendental),
    op(
        "v_exp", [](R a) { return flush<R>(std::exp2(a)); }, kTranscendental),
    op(
        "v_log", [](R a) -> R { return std::log2(flush(a)); }, kTranscendental),
    op(
        "v_tanh", [](R a) -> R { return std::tanh(double{a}); }, kTranscendental),
    op(
        "v_sin", [](R a) -> R { return sine(a); }, kTranscendental),
    op(
        "v_cos", [](R a) -> R { return cosine(a); }, kTranscendental),

    // These three occur only together, to give a correctly rounded quotient. The last has both
    // operands, so the scaling that protects the steps between is left out.
    op("v_div_scale", [](R a, R, R) { return Carried<R>{a, false}; }),
    op("v_div_fmas", [](R a, R b, R c) { return fused(a, b, c); }),
    op("v_div_fixup", [](R, R divisor, R dividend) -> R { return dividend / divisor; }),

    // The condition is taken out of the name and becomes the last source.
    op("v_cmp", [](R a, R b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_class", [](R a, u32 mask) { return bitField(mask, classOf(a), 1) != 0; }),
};

} // namespace

std::span<const TypedOperations> realOperations() {
  static constexpr TypedOperations kTypes[] = {{"_f16", kOperations<F16>},
                                               {"_bf16", kOperations<Bf16>},
                                               {"_f32", kOperations<float>},
                                               {"_f64", kOperations<double>}};
  return kTypes;
}

} // namespace tilegemm::emu
