#include "Numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tilegemm {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// The value of a sign-exponent-mantissa code. `hasInfinity` is IEEE's rule for the top exponent.
float minifloat(unsigned code, int exponentBits, int mantissaBits, bool hasInfinity) {
  int mantissa = code & ((1 << mantissaBits) - 1), top = (1 << exponentBits) - 1;
  int exponent = code >> mantissaBits & top;
  float magnitude = std::ldexp(static_cast<float>(mantissa + (exponent ? 1 << mantissaBits : 0)),
                               std::max(exponent, 1) - top / 2 - mantissaBits);
  if (hasInfinity && exponent == top)
    magnitude = mantissa ? kNaN : kInfinity;
  return code >> (exponentBits + mantissaBits) & 1 ? -magnitude : magnitude;
}

template <typename T>
T loadAs(const char *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

} // namespace

float decode(ElementType type, const char *row, int64_t index) {
  const char *address = row + index * bitWidth(type) / 8;
  auto byte = static_cast<uint8_t>(*address);
  switch (type) {
  case ElementType::E4M3:
    return (byte & 0x7F) == 0x7F ? kNaN : minifloat(byte, 4, 3, false);
  case ElementType::E5M2:
    return minifloat(byte, 5, 2, true);
  case ElementType::E2M1:
    return minifloat(byte >> index % 2 * 4, 2, 1, false);
  case ElementType::E8M0:
    return byte == 0xFF ? kNaN : std::ldexp(1.0F, byte - 127);
  case ElementType::BF16:
    return std::bit_cast<float>(uint32_t{loadAs<uint16_t>(address)} << 16);
  case ElementType::F16:
    return minifloat(loadAs<uint16_t>(address), 5, 10, true);
  default:
    return loadAs<float>(address);
  }
}

Rounding roundingOf(ElementType type) {
  switch (type) {
  case ElementType::E4M3:
    return {0x1p-4, 0x1p-10, 448};
  case ElementType::E5M2:
    return {0x1p-3, 0x1p-17, 57344};
  case ElementType::E2M1:
    return {0x1p-2, 0x1p-2, 6};
  case ElementType::F16:
    return {0x1p-11, 0x1p-25, 65504};
  default:
    return {type == ElementType::BF16 ? 0x1p-8 : 0x1p-24, 0x1p-126, 0x1.FEp127};
  }
}

double roundTo(ElementType type, double value) {
  if (value == 0 || !std::isfinite(value))
    return value;
  const Rounding rounding = roundingOf(type);
  const double step =
      2 * std::max(std::ldexp(rounding.relative, std::ilogb(value)), rounding.absolute);
  const double rounded = std::nearbyint(value / step) * step;
  return std::abs(rounded) > rounding.largest ? rounded * kInfinity : rounded;
}

double scaleFor(double amax, ElementType format, ElementType scaleType) {
  const double quotient = amax / roundingOf(format).largest;
  if (scaleType != ElementType::E8M0)
    return std::max(quotient, 0x1p-126);
  return std::exp2(std::ceil(std::log2(std::max(quotient, 0x1p-127))));
}

} // namespace tilegemm
