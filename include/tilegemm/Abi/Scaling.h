// The names by which a caller says what each value of a scale covers, and how it is rounded.
#pragma once

#include "tilegemm/Abi/Format.h"

namespace tilegemm {

struct Scaling {
  std::string_view name;
  int rowBlock, kBlock;
  bool isCommon = false; ///< Public quantisers produce it, and so does ours.
};

/// The rows, and the elements of K, that one value of a scale may cover. Where a shape fits two of
/// them, the earlier is meant.
inline constexpr std::array kRowBlocks{kWholeAxis, 1, 128, 64, 32};
inline constexpr std::array kKBlocks{kWholeAxis, 128, 64, 32};

/// Every pair of those, and NVFP4's. The first name of a pair is the one in messages.
inline constexpr auto kScalings = std::to_array<Scaling>({
    {"tensor", kWholeAxis, kWholeAxis, true},
    {"row", 1, kWholeAxis, true},
    {"1x128", 1, 128, true},
    {"128x128", 128, 128, true},
    {"mx", 1, 32, true},
    {"nvfp4", 1, kNvfp4Block, true},
    {"1x32", 1, 32},
    {"128x32", 128, 32},
    {"128xall", 128, kWholeAxis},
    {"allx128", kWholeAxis, 128},
    {"allx32", kWholeAxis, 32},
    {"1x64", 1, 64},
    {"32x32", 32, 32},
    {"32x64", 32, 64},
    {"32x128", 32, 128},
    {"32xall", 32, kWholeAxis},
    {"64x32", 64, 32},
    {"64x64", 64, 64},
    {"64x128", 64, 128},
    {"64xall", 64, kWholeAxis},
    {"128x64", 128, 64},
    {"allx64", kWholeAxis, 64},
});

/// `Nearest` gives the scale amax / max. The others give a power of two: `Up` the least that never
/// saturates, and the rest 2^(e - emax), with e the exponent of amax rounded as they say.
enum class ScaleRounding : uint8_t { Nearest, Floor, Up, Ceil, Even };

template <>
struct Names<ScaleRounding> {
  static constexpr std::array all{"nearest", "floor", "up", "ceil", "even"};
};

} // namespace tilegemm
