// Whether a config can compute a problem on a target. This is where the axes interact.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm {

/// The rules that need no problem: divisibility, counts and cluster shape.
Result<> verifyConfigShape(const KernelConfig &config, const Target &target);

/// The rules for an epilogue: gate and up must meet in one lane, a block of the result must lie in
/// one of the tile's parts, and only what is linear may run on partial sums.
Result<> verifyEpilogueFits(const Problem &problem, const KernelConfig &config);

/// Every rule. The error explains the refusal.
Result<> verifyConfig(const Problem &problem, const KernelConfig &config, const Target &target);

/// Exactly what the generated kernel declares. The config's shape must be legal.
int sharedBytes(const Problem &problem, const KernelConfig &config, const Target &target);

/// Vector registers for each lane.
struct RegisterEstimate {
  int accumulators = 0;
  int others = 0;

  int total() const { return accumulators + others; }
};

/// An upper estimate. The config's shape must be legal.
RegisterEstimate estimateRegisters(const Problem &problem, const KernelConfig &config,
                                   const Target &target);

/// The fewest elements of K between two promotions, or 0 if no scale is promoted.
int promotionInterval(const Problem &problem, const Target &target);

} // namespace tilegemm
