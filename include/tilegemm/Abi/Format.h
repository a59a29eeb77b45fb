// How values lie in memory: element types, and the orders of pre-shuffled tensors.
#pragma once

#include "tilegemm/Support/Names.h"

#include <cstdint>

namespace tilegemm {

enum class ElementType : uint8_t { E4M3, E5M2, E2M1, E8M0, BF16, F16, F32, I32, I64 };

template <>
struct Names<ElementType> {
  static constexpr std::array all{"e4m3", "e5m2", "e2m1", "e8m0", "bf16",
                                  "f16",  "f32",  "i32",  "i64"};
};

int bitWidth(ElementType type);

/// The widest access that one lane can make to global or shared memory.
constexpr int kChunkBytes = 16;

/// `Tiled16` is aiter's (16,16) weight shuffle: 16 rows by 16 bytes lie together.
enum class WeightOrder : uint8_t { Plain, Tiled16 };

/// `Strided` scales lie as their strides say. The others are E8M0 shuffles of 32 rows by 8 blocks
/// (gfx950) or 4 blocks (gfx1250).
enum class ScaleOrder : uint8_t { Strided, N32K8, N32K4 };

/// As a block size: one scale covers the whole axis.
constexpr int kWholeAxis = 0;

template <>
struct Names<WeightOrder> {
  static constexpr std::array all{"plain", "tiled16"};
};
template <>
struct Names<ScaleOrder> {
  static constexpr std::array all{"strided", "n32k8", "n32k4"};
};

} // namespace tilegemm
