// Replays workgroups on one compute unit, instruction by instruction.
#pragma once

#include "tilegemm/Timing/Estimate.h"

namespace tilegemm::timing {

/// What the rest of the chip is doing meanwhile.
struct Surroundings {
  double busyUnits = 1; ///< Compute units that make the same demands on memory.
  double clockGHz = 0;
  double uncached = 1; ///< The share of the operands that the last-level cache does not hold.
  double traffic = 0;  ///< Reads of L2, as a share of one segment for each unit in each cycle.
};

/// One workgroup.
struct Job {
  const WorkgroupTrace *waves = nullptr;
  Sharing sharing;
  bool isCold = false; ///< Whether it is among the launch's first, which find the caches empty.
  double inStep = 1;   ///< The share of the busy units that store their results when it does.
};

/// The first jobs start together, as many as fit. Each of the others takes the place of one that
/// has ended.
Profile simulateUnit(const Trace &trace, std::span<const Job> jobs, const Machine &machine,
                     const Surroundings &chip);

} // namespace tilegemm::timing
