#include "Matrix/Kernels.h"

#include <bit>
#include <cmath>
#include <limits>

namespace tilegemm::emu {
namespace {

u32 elementAt(const Panel &panel, unsigned row, unsigned k) {
  unsigned bits = bitsOf(panel.format), word = k * bits / 32, shift = k * bits % 32;
  u32 next = shift + bits > 32 ? panel.words[word + 1][row] : 0;
  return bitField(joinWords(panel.words[word][row], next), shift, bits);
}

float decodeWide(Format format, u32 bits) {
  return format == Format::BF16
             ? std::bit_cast<float>(bits << 16)
             : static_cast<float>(std::bit_cast<_Float16>(static_cast<u16>(bits)));
}

/// Whether the product of any two such scales is a normal float, zero or NaN.
bool hasModerateScales(const Panel &panel, unsigned blocks) {
  unsigned extreme = 0;
  for (unsigned block = 0; block < blocks; ++block)
    for (float scale : panel.scales[block])
      extreme |= static_cast<unsigned>(scale > 0x1p63F) |
                 (static_cast<unsigned>(scale < 0x1p-63F) & static_cast<unsigned>(scale != 0));
  return !extreme;
}

/// The sum wraps around.
void multiplyIntegers(TileProduct &product) {
  auto at = [](const Panel &panel, unsigned row, unsigned k) {
    u32 bits = elementAt(panel, row, k);
    return panel.format == Format::I8 ? static_cast<u32>(static_cast<i8>(bits)) : bits;
  };
  for (unsigned row = 0; row < kTile; ++row) {
    for (unsigned column = 0; column < kTile; ++column) {
      u32 sum = 0;
      std::memcpy(&sum, &product.sum[row][column], sizeof(sum));
      for (unsigned k = 0; k < product.depth; ++k)
        sum += at(product.a, row, k) * at(product.b, column, k);
      std::memcpy(&product.sum[row][column], &sum, sizeof(sum));
    }
  }
}

/// The products of f32 elements are not exact, so each is fused with its addition.
void multiplyFloats(TileProduct &product) {
  for (unsigned row = 0; row < kTile; ++row)
    for (unsigned column = 0; column < kTile; ++column)
      for (unsigned k = 0; k < product.depth; ++k)
        product.sum[row][column] =
            std::fma(std::bit_cast<float>(product.a.words[k][row]),
                     std::bit_cast<float>(product.b.words[k][column]), product.sum[row][column]);
}

} // namespace

float decodeElement(Format format, u32 bits) {
  unsigned exponentBits = exponentBitsOf(format), mantissaBits = mantissaBitsOf(format);
  u32 mantissa = bitField(bits, 0, mantissaBits);
  u32 exponent = bitField(bits, mantissaBits, exponentBits);
  float sign = bitField(bits, bitsOf(format) - 1, 1) ? -1 : 1;
  if (format == Format::E4M3 && (bits & 0x7F) == 0x7F)
    return std::numeric_limits<float>::quiet_NaN();
  if (exponentBits >= 5 && exponent == lowBits(exponentBits))
    return mantissa ? std::numeric_limits<float>::quiet_NaN()
                    : sign * std::numeric_limits<float>::infinity();
  int power = static_cast<int>(std::max(exponent, 1U) - lowBits(exponentBits - 1) - mantissaBits);
  return sign *
         std::ldexp(static_cast<float>(mantissa | (exponent ? 1 << mantissaBits : 0)), power);
}

const std::array<float, 256> &valueTable(Format format) {
  static const auto kTables = [] {
    std::array<std::array<float, 256>, 5> tables{};
    for (size_t i = 0; i < tables.size(); ++i)
      for (u32 bits = 0; bits < 256; ++bits)
        tables[i][bits] = decodeElement(static_cast<Format>(i), bits);
    return tables;
  }();
  return kTables[static_cast<size_t>(format)];
}

void multiplyGeneral(TileProduct &product) {
  using Values = std::array<std::array<float, kTile>, kMaxDepth>;
  auto unpack = [&](const Panel &panel, Values &values) {
    const float *table = bitsOf(panel.format) <= 8 ? valueTable(panel.format).data() : nullptr;
    for (unsigned k = 0; k < product.depth; ++k)
      for (unsigned row = 0; row < kTile; ++row) {
        u32 bits = elementAt(panel, row, k);
        values[k][row] = table ? table[bits] : decodeWide(panel.format, bits);
      }
  };
  Values a, b;
  unpack(product.a, a);
  unpack(product.b, b);
  for (unsigned block = 0; block * product.blockDepth < product.depth; ++block) {
    for (unsigned row = 0; row < kTile; ++row) {
      std::array<float, kTile> dot{};
      for (unsigned i = 0; i < product.blockDepth; ++i) {
        unsigned k = block * product.blockDepth + i;
        for (unsigned column = 0; column < kTile; ++column)
          dot[column] += a[k][row] * b[k][column];
      }
      for (unsigned column = 0; column < kTile; ++column) {
        double scale = product.scaled
                           ? double{product.a.scales[block][row]} * product.b.scales[block][column]
                           : 1;
        product.sum[row][column] += static_cast<float>(dot[column] * scale);
      }
    }
  }
}

Simd bestSimd() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return Simd::Portable;
  if (!__builtin_cpu_supports("avx512f"))
    return Simd::Avx2;
  bool bf16 = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512vbmi");
  return bf16 ? Simd::Avx512Bf16 : Simd::Avx512;
#else
  return Simd::Portable;
#endif
}

void multiply(Simd simd, TileProduct &product) {
  if (isInteger(product.a.format))
    return multiplyIntegers(product);
  if (product.a.format == Format::F32)
    return multiplyFloats(product);
  auto isCommon = [&](const Panel &panel) {
    return 8 % bitsOf(panel.format) == 0 &&
           (!product.scaled || hasModerateScales(panel, product.depth / product.blockDepth));
  };
  if (!isCommon(product.a) || !isCommon(product.b))
    return multiplyGeneral(product);
#ifdef __x86_64__
  if (simd == Simd::Avx512Bf16)
    return multiplyAvx512Bf16(product);
  if (simd == Simd::Avx512)
    return multiplyAvx512(product);
  if (simd == Simd::Avx2)
    return multiplyAvx2(product);
#endif
  multiplyPortable(product);
}

} // namespace tilegemm::emu
