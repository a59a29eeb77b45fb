// The names by which a caller says what each value of a scale covers, and how it is rounded.
#pragma once

#include "tilegemm/Abi/Format.h"

#include <optional>
#include <vector>

namespace tilegemm {

struct Scaling {
  std::string_view name;
  int rowBlock, kBlock;
  bool isCommon = false; ///< Public quantisers produce it, and so does ours.
  /// If the name stands for the types as well as the blocks.
  std::optional<BlockFormat> format;
};

/// The rows, and the elements of K, that one value of a scale may cover. Where a shape fits two of
/// them, the earlier is meant.
inline constexpr std::array kRowBlocks{kWholeAxis, 1, 128, 64, 32};
inline constexpr std::array kKBlocks{kWholeAxis, 128, 64, 32};

/// Every pair of those, and every block format. The first name of a pair is the one in messages.
std::span<const Scaling> allScalings();

/// The block formats whose scales have this type.
std::vector<BlockFormat> blockFormatsWith(ElementType scale);

/// The row of the block format that has such scales, or null. No two formats have the same.
const Scaling *findBlockFormat(ElementType scale, int kBlock);

/// Whether such scales are bytes that a kernel can fetch four at a time: MX's, or a block format's.
bool fillsWords(ElementType scale, int kBlock);

/// Refuses the scale of the tensor `name` unless it goes with any elements, or is with these a
/// block format.
Result<> verifyScaling(std::string_view name, ElementType element, ElementType scale, int rowBlock,
                       int kBlock);

/// `Nearest` gives the scale amax / max. The others give a power of two: `Up` the least that never
/// saturates, and the rest 2^(e - emax), with e the exponent of amax rounded as they say.
enum class ScaleRounding : uint8_t { Nearest, Floor, Up, Ceil, Even };

template <>
struct Names<ScaleRounding> {
  static constexpr std::array all{"nearest", "floor", "up", "ceil", "even"};
};

} // namespace tilegemm
