// Conversions, and the float operations that exist for only some types.
#include "Instructions/LaneOperation.h"

namespace tilegemm::emu {
namespace {

template <typename Real>
float dotHalves(u32 a, u32 b, float sum) {
  for (unsigned shift : {0, 16})
    sum += static_cast<float>(Real::fromBits(a >> shift) * Real::fromBits(b >> shift));
  return sum;
}

constexpr LaneOperation kOperations[] = {
    op("v_mul_legacy_f32 v_mul_dx9_zero_f32",
       [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }),
    op("v_fma_mix_f32 v_fma_mix_f32_bf16",
       [](float a, float b, float c) { return std::fma(a, b, c); }),
    op("v_fma_mixlo_f16 v_fma_mixhi_f16",
       [](float a, float b, float c) -> F16 { return std::fma(a, b, c); }),
    op("v_fma_mixlo_bf16 v_fma_mixhi_bf16",
       [](float a, float b, float c) -> Bf16 { return std::fma(a, b, c); }),
    op("v_dot2_f32_f16", [](u32 a, u32 b, float c) { return dotHalves<F16>(a, b, c); }),
    op(
        "v_dot2c_f32_f16", [](u32 a, u32 b, float c) { return dotHalves<F16>(a, b, c); },
        LaneTrait::Accumulates),
    op("v_pack_b32_f16", [](F16 a, F16 b) { return NarrowPair<Format::F16>{a, b}; }),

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
    op("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
       [](float a) { return toInteger<i32>(std::floor(a)); }),
    op("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
       [](float a) { return toInteger<i32>(std::floor(a + 0.5F)); }),
    op("v_cvt_f32_f16", [](F16 a) { return static_cast<float>(a); }),
    op("v_cvt_f16_f32", [](float a) -> F16 { return a; }),
    op("v_cvt_f16_u16", [](u16 a) -> F16 { return a; }),
    op("v_cvt_f16_i16", [](i16 a) -> F16 { return a; }),
    op("v_cvt_u16_f16", [](F16 a) { return toInteger<u16>(a); }),
    op("v_cvt_i16_f16", [](F16 a) { return toInteger<i16>(a); }),
    op("v_cvt_f32_bf16", [](Bf16 a) { return static_cast<float>(a); }),
    op("v_cvt_pk_f16_f32", [](float a, float b) { return NarrowPair<Format::F16>{a, b}; }),
    op("v_cvt_pk_bf16_f32", [](float a, float b) { return NarrowPair<Format::BF16>{a, b}; }),
    op("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32",
       [](float a, float b) {
         return NarrowPair<Format::F16>{fromHalf(toHalfTowardZero(a)),
                                        fromHalf(toHalfTowardZero(b))};
       }),
};

} // namespace

std::span<const LaneOperation> floatOperations() { return kOperations; }

} // namespace tilegemm::emu
