// Workgroups, and the cluster of them that one host thread runs. A launch without clusters has one
// workgroup in each.
#pragma once

#include "Checks/MulticastLog.h"
#include "Machine/Barrier.h"
#include "Machine/Lds.h"
#include "Machine/Wave.h"

namespace tilegemm::emu {

class Cluster;

/// Sees each instruction once it has run. An observed workgroup runs alone, even if it belongs to
/// a cluster, and leaves out the arithmetic of matrix instructions.
struct Observer {
  /// Of the current instruction.
  u32 ldsCycles = 0;
  u32 multicastMask = 0;
  std::vector<Range> globalRanges;

  virtual ~Observer() = default;
  virtual void finishStep(Wave &wave) = 0;
};

class Workgroup {
public:
  explicit Workgroup(Cluster &cluster);

  Cluster &cluster;
  Launch &launch;
  Statistics &statistics;

  Dim3 position{};
  /// The position inside the cluster, flattened.
  unsigned rank = 0;
  /// The position, flattened with x fastest.
  u64 serial = 0;
  std::deque<Wave> waves;
  Lds lds;
  Barrier barrier{Barrier::Scope::Workgroup};
  u64 matrixInstructions = 0;

  void start(const Dim3 &at);
  void endWave(Wave &wave);

private:
  unsigned liveWaves = 0;
};

class Cluster {
public:
  enum class Outcome : u8 {
    Finished,
    /// It can go on only once global memory changes.
    Spinning,
    /// It has read flags so often that it is probably waiting for another cluster.
    Polling
  };

  explicit Cluster(Launch &launch, Observer *observer = nullptr);

  Launch &launch;
  Observer *const observer;
  Statistics statistics;
  std::deque<Workgroup> workgroups;
  Barrier barrier{Barrier::Scope::Cluster};
  MulticastLog multicasts;
  /// Since run() was called.
  bool changedMemory = false;
  u64 flagReads = 0;

  /// Whether the launch has clusters.
  bool isReal() const { return volume(launch.request.cluster) > 1; }

  /// `origin` is the position of the first workgroup.
  void start(const Dim3 &origin);
  /// Interleaves the waves in the order that the seed gives. Throws a fault.
  Outcome run();
  /// Where each wave that has not ended is, a line for each.
  std::string describeWaves() const;

private:
  Wave *pickWave();
  bool isSpinning();

  std::vector<Wave *> waves;
  Random random{0};
  std::map<u64, unsigned> roundsByStates;
};

} // namespace tilegemm::emu
