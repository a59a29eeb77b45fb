// Operations that the scalar, vector and atomic instructions share.
#pragma once

#include "Code/Instruction.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilegemm::emu {

using Half = _Float16;

inline float asFloat(u32 bits) { return std::bit_cast<float>(bits); }
inline u32 asBits(float value) { return std::bit_cast<u32>(value); }
inline float fromHalf(u16 bits) { return std::bit_cast<Half>(bits); }
inline u16 toHalf(float value) { return std::bit_cast<u16>(static_cast<Half>(value)); }
inline float fromBf16(u16 bits) { return asFloat(u32{bits} << 16); }

inline u16 toBf16(float value) {
  u32 bits = asBits(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline u16 toHalfTowardZero(float value) {
  u16 nearest = toHalf(value);
  return nearest - (std::fabs(fromHalf(nearest)) > std::fabs(value));
}

constexpr u32 packHalves(u16 low, u16 high) { return low | u32{high} << 16; }

/// Rounds toward zero and saturates. NaN gives 0.
template <typename Integer>
Integer toInteger(double value) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(value) ? 0 : std::clamp<double>(value, Limits::min(), Limits::max());
}

template <typename Integer>
constexpr Integer saturate(i64 value) {
  using Limits = std::numeric_limits<Integer>;
  return std::clamp<i64>(value, Limits::min(), Limits::max());
}

/// These ignore a NaN, and put -0 below +0.
template <typename Real>
Real minNumber(Real a, Real b) {
  return a < b || std::isnan(b) || (a == b && std::signbit(a)) ? a : b;
}
template <typename Real>
Real maxNumber(Real a, Real b) {
  return a > b || std::isnan(b) || (a == b && !std::signbit(a)) ? a : b;
}

constexpr u64 reverseBits(u64 value, unsigned width) {
  u64 reversed = 0;
  for (unsigned bit = 0; bit < width; ++bit)
    reversed |= bitField(value, bit, 1) << (width - 1 - bit);
  return reversed;
}

/// These give -1 for 0.
template <typename Word>
constexpr u32 leadingZeros(Word value) {
  return value ? std::countl_zero(value) : -1;
}
template <typename Word>
constexpr u32 trailingZeros(Word value) {
  return value ? std::countr_zero(value) : -1;
}
constexpr u32 leadingSignBits(i32 value) { return leadingZeros<u32>(value ^ (value >> 31)); }

/// A comparison is a set of the outcomes less (1), equal (2), greater (4) and unordered (8).
template <typename Number>
constexpr bool compare(Number a, Number b, u32 condition) {
  return condition & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8);
}
/// The set for a name such as "lt" or "nge", or -1.
int parseCondition(std::string_view name);

/// The bits of a constant in an operation on floats or integers of `width` bits.
u64 constantBits(const Operand &constant, unsigned width);

} // namespace tilegemm::emu
