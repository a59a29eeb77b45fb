// The part of a chip that a launch may use: a partition, a model with fewer units, or a cap.
#pragma once

#include "tilegemm/Chips/Target.h"

#include <algorithm>

namespace tilegemm {

struct ChipShare {
  int computeUnits = 0;
  int dies = 0;
  int maxWorkgroups = 0; ///< The caller's cap, or 0.

  /// For a device that reports `computeUnits`, or with 0 for the whole chip. AMD's partition modes
  /// deal out whole dies, so the units tell how many there are.
  static ChipShare of(const Target &target, int computeUnits = 0, int maxWorkgroups = 0) {
    const int units = computeUnits > 0 ? computeUnits : target.computeUnits;
    const int unitsInDie = target.computeUnits / target.dies;
    return {units, std::min((units + unitsInDie - 1) / unitsInDie, target.dies), maxWorkgroups};
  }

  /// The chip that a cost model should have in mind.
  Target narrow(Target target) const {
    target.computeUnits = maxWorkgroups > 0 ? std::min(computeUnits, maxWorkgroups) : computeUnits;
    target.dies = std::min(dies, target.computeUnits);
    return target;
  }

  bool operator==(const ChipShare &) const = default;
};

} // namespace tilegemm
