// Notices when a wave comes round a loop with every register unchanged. From there only a change
// in memory can get it out.
#pragma once

#include "Code/Instruction.h"

namespace tilegemm::emu {

class SpinDetector {
public:
  /// Call it on each backward jump.
  bool repeats(const Wave &wave);

  // For Cluster, which decides whether all its waves are stuck.
  /// A hash of the state that came round again, or 0.
  u64 repeatedState = 0;
  u64 executedAtRound = 0;

private:
  u64 jumps = 0;
  const Instruction *target = nullptr;
  std::array<u32, kFirstVector> scalars{};
  u64 vectorHash = 0;
};

} // namespace tilegemm::emu
