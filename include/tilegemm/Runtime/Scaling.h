// The names by which a caller says what each value of a scale covers.
#pragma once

#include "tilegemm/Config/Problem.h"

#include <array>

namespace tilegemm {

struct Scaling {
  std::string_view name;
  int rowBlock, kBlock;
  bool isCommon = false; ///< Public quantisers produce it.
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

/// `what` names the flag or field in the error.
Result<const Scaling *> findScaling(std::string_view name, std::string_view what);

const Scaling &scalingOf(const Scale &scale);

/// A scale whose shape has two readings that give different products.
struct AmbiguousScale {
  int rank = 0;
  std::array<int64_t, 3> shape{};
  const Scaling *taken = nullptr, *rival = nullptr;
  bool rivalIsPerGroup = false;

  bool operator==(const AmbiguousScale &) const = default;
};

} // namespace tilegemm
