// A name that ends in _clamp serves the `clamp` modifier. Packed operations use the row of their
// halves.
#include "Instructions/LaneOperation.h"

namespace tilegemm::emu {
namespace {

constexpr Carried<u32> withCarry(u64 sum) { return {static_cast<u32>(sum), (sum >> 32) != 0}; }
constexpr u64 product24(u32 a, u32 b) { return bitField(a, 0, 24) * bitField(b, 0, 24); }
constexpr i64 signedProduct24(u32 a, u32 b) { return signExtend(a, 24) * signExtend(b, 24); }

template <typename T>
constexpr T median(T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

template <unsigned Width>
constexpr u32 dot(u32 a, u32 b, bool aIsSigned, bool bIsSigned) {
  auto element = [](u32 word, unsigned shift, bool isSigned) {
    return isSigned ? signExtend(word >> shift, Width) : bitField(word, shift, Width);
  };
  u32 sum = 0;
  for (unsigned shift = 0; shift < 32; shift += Width)
    sum += element(a, shift, aIsSigned) * element(b, shift, bIsSigned);
  return sum;
}

template <typename Byte>
constexpr u16 packBytes(i64 low, i64 high) {
  return static_cast<u8>(saturate<Byte>(low)) | static_cast<u8>(saturate<Byte>(high)) << 8;
}

constexpr u32 truthTable(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (unsigned row = 0; row < 8; ++row)
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

constexpr u32 permuteBytes(u32 a, u32 b, u32 selectors) {
  u64 bytes = joinWords(b, a);
  u32 result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    unsigned selector = bitField(selectors, 8 * i, 8);
    u32 byte = selector < 8    ? bitField(bytes, 8 * selector, 8)
               : selector < 12 ? bitField(bytes, 16 * (selector - 8) + 15, 1) * 0xFF
                               : (selector > 12) * 0xFF;
    result |= byte << (8 * i);
  }
  return result;
}

constexpr u32 countBelow(u64 mask, LaneId lane) {
  return std::popcount(mask & lowBits(static_cast<u32>(lane)));
}

constexpr LaneOperation kOperations[] = {
    op("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32",
       [](u32 a) { return a; }),
    op("v_mov_b16", [](u16 a) { return a; }),
    op("v_mov_b64", [](u64 a) { return a; }),
    op("v_cndmask_b32", [](u32 a, u32 b, bool second) { return second ? b : a; }),
    op("v_cndmask_b16", [](u16 a, u16 b, bool second) { return second ? b : a; }),

    op("v_add_u32 v_add_i32 v_add_nc_u32 v_add_nc_i32", [](u32 a, u32 b) { return a + b; }),
    op("v_sub_u32 v_sub_i32 v_sub_nc_u32 v_sub_nc_i32", [](u32 a, u32 b) { return a - b; }),
    op("v_subrev_u32 v_subrev_nc_u32", [](u32 a, u32 b) { return b - a; }),
    op("v_add_u32_clamp v_add_nc_u32_clamp",
       [](u32 a, u32 b) { return saturate<u32>(i64{a} + b); }),
    op("v_sub_u32_clamp v_sub_nc_u32_clamp", [](u32 a, u32 b) { return a - std::min(a, b); }),
    op("v_subrev_u32_clamp v_subrev_nc_u32_clamp", [](u32 a, u32 b) { return b - std::min(a, b); }),
    op("v_add_i32_clamp v_add_nc_i32_clamp",
       [](i32 a, i32 b) { return saturate<i32>(i64{a} + b); }),
    op("v_sub_i32_clamp v_sub_nc_i32_clamp",
       [](i32 a, i32 b) { return saturate<i32>(i64{a} - b); }),
    op("v_add_co_u32", [](u32 a, u32 b) { return withCarry(u64{a} + b); }),
    op("v_sub_co_u32", [](u32 a, u32 b) { return withCarry(u64{a} - b); }),
    op("v_subrev_co_u32", [](u32 a, u32 b) { return withCarry(u64{b} - a); }),
    op("v_addc_co_u32 v_add_co_ci_u32",
       [](u32 a, u32 b, bool carry) { return withCarry(u64{a} + b + carry); }),
    op("v_subb_co_u32 v_sub_co_ci_u32",
       [](u32 a, u32 b, bool carry) { return withCarry(u64{a} - b - carry); }),
    op("v_subbrev_co_u32 v_subrev_co_ci_u32",
       [](u32 a, u32 b, bool carry) { return withCarry(u64{b} - a - carry); }),
    op("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; }),
    op("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; }),
    op("v_sad_u32", [](u32 a, u32 b, u32 c) { return (a > b ? a - b : b - a) + c; }),
    op("v_lshl_add_u32", [](u32 a, u32 b, u32 c) { return (a << b % 32) + c; }),
    op("v_add_lshl_u32", [](u32 a, u32 b, u32 c) { return (a + b) << c % 32; }),
    op("v_lshl_add_u64", [](u64 a, u32 b, u64 c) { return (a << b % 8) + c; }),
    op("v_add_nc_u64", [](u64 a, u64 b) { return a + b; }),
    op("v_sub_nc_u64", [](u64 a, u64 b) { return a - b; }),

    op("v_dot2_u32_u16", [](u32 a, u32 b, u32 c) { return dot<16>(a, b, false, false) + c; }),
    op("v_dot2_i32_i16", [](u32 a, u32 b, u32 c) { return dot<16>(a, b, true, true) + c; }),
    op("v_dot4_u32_u8", [](u32 a, u32 b, u32 c) { return dot<8>(a, b, false, false) + c; }),
    op("v_dot4_i32_i8", [](u32 a, u32 b, u32 c) { return dot<8>(a, b, true, true) + c; }),
    op(
        "v_dot4c_i32_i8", [](u32 a, u32 b, u32 c) { return dot<8>(a, b, true, true) + c; },
        LaneTrait::Accumulates),
    op(
        "v_dot4_i32_iu8",
        [](u32 a, u32 b, u32 c, u32 signs) { return dot<8>(a, b, signs & 1, signs & 2) + c; },
        LaneTrait::Signs),
    op("v_mul_lo_u32", [](u32 a, u32 b) { return a * b; }),
    op("v_mul_hi_u32", [](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }),
    op("v_mul_hi_i32", [](i32 a, i32 b) -> u32 { return i64{a} * b >> 32; }),
    op("v_mul_u64", [](u64 a, u64 b) { return a * b; }),
    op("v_mul_u32_u24", [](u32 a, u32 b) -> u32 { return product24(a, b); }),
    op("v_mul_i32_i24", [](u32 a, u32 b) -> u32 { return signedProduct24(a, b); }),
    op("v_mul_hi_u32_u24", [](u32 a, u32 b) -> u32 { return product24(a, b) >> 32; }),
    op("v_mul_hi_i32_i24", [](u32 a, u32 b) -> u32 { return signedProduct24(a, b) >> 32; }),
    op("v_mad_u32", [](u32 a, u32 b, u32 c) { return a * b + c; }),
    op("v_mad_u32_u24", [](u32 a, u32 b, u32 c) -> u32 { return product24(a, b) + c; }),
    op("v_mad_i32_i24", [](u32 a, u32 b, u32 c) -> u32 { return signedProduct24(a, b) + c; }),
    op("v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; }),
    op("v_mad_i32_i16", [](i16 a, i16 b, u32 c) { return a * b + c; }),
    op("v_mad_nc_u64_u32", [](u32 a, u32 b, u64 c) { return u64{a} * b + c; }),
    op("v_mad_nc_i64_i32", [](i32 a, i32 b, i64 c) { return static_cast<u64>(i64{a} * b) + c; }),
    op("v_mad_u64_u32 v_mad_co_u64_u32",
       [](u32 a, u32 b, u64 c) { return Carried<u64>{u64{a} * b + c, u64{a} * b + c < c}; }),
    op("v_mad_i64_i32 v_mad_co_i64_i32",
       [](i32 a, i32 b, i64 c) {
         i64 sum = 0;
         bool wrapped = __builtin_add_overflow(i64{a} * b, c, &sum);
         return Carried<i64>{sum, (sum < 0) != wrapped};
       }),

    op("v_min_u32", [](u32 a, u32 b) { return std::min(a, b); }),
    op("v_max_u32", [](u32 a, u32 b) { return std::max(a, b); }),
    op("v_min_i32", [](i32 a, i32 b) { return std::min(a, b); }),
    op("v_max_i32", [](i32 a, i32 b) { return std::max(a, b); }),
    op("v_min_u64", [](u64 a, u64 b) { return std::min(a, b); }),
    op("v_max_u64", [](u64 a, u64 b) { return std::max(a, b); }),
    op("v_min_i64", [](i64 a, i64 b) { return std::min(a, b); }),
    op("v_max_i64", [](i64 a, i64 b) { return std::max(a, b); }),
    op("v_min3_u32", [](u32 a, u32 b, u32 c) { return std::min(std::min(a, b), c); }),
    op("v_max3_u32", [](u32 a, u32 b, u32 c) { return std::max(std::max(a, b), c); }),
    op("v_min3_i32", [](i32 a, i32 b, i32 c) { return std::min(std::min(a, b), c); }),
    op("v_max3_i32", [](i32 a, i32 b, i32 c) { return std::max(std::max(a, b), c); }),
    op("v_med3_u32", [](u32 a, u32 b, u32 c) { return median(a, b, c); }),
    op("v_med3_i32", [](i32 a, i32 b, i32 c) { return median(a, b, c); }),
    op("v_minmax_u32", [](u32 a, u32 b, u32 c) { return std::max(std::min(a, b), c); }),
    op("v_maxmin_u32", [](u32 a, u32 b, u32 c) { return std::min(std::max(a, b), c); }),
    op("v_minmax_i32", [](i32 a, i32 b, i32 c) { return std::max(std::min(a, b), c); }),
    op("v_maxmin_i32", [](i32 a, i32 b, i32 c) { return std::min(std::max(a, b), c); }),
    op("v_add_min_u32", [](u32 a, u32 b, u32 c) { return std::min(saturate<u32>(i64{a} + b), c); }),
    op("v_add_max_u32", [](u32 a, u32 b, u32 c) { return std::max(saturate<u32>(i64{a} + b), c); }),
    op("v_add_min_i32", [](i32 a, i32 b, i32 c) { return std::min(saturate<i32>(i64{a} + b), c); }),
    op("v_add_max_i32", [](i32 a, i32 b, i32 c) { return std::max(saturate<i32>(i64{a} + b), c); }),

    op("v_not_b32", [](u32 a) { return ~a; }),
    op("v_and_b32", [](u32 a, u32 b) { return a & b; }),
    op("v_or_b32", [](u32 a, u32 b) { return a | b; }),
    op("v_xor_b32", [](u32 a, u32 b) { return a ^ b; }),
    op("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); }),
    op("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; }),
    op("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; }),
    op("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; }),
    op("v_lshl_or_b32", [](u32 a, u32 b, u32 c) { return a << b % 32 | c; }),
    op(
        "v_bitop3_b32", [](u32 a, u32 b, u32 c, u32 table) { return truthTable(a, b, c, table); },
        LaneTrait::TruthTable),
    op(
        "v_bitop2_b32", [](u32 a, u32 b, u32 table) { return truthTable(a, b, 0, table); },
        LaneTrait::TruthTable),
    op("v_lshlrev_b32", [](u32 a, u32 b) { return b << a % 32; }),
    op("v_lshrrev_b32", [](u32 a, u32 b) { return b >> a % 32; }),
    op("v_ashrrev_i32", [](u32 a, i32 b) { return b >> a % 32; }),
    op("v_lshlrev_b64", [](u32 a, u64 b) { return b << a % 64; }),
    op("v_lshrrev_b64", [](u32 a, u64 b) { return b >> a % 64; }),
    op("v_ashrrev_i64", [](u32 a, i64 b) { return b >> a % 64; }),
    op("v_bfe_u32", [](u32 a, u32 b, u32 c) -> u32 { return bitField(a, b % 32, c % 32); }),
    op("v_bfe_i32", [](i32 a, u32 b, u32 c) -> u32 { return signExtend(a >> b % 32, c % 32); }),
    op("v_bfi_b32", [](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); }),
    op("v_bfm_b32", [](u32 a, u32 b) -> u32 { return lowBits(a % 32) << b % 32; }),
    op("v_bfrev_b32", [](u32 a) -> u32 { return reverseBits(a, 32); }),
    op("v_alignbit_b32", [](u32 a, u32 b, u32 c) -> u32 { return joinWords(b, a) >> c % 32; }),
    op("v_alignbyte_b32", [](u32 a, u32 b, u32 c) -> u32 { return joinWords(b, a) >> c % 4 * 8; }),
    op("v_perm_b32", [](u32 a, u32 b, u32 c) { return permuteBytes(a, b, c); }),
    op("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; }),
    op("v_ffbh_u32 v_clz_i32_u32", [](u32 a) { return leadingZeros(a); }),
    op("v_ffbl_b32 v_ctz_i32_b32", [](u32 a) { return trailingZeros(a); }),
    op("v_ffbh_i32 v_cls_i32", [](i32 a) { return leadingSignBits(a); }),
    op("v_permlane_idx_gen_b32",
       [](u32 a, u32 width, LaneId lane) {
         return 4 * ((a % 64 & (width - 1)) + (static_cast<u32>(lane) & -width));
       }),
    op("v_mbcnt_lo_u32_b32", [](u32 a, u32 b, LaneId lane) { return countBelow(a, lane) + b; }),
    op("v_mbcnt_hi_u32_b32",
       [](u32 a, u32 b, LaneId lane) { return countBelow(u64{a} << 32, lane) + b; }),

    op("v_add_u16 v_add_i16 v_add_nc_u16 v_add_nc_i16", [](u16 a, u16 b) -> u16 { return a + b; }),
    op("v_sub_u16 v_sub_i16 v_sub_nc_u16 v_sub_nc_i16", [](u16 a, u16 b) -> u16 { return a - b; }),
    op("v_subrev_u16", [](u16 a, u16 b) -> u16 { return b - a; }),
    op("v_add_u16_clamp v_add_nc_u16_clamp", [](u16 a, u16 b) { return saturate<u16>(a + b); }),
    op("v_sub_u16_clamp v_sub_nc_u16_clamp", [](u16 a, u16 b) { return saturate<u16>(a - b); }),
    op("v_add_i16_clamp v_add_nc_i16_clamp", [](i16 a, i16 b) { return saturate<i16>(a + b); }),
    op("v_sub_i16_clamp v_sub_nc_i16_clamp", [](i16 a, i16 b) { return saturate<i16>(a - b); }),
    op("v_mul_lo_u16", [](u16 a, u16 b) -> u16 { return u32{a} * b; }),
    op("v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16",
       [](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; }),
    op("v_min_u16", [](u16 a, u16 b) { return std::min(a, b); }),
    op("v_max_u16", [](u16 a, u16 b) { return std::max(a, b); }),
    op("v_min_i16", [](i16 a, i16 b) { return std::min(a, b); }),
    op("v_max_i16", [](i16 a, i16 b) { return std::max(a, b); }),
    op("v_min3_u16", [](u16 a, u16 b, u16 c) { return std::min(std::min(a, b), c); }),
    op("v_max3_u16", [](u16 a, u16 b, u16 c) { return std::max(std::max(a, b), c); }),
    op("v_min3_i16", [](i16 a, i16 b, i16 c) { return std::min(std::min(a, b), c); }),
    op("v_max3_i16", [](i16 a, i16 b, i16 c) { return std::max(std::max(a, b), c); }),
    op("v_med3_u16", [](u16 a, u16 b, u16 c) { return median(a, b, c); }),
    op("v_med3_i16", [](i16 a, i16 b, i16 c) { return median(a, b, c); }),
    op("v_add_min_u16", [](u16 a, u16 b, u16 c) { return std::min(saturate<u16>(a + b), c); }),
    op("v_add_max_u16", [](u16 a, u16 b, u16 c) { return std::max(saturate<u16>(a + b), c); }),
    op("v_add_min_i16", [](i16 a, i16 b, i16 c) { return std::min(saturate<i16>(a + b), c); }),
    op("v_add_max_i16", [](i16 a, i16 b, i16 c) { return std::max(saturate<i16>(a + b), c); }),
    op("v_not_b16", [](u16 a) -> u16 { return ~a; }),
    op("v_and_b16", [](u16 a, u16 b) -> u16 { return a & b; }),
    op("v_or_b16", [](u16 a, u16 b) -> u16 { return a | b; }),
    op("v_xor_b16", [](u16 a, u16 b) -> u16 { return a ^ b; }),
    op(
        "v_bitop3_b16",
        [](u16 a, u16 b, u16 c, u32 table) -> u16 { return truthTable(a, b, c, table); },
        LaneTrait::TruthTable),
    op("v_lshlrev_b16", [](u16 a, u16 b) -> u16 { return b << a % 16; }),
    op("v_lshrrev_b16", [](u16 a, u16 b) -> u16 { return b >> a % 16; }),
    op("v_ashrrev_i16", [](u16 a, i16 b) -> u16 { return b >> a % 16; }),
    op("v_cvt_u32_u16", [](u16 a) -> u32 { return a; }),
    op("v_cvt_i32_i16", [](i16 a) -> i32 { return a; }),
    op("v_cvt_pk_u16_u32",
       [](u32 a, u32 b) { return packHalves(saturate<u16>(a), saturate<u16>(b)); }),
    op("v_cvt_pk_i16_i32",
       [](i32 a, i32 b) { return packHalves(saturate<i16>(a), saturate<i16>(b)); }),
    op("v_ashr_pk_u8_i32",
       [](i32 a, i32 b, u32 c) { return packBytes<u8>(a >> c % 32, b >> c % 32); }),
    op("v_ashr_pk_i8_i32",
       [](i32 a, i32 b, u32 c) { return packBytes<i8>(a >> c % 32, b >> c % 32); }),
    op("v_sat_pk_u8_i16", [](i32 a) { return packBytes<u8>(signExtend(a, 16), a >> 16); }),

    // The condition is taken out of the name and becomes the last source.
    op("v_cmp_u16", [](u16 a, u16 b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_i16", [](i16 a, i16 b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_u32", [](u32 a, u32 b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_i32", [](i32 a, i32 b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_u64", [](u64 a, u64 b, u32 condition) { return compare(a, b, condition); }),
    op("v_cmp_i64", [](i64 a, i64 b, u32 condition) { return compare(a, b, condition); }),
};

} // namespace

std::span<const LaneOperation> integerOperations() { return kOperations; }

} // namespace tilegemm::emu
