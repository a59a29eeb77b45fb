// multiply() with AVX-512's BF16 dot product. Every 8-bit and 4-bit element is exact in BF16, and
// the instruction is two float multiply-adds, the upper halves first.
#include "Matrix/Kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TILEGEMM_BF16_TARGET gnu::target("avx512f,avx512bw,avx512vbmi,avx512bf16")

namespace tilegemm::emu {
namespace {

/// Elements 2i, in the upper half, and 2i + 1 of each row.
using Pairs = std::array<std::array<u32, kTile>, kMaxDepth / 2>;

/// The two bytes of each element's BF16 form.
struct ByteTables {
  alignas(64) std::array<u8, 128> low;
  alignas(64) std::array<u8, 128> high;
};

const ByteTables &byteTables(Format format) {
  static const auto kTables = [] {
    std::array<ByteTables, 5> tables{};
    for (size_t i = 0; i < tables.size(); ++i) {
      for (size_t element = 0; element < 128; ++element) {
        u32 bits = std::bit_cast<u32>(valueTable(static_cast<Format>(i))[element]);
        tables[i].low[element] = bits >> 16;
        tables[i].high[element] = bits >> 24;
      }
    }
    return tables;
  }();
  return kTables[static_cast<size_t>(format)];
}

/// Picks from two vectors of low and high bytes the pair of elements `upper` and `lower` of each
/// word.
constexpr std::array<u32, kTile> pairSelector(u32 upper, u32 lower) {
  std::array<u32, kTile> selector{};
  for (u32 row = 0; row < kTile; ++row)
    selector[row] = (lower | upper << 16) * 0x0101 + row * 0x04040404 + 0x40004000;
  return selector;
}

[[TILEGEMM_BF16_TARGET]] void unpackBytes(const Panel &panel, unsigned depth, Pairs &pairs) {
  static constexpr auto kFirst = pairSelector(0, 1), kSecond = pairSelector(2, 3);
  const ByteTables &tables = byteTables(panel.format);
  __m512i low0 = _mm512_load_si512(tables.low.data()), low1 = _mm512_load_si512(&tables.low[64]);
  __m512i high0 = _mm512_load_si512(tables.high.data());
  __m512i high1 = _mm512_load_si512(&tables.high[64]);
  __m512i first = _mm512_loadu_si512(kFirst.data()), second = _mm512_loadu_si512(kSecond.data());
  for (size_t word = 0; word < depth / 4; ++word) {
    __m512i bytes = _mm512_loadu_si512(panel.words[word]);
    __m512i low = _mm512_permutex2var_epi8(low0, bytes, low1);
    __m512i high = _mm512_or_si512(_mm512_permutex2var_epi8(high0, bytes, high1),
                                   _mm512_and_si512(bytes, _mm512_set1_epi8(-128)));
    _mm512_store_si512(&pairs[2 * word], _mm512_permutex2var_epi8(low, first, high));
    _mm512_store_si512(&pairs[2 * word + 1], _mm512_permutex2var_epi8(low, second, high));
  }
}

[[TILEGEMM_BF16_TARGET]] void unpackNibbles(const Panel &panel, unsigned depth, Pairs &pairs) {
  __m512i upper = _mm512_loadu_si512(valueTable(panel.format).data());
  __m512i lower = _mm512_srli_epi32(upper, 16);
  for (size_t word = 0; word < depth / 8; ++word) {
    __m512i nibbles = _mm512_loadu_si512(panel.words[word]);
    for (size_t i = 0; i < 4; ++i, nibbles = _mm512_srli_epi32(nibbles, 8))
      _mm512_store_si512(
          &pairs[4 * word + i],
          _mm512_or_si512(_mm512_permutexvar_epi32(nibbles, upper),
                          _mm512_permutexvar_epi32(_mm512_srli_epi32(nibbles, 4), lower)));
  }
}

} // namespace

[[TILEGEMM_BF16_TARGET]] void multiplyAvx512Bf16(TileProduct &product) {
  alignas(64) Pairs a, b;
  (product.a.format == Format::E2M1 ? unpackNibbles : unpackBytes)(product.a, product.depth, a);
  (product.b.format == Format::E2M1 ? unpackNibbles : unpackBytes)(product.b, product.depth, b);
  unsigned blockPairs = product.blockDepth / 2;
  for (unsigned block = 0; block * product.blockDepth < product.depth; ++block) {
    __m512 dots[kTile] = {};
    for (unsigned pair = block * blockPairs; pair < (block + 1) * blockPairs; ++pair) {
      auto right = reinterpret_cast<__m512bh>(_mm512_load_si512(&b[pair]));
#pragma GCC unroll 16
      for (unsigned row = 0; row < kTile; ++row) {
        __m512i left = _mm512_set1_epi32(static_cast<int>(a[pair][row]));
        dots[row] = _mm512_dpbf16_ps(dots[row], right, reinterpret_cast<__m512bh>(left));
      }
    }
    if (product.scaled) {
      __m512 scales = _mm512_load_ps(&product.b.scales[block]);
#pragma GCC unroll 16
      for (unsigned row = 0; row < kTile; ++row)
        dots[row] *= scales * product.a.scales[block][row];
    }
#pragma GCC unroll 16
    for (unsigned row = 0; row < kTile; ++row)
      _mm512_store_ps(&product.sum[row], _mm512_load_ps(&product.sum[row]) + dots[row]);
  }
}

} // namespace tilegemm::emu
#endif
