// A closed form of the timing model for the AMD targets, quick enough to rank every candidate.
#pragma once

#include "StepCost.h"
#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"

#include <array>

namespace tilegemm {

class CostModel {
public:
  CostModel(const Problem &problem, const Target &target, const Sizes &sizes);

  /// Fastest when configs that differ only in their work split come one after another.
  double nanoseconds(const KernelConfig &config);

private:
  /// Workgroups that run at the same time.
  struct Round {
    double perUnit = 1;
    double busyUnits = 1;
    double steps = 1;
    double inStep = 1;     ///< The share of the units that store at the same time.
    double neighbours = 0; ///< Further workgroups on each unit, which share the caches.
  };

  /// How long a round takes, and for how much of that a unit's memory path and its SIMDs are busy.
  struct Times {
    double whole, memory, arithmetic;
  };

  double scanNs() const;
  double rowsInTile(const KernelConfig &config) const;
  double storedBytes(const KernelConfig &config) const;
  double rowTilesOf(int tileRows) const;
  double distinctShare(const KernelConfig &config, double workgroups) const;
  Times timesOf(const KernelConfig &config, const Round &round) const;
  double roundNs(const KernelConfig &config, const Round &round) const {
    return timesOf(config, round).whole;
  }
  double refillNs(const KernelConfig &config, Round round, double further) const;
  double combineNs(const KernelConfig &config, double parts, double workgroups) const;

  const Problem &problem;
  const Target &target;
  const Machine &machine;
  Sizes sizes;
  /// Without it, groups are taken to be of equal size, and none empty.
  std::optional<UnevenGroups> uneven;
  double groups = 1, rows = 1, n, k;
  double uncached = 1;
  // Kept from one config to the next.
  KernelConfig loop;
  StepCost step;
  double resident = 1;
  /// `rowTilesOf` for each multiple of 16 rows, or 0 before it is asked for.
  mutable std::array<double, 64> unevenTiles{};
};

} // namespace tilegemm
