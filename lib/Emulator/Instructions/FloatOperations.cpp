// Everything rounds to nearest even and keeps denormals. Transcendentals use the host's library,
// which may differ from the hardware in the last place.
#include "Instructions/LaneOperation.h"
#include "Matrix/Multiply.h"

namespace tilegemm::emu {
namespace {

constexpr LaneTrait kAccumulates = LaneTrait::Accumulates;
constexpr LaneTrait kTranscendental = LaneTrait::Transcendental;

float median(float a, float b, float c) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c))
    return minNumber(minNumber(a, b), c);
  return maxNumber(minNumber(a, b), minNumber(maxNumber(a, b), c));
}

/// The bit of v_cmp_class's mask for a value.
unsigned classOf(float value) {
  if (std::isnan(value))
    return bitField(asBits(value), 22, 1);
  unsigned rank = std::isinf(value) ? 3 : std::isnormal(value) ? 2 : value != 0;
  return std::signbit(value) ? 5 - rank : 6 + rank;
}

int exponentOf(float value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return std::isfinite(value) ? exponent : 0;
}

Half fmaHalf(Half a, Half b, Half c) { return static_cast<Half>(std::fma(double{a}, b, c)); }

constexpr LaneOperation kOperations[] = {
    op("v_add_f32", [](float a, float b) { return a + b; }),
    op("v_sub_f32", [](float a, float b) { return a - b; }),
    op("v_subrev_f32", [](float a, float b) { return b - a; }),
    op("v_mul_f32", [](float a, float b) { return a * b; }),
    op("v_mul_legacy_f32 v_mul_dx9_zero_f32",
       [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }),
    op("v_fma_f32 v_fmaak_f32 v_fmamk_f32 v_fma_mix_f32 v_fma_mix_f32_bf16",
       [](float a, float b, float c) { return std::fma(a, b, c); }),
    op(
        "v_fmac_f32", [](float a, float b, float c) { return std::fma(a, b, c); }, kAccumulates),
    op("v_fma_mixlo_f16 v_fma_mixhi_f16",
       [](float a, float b, float c) { return static_cast<Half>(std::fma(a, b, c)); }),
    op("v_fma_mixlo_bf16 v_fma_mixhi_bf16",
       [](float a, float b, float c) { return toBf16(std::fma(a, b, c)); }),
    op("v_min_f32 v_min_num_f32", [](float a, float b) { return minNumber(a, b); }),
    op("v_max_f32 v_max_num_f32", [](float a, float b) { return maxNumber(a, b); }),
    op("v_minimum_f32", [](float a, float b) { return minimum(a, b); }),
    op("v_maximum_f32", [](float a, float b) { return maximum(a, b); }),
    op("v_min3_f32 v_min3_num_f32",
       [](float a, float b, float c) { return minNumber(minNumber(a, b), c); }),
    op("v_max3_f32 v_max3_num_f32",
       [](float a, float b, float c) { return maxNumber(maxNumber(a, b), c); }),
    op("v_minimum3_f32", [](float a, float b, float c) { return minimum(minimum(a, b), c); }),
    op("v_maximum3_f32", [](float a, float b, float c) { return maximum(maximum(a, b), c); }),
    op("v_minmax_num_f32", [](float a, float b, float c) { return maxNumber(minNumber(a, b), c); }),
    op("v_maxmin_num_f32", [](float a, float b, float c) { return minNumber(maxNumber(a, b), c); }),
    op("v_med3_f32 v_med3_num_f32", [](float a, float b, float c) { return median(a, b, c); }),
    op("v_floor_f32", [](float a) { return std::floor(a); }),
    op("v_ceil_f32", [](float a) { return std::ceil(a); }),
    op("v_trunc_f32", [](float a) { return std::trunc(a); }),
    op("v_rndne_f32", [](float a) { return std::nearbyint(a); }),
    op("v_fract_f32", [](float a) { return std::min(a - std::floor(a), 0x1.fffffep-1F); }),
    op("v_ldexp_f32", [](float a, i32 b) { return std::ldexp(a, b); }),
    op("v_frexp_exp_i32_f32", [](float a) { return exponentOf(a); }),
    op("v_frexp_mant_f32", [](float a) { return std::ldexp(a, -exponentOf(a)); }),
    op(
        "v_rcp_f32 v_rcp_iflag_f32", [](float a) { return 1 / a; }, kTranscendental),
    op(
        "v_sqrt_f32", [](float a) { return std::sqrt(a); }, kTranscendental),
    op(
        "v_rsq_f32", [](float a) { return 1 / std::sqrt(a); }, kTranscendental),
    op(
        "v_exp_f32", [](float a) { return std::exp2(a); }, kTranscendental),
    op(
        "v_log_f32", [](float a) { return std::log2(a); }, kTranscendental),
    op(
        "v_tanh_f32", [](float a) { return std::tanh(a); }, kTranscendental),

    // These three occur only together, to give a correctly rounded quotient. The last has both
    // operands, so the scaling that protects the steps between is left out.
    op("v_div_scale_f32", [](float a, float, float) { return Carried<float>{a, false}; }),
    op("v_div_fmas_f32", [](float a, float b, float c) { return std::fma(a, b, c); }),
    op("v_div_fixup_f32", [](float, float divisor, float dividend) { return dividend / divisor; }),

    op("v_add_f64", [](double a, double b) { return a + b; }),
    op("v_mul_f64", [](double a, double b) { return a * b; }),
    op("v_fma_f64", [](double a, double b, double c) { return std::fma(a, b, c); }),
    op(
        "v_fmac_f64", [](double a, double b, double c) { return std::fma(a, b, c); }, kAccumulates),
    op("v_ldexp_f64", [](double a, i32 b) { return std::ldexp(a, b); }),

    op("v_add_f16", [](Half a, Half b) -> Half { return a + b; }),
    op("v_sub_f16", [](Half a, Half b) -> Half { return a - b; }),
    op("v_subrev_f16", [](Half a, Half b) -> Half { return b - a; }),
    op("v_mul_f16", [](Half a, Half b) -> Half { return a * b; }),
    op("v_fma_f16", [](Half a, Half b, Half c) { return fmaHalf(a, b, c); }),
    op(
        "v_fmac_f16", [](Half a, Half b, Half c) { return fmaHalf(a, b, c); }, kAccumulates),
    op("v_min_f16 v_min_num_f16",
       [](Half a, Half b) { return static_cast<Half>(minNumber<float>(a, b)); }),
    op("v_max_f16 v_max_num_f16",
       [](Half a, Half b) { return static_cast<Half>(maxNumber<float>(a, b)); }),
    op("v_pack_b32_f16",
       [](Half a, Half b) { return packHalves(std::bit_cast<u16>(a), std::bit_cast<u16>(b)); }),

    op("v_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); }),
    op("v_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); }),
    op("v_cvt_i32_f32", [](float a) { return toInteger<i32>(a); }),
    op("v_cvt_u32_f32", [](float a) { return toInteger<u32>(a); }),
    op("v_cvt_f32_ubyte0", [](u32 a) { return static_cast<float>(a & 0xFF); }),
    op("v_cvt_f32_ubyte1", [](u32 a) { return static_cast<float>(a >> 8 & 0xFF); }),
    op("v_cvt_f32_ubyte2", [](u32 a) { return static_cast<float>(a >> 16 & 0xFF); }),
    op("v_cvt_f32_ubyte3", [](u32 a) { return static_cast<float>(a >> 24); }),
    op("v_cvt_f64_f32", [](float a) { return double{a}; }),
    op("v_cvt_f32_f64", [](double a) { return static_cast<float>(a); }),
    op("v_cvt_f64_i32", [](i32 a) { return static_cast<double>(a); }),
    op("v_cvt_f64_u32", [](u32 a) { return static_cast<double>(a); }),
    op("v_cvt_i32_f64", [](double a) { return toInteger<i32>(a); }),
    op("v_cvt_u32_f64", [](double a) { return toInteger<u32>(a); }),
    op("v_cvt_f32_f16", [](Half a) { return static_cast<float>(a); }),
    op("v_cvt_f16_f32", [](float a) { return static_cast<Half>(a); }),
    op("v_cvt_f16_u16", [](u16 a) { return static_cast<Half>(a); }),
    op("v_cvt_f16_i16", [](i16 a) { return static_cast<Half>(a); }),
    op("v_cvt_f32_bf16", [](u16 a) { return fromBf16(a); }),
    op("v_cvt_pk_f16_f32", [](float a, float b) { return packHalves(toHalf(a), toHalf(b)); }),
    op("v_cvt_pk_bf16_f32", [](float a, float b) { return packHalves(toBf16(a), toBf16(b)); }),
    op("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32",
       [](float a, float b) { return packHalves(toHalfTowardZero(a), toHalfTowardZero(b)); }),
    op("v_cvt_f32_fp8", [](u32 a) { return decodeElement(Format::E4M3, a); }),
    op("v_cvt_f32_bf8", [](u32 a) { return decodeElement(Format::E5M2, a); }),

    op("v_cmp_f16", [](Half a, Half b, u32 condition) { return compare<float>(a, b, condition); }),
    op("v_cmp_f32", [](float a, float b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_f64", [](double a, double b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_class_f32", [](float a, u32 mask) { return bitField(mask, classOf(a), 1) != 0; }),
};

} // namespace

std::span<const LaneOperation> floatOperations() { return kOperations; }

} // namespace tilegemm::emu
