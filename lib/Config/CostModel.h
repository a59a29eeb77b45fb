// A closed form of the timing model for the AMD targets, quick enough to rank every candidate.
#pragma once

#include "tilegemm/Config/KernelConfig.h"
#include "tilegemm/Config/Machine.h"

namespace tilegemm {

class CostModel {
public:
  CostModel(const Problem &problem, const Target &target, const Sizes &sizes);

  /// Fastest when configs that differ only in their work split come one after another.
  double nanoseconds(const KernelConfig &config);

private:
  /// One K step of one workgroup.
  struct Step {
    double matrixCycles = 0;
    double busyCycles = 0;  ///< Of the unit's most loaded pipe.
    double aloneCycles = 0; ///< When no other workgroup fills its gaps.
    double aBytes = 0, bBytes = 0;
    double refetchedBytes = 0; ///< In cache lines that an earlier step used a part of.
    double stepsInFlight = 1;
    double resident = 1; ///< Workgroups that fit on a unit.
  };

  /// Workgroups that run at the same time.
  struct Round {
    double perUnit = 1;
    double busyUnits = 1;
    double steps = 1;
    double inStep = 1; ///< The share of the units that store at the same time.
  };

  Step describeStep(const KernelConfig &config) const;
  double distinctShare(const KernelConfig &config, double workgroups) const;
  double roundNs(const KernelConfig &config, const Round &round) const;
  double combineNs(const KernelConfig &config, double parts, double workgroups) const;

  const Problem &problem;
  const Target &target;
  const Machine &machine;
  // Groups are taken to be of equal size, and none empty.
  double groups = 1, rows = 1, n, k;
  double uncached = 1;
  KernelConfig loop;
  Step step;
};

} // namespace tilegemm
