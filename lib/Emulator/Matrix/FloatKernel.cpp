// multiply() in float arithmetic, for 8-bit and 4-bit elements. Their products are exact, so a
// fused multiply-add gives the same bits as a multiply and an add.
#include "Matrix/Kernels.h"

namespace tilegemm::emu {
namespace {

using Values = std::array<std::array<float, kTile>, kMaxDepth>;

template <unsigned Width>
struct Vectors {
  // An alias declaration would lose the attribute in GCC.
  typedef float Floats __attribute__((vector_size(Width * 4))); // NOLINT(modernize-use-using)
  typedef i32 Words __attribute__((vector_size(Width * 4)));    // NOLINT(modernize-use-using)
};

template <unsigned Width, Format Kind>
[[gnu::always_inline]] inline void unpackAs(const Panel &panel, unsigned depth, Values &values) {
  using Floats = typename Vectors<Width>::Floats;
  using Words = typename Vectors<Width>::Words;
  constexpr int kBits = bitsOf(Kind), kPerWord = 32 / kBits;
  constexpr int kMantissa = Kind == Format::E4M3 ? 3 : Kind == Format::E5M2 ? 2 : 1;
  constexpr int kBias = (1 << (kBits - kMantissa - 2)) - 1;
  constexpr float kSmallest = 1.0F / (1 << (kBias + kMantissa - 1));
  for (unsigned word = 0; word < depth / kPerWord; ++word) {
    for (unsigned row = 0; row < kTile; row += Width) {
      Words packed;
      std::memcpy(&packed, panel.words[word] + row, sizeof(packed));
      for (int i = 0; i < kPerWord; ++i, packed >>= kBits) {
        Words magnitude = packed & ((1 << (kBits - 1)) - 1);
        Words normal = (magnitude << (23 - kMantissa)) + ((127 - kBias) << 23);
        Floats denormal = __builtin_convertvector(magnitude, Floats) * kSmallest;
        Words bits = magnitude < (1 << kMantissa) ? reinterpret_cast<Words>(denormal) : normal;
        if constexpr (Kind != Format::E2M1)
          bits |= (magnitude >= (Kind == Format::E4M3 ? 0x7F : 0x7C)) & 0x7F800000;
        bits |= (packed >> (kBits - 1)) << 31;
        std::memcpy(&values[word * kPerWord + i][row], &bits, sizeof(bits));
      }
    }
  }
}

template <unsigned Width>
[[gnu::always_inline]] inline void unpack(const Panel &panel, unsigned depth, Values &values) {
  if (panel.format == Format::E4M3)
    unpackAs<Width, Format::E4M3>(panel, depth, values);
  else if (panel.format == Format::E5M2)
    unpackAs<Width, Format::E5M2>(panel, depth, values);
  else
    unpackAs<Width, Format::E2M1>(panel, depth, values);
}

/// Adds one block's scaled dot products to some sums.
template <typename Floats>
[[gnu::always_inline]] inline void addBlock(TileProduct &product, unsigned block, unsigned row,
                                            unsigned column, Floats &dot) {
  Floats sum, scale;
  if (product.scaled) {
    std::memcpy(&scale, &product.b.scales[block][column], sizeof(scale));
    dot *= scale * product.a.scales[block][row];
  }
  std::memcpy(&sum, &product.sum[row][column], sizeof(sum));
  sum += dot;
  std::memcpy(&product.sum[row][column], &sum, sizeof(sum));
}

template <unsigned Width>
[[gnu::always_inline]] inline void multiplyFloats(TileProduct &product) {
  using Floats = typename Vectors<Width>::Floats;
  constexpr unsigned kRows = 8;
  alignas(64) Values a, b;
  unpack<Width>(product.a, product.depth, a);
  unpack<Width>(product.b, product.depth, b);
  for (unsigned block = 0; block * product.blockDepth < product.depth; ++block) {
    for (unsigned top = 0; top < kTile; top += kRows) {
      for (unsigned column = 0; column < kTile; column += Width) {
        Floats dots[kRows] = {};
        for (unsigned k = block * product.blockDepth; k < (block + 1) * product.blockDepth; ++k) {
          Floats right;
          std::memcpy(&right, &b[k][column], sizeof(right));
#pragma GCC unroll 8
          for (unsigned row = 0; row < kRows; ++row)
            dots[row] += right * a[k][top + row];
        }
#pragma GCC unroll 8
        for (unsigned row = 0; row < kRows; ++row)
          addBlock(product, block, top + row, column, dots[row]);
      }
    }
  }
}

} // namespace

void multiplyPortable(TileProduct &product) { multiplyFloats<4>(product); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiplyAvx2(TileProduct &product) { multiplyFloats<8>(product); }
[[gnu::target("avx512f")]] void multiplyAvx512(TileProduct &product) {
  multiplyFloats<16>(product);
}
#endif

} // namespace tilegemm::emu
