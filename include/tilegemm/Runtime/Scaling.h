// Finds the scaling that a caller names, or that a scale's shape could mean.
#pragma once

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Config/Problem.h"

#include <array>

namespace tilegemm {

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
