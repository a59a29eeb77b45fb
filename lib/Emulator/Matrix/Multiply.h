// The arithmetic of one 16x16 tile of a matrix instruction. Every SIMD level gives the same bits.
#pragma once

#include "Basics.h"

namespace tilegemm::emu {

/// Each level needs a processor that has those before it.
enum class Simd : u8 { Portable, Avx2, Avx512, Avx512Bf16 };

Simd bestSimd();

/// The first five are in the order of the instructions' format codes.
enum class Format : u8 { E4M3, E5M2, E2M3, E3M2, E2M1, F16, BF16, F32, I8, U8 };

constexpr bool isInteger(Format format) { return format >= Format::I8; }

constexpr unsigned bitsOf(Format format) {
  constexpr unsigned kBits[] = {8, 8, 6, 6, 4, 16, 16, 32, 8, 8};
  return kBits[static_cast<size_t>(format)];
}

constexpr unsigned exponentBitsOf(Format format) {
  constexpr unsigned kBits[] = {4, 5, 2, 3, 2, 5, 8, 8};
  return kBits[static_cast<size_t>(format)];
}
constexpr unsigned mantissaBitsOf(Format format) {
  return bitsOf(format) - 1 - exponentBitsOf(format);
}

inline constexpr unsigned kTile = 16;
inline constexpr unsigned kMaxDepth = 128;
inline constexpr unsigned kMaxBlocks = 8;

/// Sixteen rows of A or columns of B. Each is a packed string of elements along K, and `words[i]`
/// points at word i of all sixteen strings.
struct Panel {
  Format format;
  std::array<const u32 *, kMaxDepth / 4> words;
  /// One for each block and row.
  alignas(64) std::array<std::array<float, kTile>, kMaxBlocks> scales;
};

/// sum += (a's block * b's block) * scales, for each block of K in turn. For integers, `sum` holds
/// the bits of i32 values.
struct TileProduct {
  Panel a;
  Panel b;
  unsigned depth;
  unsigned blockDepth;
  bool scaled;
  alignas(64) std::array<std::array<float, kTile>, kTile> sum;
};

void multiply(Simd simd, TileProduct &product);

/// The value of one element, by the definition of its format.
float decodeElement(Format format, u32 bits);

} // namespace tilegemm::emu
