// A split barrier, and the knowledge that it carries from those who signal to those who wait.
#pragma once

#include "Checks/Visibility.h"

namespace tilegemm::emu {

/// How far a wave's memory accesses had got when it signalled.
struct Progress {
  QueueCounts completed;
  u32 ldsIssued = 0;
};

class Barrier {
public:
  /// A member of the workgroup's barrier is a wave, and a member of the cluster's is a workgroup.
  enum class Scope : u8 { Workgroup, Cluster };

  explicit Barrier(Scope scope) : scope(scope) {}

  void reset(unsigned members);
  /// Returns whether this is the round's first signal.
  bool signal(Wave &wave);
  /// Takes out the member that `wave` was the last of.
  void leave(const Wave &wave);
  /// Whether a round has ended since the wave last passed.
  bool isOpenTo(const Wave &wave) const;
  bool tryPass(Wave &wave) const;

private:
  unsigned memberOf(const Wave &wave) const;
  void collect(const Wave &wave);
  void finishRoundIfComplete();

  struct Knowledge {
    std::vector<Progress> waves;
    Clock observed;
    Clock acquired;
  };

  Scope scope;
  u64 present = 0;
  u64 signalled = 0;
  u32 round = 0;
  std::array<u32, kMaxWaves> roundsSignalled{};
  Knowledge gathering;
  Knowledge published;
};

} // namespace tilegemm::emu
