// Finds the scaling that a caller names, or that a scale's shape could mean.
#pragma once

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <array>

namespace tilegemm {

/// `what` names the flag or field in the error.
Result<const Scaling *> findScaling(std::string_view name, std::string_view what);

const Scaling &scalingOf(const Scale &scale);

/// How a result can be quantised: a scale of this type for each block of a row's columns.
struct OutScaling {
  std::string_view name;
  int block;
  ElementType type;
};

inline constexpr std::array kOutScalings{OutScaling{"1x128", 128, ElementType::F32},
                                         OutScaling{"mx", 32, ElementType::E8M0}};

Result<const OutScaling *> findOutScaling(std::string_view name);

/// A scale whose shape has two readings that give different products.
struct AmbiguousScale {
  int rank = 0;
  std::array<int64_t, 3> shape{};
  const Scaling *taken = nullptr, *rival = nullptr;
  bool rivalIsPerGroup = false;

  bool operator==(const AmbiguousScale &) const = default;
};

/// Gives both readings.
void warnOfAmbiguousScale(const AmbiguousScale &scale, const char *operand, const char *rowAxis);
/// The same for each of a matmul's scales that has two.
void warnOfAmbiguousScales(const std::optional<AmbiguousScale> &ofA,
                           const std::optional<AmbiguousScale> &ofB);

} // namespace tilegemm
