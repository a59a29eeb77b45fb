// Replays workgroups on one compute unit, instruction by instruction.
#pragma once

#include "tilegemm/Timing/Estimate.h"

namespace tilegemm::timing {

/// Workgroups that start together, and what the rest of the chip is doing meanwhile.
struct Round {
  int workgroups = 1;    ///< On this compute unit.
  double busyUnits = 1;  ///< Compute units that make the same demands on memory.
  bool coldCode = false; ///< Whether the instruction cache starts empty.
  double clockGHz = 0;
  double uncached = 1; ///< The share of the operands that the last-level cache does not hold.
  double inStep = 1;   ///< The share of the busy units that store their results when this one does.
  double traffic = 0;  ///< Reads of L2, as a share of one segment for each unit in each cycle.
};

Profile simulateRound(const Trace &trace, const WorkgroupTrace &workgroup, const Machine &machine,
                      const Round &round);

} // namespace tilegemm::timing
