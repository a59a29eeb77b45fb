// How values lie in memory: element types, and the orders of pre-shuffled tensors.
#pragma once

#include "tilegemm/Support/Names.h"

#include <cstdint>
#include <span>

namespace tilegemm {

enum class ElementType : uint8_t { E4M3, E5M2, E2M1, E8M0, BF16, F16, F32, I32, I64 };

template <>
struct Names<ElementType> {
  static constexpr std::array all{"e4m3", "e5m2", "e2m1", "e8m0", "bf16",
                                  "f16",  "f32",  "i32",  "i64"};
};

int bitWidth(ElementType type);

/// Refuses a `type` that is not among `allowed`, in a message about the tensor `name`.
Result<> verifyType(std::string_view name, ElementType type, std::span<const ElementType> allowed);

inline constexpr std::array kOperandTypes{ElementType::E4M3, ElementType::E5M2, ElementType::E2M1};
inline constexpr std::array kScaleTypes{ElementType::F32, ElementType::BF16, ElementType::F16,
                                        ElementType::E8M0};
/// A product's a may also have 16 bits, and its scales may also be those of a `BlockFormat`.
inline constexpr std::array kProductATypes{ElementType::E4M3, ElementType::E5M2, ElementType::E2M1,
                                           ElementType::BF16, ElementType::F16};
inline constexpr std::array kProductScaleTypes{
    ElementType::F32, ElementType::BF16, ElementType::F16, ElementType::E8M0, ElementType::E4M3};
inline constexpr std::array kFloatTypes{ElementType::BF16, ElementType::F16, ElementType::F32};
inline constexpr std::array kIndexTypes{ElementType::I32, ElementType::I64};

/// Elements of one type, with a scale of one byte for each 16 or 32 of a row. Matrix instructions
/// that take it do so only as a whole. MX is none, since its scales go with any elements.
struct BlockFormat {
  ElementType element; ///< E2M1; or under E8M0 scales, also FP8.
  ElementType scale;   ///< E4M3 or E8M0.
  int block;

  /// A scale that is no power of two has too little range by itself. So it is rounded to nearest,
  /// relative to one f32 for the matrix.
  bool hasGlobalScale() const { return scale != ElementType::E8M0; }

  bool operator==(const BlockFormat &) const = default;
};

/// The widest access that one lane can make to global or shared memory.
constexpr int kChunkBytes = 16;

/// `Tiled16` is aiter's (16,16) weight shuffle: 16 rows by 16 bytes lie together.
enum class WeightOrder : uint8_t { Plain, Tiled16 };

/// `Strided` scales lie as their strides say. The others are E8M0 shuffles of 32 rows by 8 blocks
/// (gfx950) or 4 blocks (gfx1250).
enum class ScaleOrder : uint8_t { Strided, N32K8, N32K4 };

/// As a block size: one scale covers the whole axis.
constexpr int kWholeAxis = 0;

/// How a matrix of rows by columns lies in global memory. For a and b, the columns are K.
enum class Storage : uint8_t {
  Rows,    ///< Each row is contiguous.
  Columns, ///< Each column is contiguous.
  Tiled16,
  // Scales
  Strided,
  Words, ///< MX scales whose rows are whole, aligned words of 4 bytes.
  N32K8,
  N32K4,
};

constexpr bool isScaleStorage(Storage storage) { return storage >= Storage::Strided; }
constexpr bool isShuffled(Storage storage) {
  return storage == Storage::Tiled16 || storage == Storage::N32K8 || storage == Storage::N32K4;
}

template <>
struct Names<Storage> {
  static constexpr std::array all{"rows",  "columns", "tiled16", "strided",
                                  "words", "n32k8",   "n32k4"};
};
template <>
struct Names<WeightOrder> {
  static constexpr std::array all{"plain", "tiled16"};
};
template <>
struct Names<ScaleOrder> {
  static constexpr std::array all{"strided", "n32k8", "n32k4"};
};

} // namespace tilegemm
