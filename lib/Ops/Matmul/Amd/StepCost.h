// What one K step of one workgroup costs, whatever else runs on the chip.
#pragma once

#include "tilegemm/Chips/AmdCosts.h"
#include "tilegemm/Chips/Machine.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm {

struct StepCost {
  double matrixCycles = 0;
  double busyCycles = 0;  ///< Of the unit's most loaded pipe.
  double aloneCycles = 0; ///< When no other workgroup fills its gaps.
  double copyIssueCycles = 0;
  double firstIssueCycles = 0; ///< For the copies that only a tile's first step has.
  double aBytes = 0, bBytes = 0;
  double refetchedBytes = 0; ///< In cache lines that an earlier step used a part of.
  double stepsInFlight = 1;
};

/// `rows` are those of one group, which may not fill a tile.
StepCost costOfStep(const Problem &problem, const KernelConfig &config, const Target &target,
                    double rows, const AmdCosts &costs);

/// Two things that overlap, but not perfectly.
double overlap(double first, double second);
/// Stages of a pipeline. The slowest sets the pace, and any that come close hold it up at times.
double bottleneck(std::initializer_list<double> times);

} // namespace tilegemm
