// The names by which a caller says what each value of a scale covers, and how it is rounded.
#pragma once

#include "tilegemm/Abi/Format.h"

namespace tilegemm {

struct Scaling {
  std::string_view name;
  int rowBlock, kBlock;
  bool isCommon = false; ///< Public quantisers produce it, and so does ours.
};

/// Every pair of blocks that a kernel takes. The first name of a pair is the one in messages.
inline constexpr std::array kScalings{Scaling{"tensor", kWholeAxis, kWholeAxis, true},
                                      Scaling{"row", 1, kWholeAxis, true},
                                      Scaling{"1x128", 1, 128, true},
                                      Scaling{"128x128", 128, 128, true},
                                      Scaling{"mx", 1, 32, true},
                                      Scaling{"1x32", 1, 32},
                                      Scaling{"128x32", 128, 32},
                                      Scaling{"128xall", 128, kWholeAxis},
                                      Scaling{"allx128", kWholeAxis, 128},
                                      Scaling{"allx32", kWholeAxis, 32}};

/// `Nearest` gives the scale amax / max. The others give a power of two: `Up` the least that never
/// saturates, and the rest 2^(e - emax), with e the exponent of amax rounded as they say.
enum class ScaleRounding : uint8_t { Nearest, Floor, Up, Ceil, Even };

template <>
struct Names<ScaleRounding> {
  static constexpr std::array all{"nearest", "floor", "up", "ceil", "even"};
};

} // namespace tilegemm
