// Rounding to the float formats that are narrower than f32.
#pragma once

#include "Matrix/Multiply.h"

#include <algorithm>
#include <cmath>

namespace tilegemm::emu {

/// MODE.FP16_OVFL: whether a finite value that is too large for its format gives the largest one.
enum class Overflow : u8 { Infinite, Clamped };

/// The code of the largest finite value. The next one is infinity, or NaN in E4M3.
constexpr u32 largestCode(Format format) {
  u32 allOnes = lowBits(bitsOf(format) - 1);
  if (bitsOf(format) < 8)
    return allOnes;
  return allOnes - (format == Format::E4M3 ? 1 : 1 << mantissaBitsOf(format));
}

/// Rounds to nearest even. The formats below 8 bits have no infinity and no NaN: they always clamp,
/// and NaN gives 0, as in AMD's simulator. The ISA guides leave that case open.
template <Format To>
u32 encodeElement(double value, Overflow overflow) {
  constexpr int kMantissa = mantissaBitsOf(To);
  constexpr int kLeastPower = 1 - static_cast<int>(lowBits(exponentBitsOf(To) - 1));
  constexpr u32 kLargest = largestCode(To);
  u64 bits = std::bit_cast<u64>(value);
  u32 sign = bits >> 63 << (bitsOf(To) - 1);
  if (std::isnan(value)) {
    u32 payload = bitField(bits, 52 - kMantissa, kMantissa) | 1 << (kMantissa - 1);
    return bitsOf(To) < 8 ? 0 : sign | (kLargest + 1) | payload;
  }
  int power = std::clamp(static_cast<int>(bitField(bits, 52, 11)) - 1023, kLeastPower, 512);
  double steps = std::fabs(value) * std::bit_cast<double>((u64{1023} + kMantissa - power) << 52);
  // Beside 2^52 a double has no room for a fraction. A carry runs on into the exponent.
  double code = (steps + 0x1p52) - 0x1p52 + ((power - kLeastPower) << kMantissa);
  if (code <= kLargest)
    return sign | static_cast<u32>(code);
  bool clamps = bitsOf(To) < 8 || (overflow == Overflow::Clamped && !std::isinf(value));
  return sign | (kLargest + !clamps);
}

/// An f16 or bf16 value in an operation, which computes with doubles. It is rounded once, when the
/// result is stored.
template <Format Of>
struct Narrow {
  Narrow(double value) : value(value) {}
  operator double() const { return value; }

  /// Unlike the host's conversions, this leaves a signalling NaN so.
  static Narrow fromBits(u16 bits) {
    constexpr unsigned kMantissa = mantissaBitsOf(Of);
    if ((bits & 0x7FFF) > largestCode(Of) + 1)
      return std::bit_cast<double>(bitField(bits, 15, 1) << 63 | lowBits(11) << 52 |
                                   bitField(bits, 0, kMantissa) << (52 - kMantissa));
    return Of == Format::F16 ? static_cast<double>(std::bit_cast<_Float16>(bits))
                             : std::bit_cast<float>(u32{bits} << 16);
  }

  double value;
};

using F16 = Narrow<Format::F16>;
using Bf16 = Narrow<Format::BF16>;

/// Two results that share a register.
template <Format Of>
struct NarrowPair {
  double low;
  double high;
};

} // namespace tilegemm::emu
