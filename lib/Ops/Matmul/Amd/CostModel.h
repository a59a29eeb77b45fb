// The cost model for one guess at the sizes of the groups.
#pragma once

#include "StepCost.h"
#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"

#include <array>

namespace tilegemm {

class CostModel {
public:
  CostModel(const Problem &problem, const Target &target, const Sizes &sizes, UnevenGroups likely,
            const AmdCosts &costs);

  double nanoseconds(const KernelConfig &config);

private:
  /// Workgroups that run at the same time.
  struct Round {
    double perUnit = 1;
    double busyUnits = 1;
    double steps = 1;
    double inStep = 1;     ///< The share of the units that store at the same time.
    double neighbours = 0; ///< Further workgroups on each unit, which share the caches.
    double workShare = 1;  ///< What is left of the multiplies after empty halves are skipped.
  };

  /// How long a round takes, and for how much of that a unit's memory path and its SIMDs are busy.
  struct Times {
    double whole, memory, arithmetic;
    double hidden; ///< What a walk saves of `whole` from its second tile on.
  };

  /// The rows of tiles of one height, over all groups.
  struct RowTiles {
    double count = 0;
    double deviation = 0; ///< Of `count`, from one call to the next.
    double halfEmpty = 0; ///< The share of them that have no rows in their lower half.
  };

  double scanNs() const;
  double rowsInTile(const KernelConfig &config) const;
  double storedBytes(const KernelConfig &config) const;
  RowTiles countRowTiles(int height) const;
  RowTiles rowTilesOf(int height) const;
  double distinctShare(const KernelConfig &config, double workgroups) const;
  Times timesOf(const KernelConfig &config, const Round &round) const;
  double roundNs(const KernelConfig &config, const Round &round) const {
    return timesOf(config, round).whole;
  }
  double refillNs(const KernelConfig &config, Round round, double further) const;
  double combineNs(const KernelConfig &config, double parts, double workgroups) const;
  double streamNs(const KernelConfig &config, double tiles) const;
  double tilesNs(const KernelConfig &config, double tiles) const;
  void enterLoop(const KernelConfig &config);

  const Problem &problem;
  const Target &target;
  const Machine &machine;
  Sizes sizes;
  const AmdCosts &costs;
  UnevenGroups likely;
  double groups, rows, n, k; ///< `rows` and `k` are the means over the groups that have rows.
  double uncached = 1;
  // Kept from one config to the next.
  KernelConfig loop;
  StepCost step;
  double resident = 1;
  bool runsOn = false;
  /// For each multiple of 16 rows, once it has been asked for.
  mutable std::array<RowTiles, 64> byHeight{};
};

} // namespace tilegemm
