// The rates and latencies of an AMD chip, which the cost model and the timing model share.
#pragma once

#include "tilegemm/Chips/Target.h"

#include <algorithm>
#include <span>

namespace tilegemm {

constexpr int kLineBytes = 128;   ///< Of every cache.
constexpr int kSegmentBytes = 64; ///< What one request to the vector cache can carry.

/// A time is that of a benchmark which rotates through at most this many copies of its operands,
/// as aiter's and gemm-bench do. Small operands then stay in the last-level cache.
constexpr int kRotatedCopies = 100;

/// The values that a calibration may change.
struct Rates {
  double launchNs = 0;
  double clearNs = 0;     ///< A fill that comes before the kernel.
  double dispatchNs = 0;  ///< From the end of one workgroup to the start of the next.
  double fetchNs = 0;     ///< For each 64 bytes of code that a compute unit has not yet run.
  double l2LatencyNs = 0; ///< Each latency adds to that of the level before.
  double fabricLatencyNs = 0;
  double memoryLatencyNs = 0;
  double queueingNs = 0;        ///< What a miss takes longer when L2 is as busy as it can be.
  double requestCycles = 0;     ///< The vector cache's time for each segment.
  double memoryIssueCycles = 0; ///< How long a global access holds up its wave.
  double ldsIssueCycles = 0;    ///< Likewise for LDS.
  double bytesInFlight = 0;     ///< Between one compute unit and L2.
  double lateShare = 0;         ///< Of the reads of a shared line, those that find it in L2.
  double l2BytesPerCycle = 0;   ///< For one die.
  double fabricBytesPerNs = 0;  ///< L2 misses, for the chip.
  double memoryBytesPerNs = 0;
  double storeBytesPerNs = 0;
  double atomicBytesPerNs = 0;
  double driftRounds = 0; ///< Rounds after which half of the units have fallen out of step.
  /// The power limit: a cycle is longer by this share when every matrix unit is always busy...
  double matrixSlowdown = 0;
  /// ...and by this one when L2 delivers 64 bytes to every compute unit in every cycle.
  double trafficSlowdown = 0;

  /// The mean latency of a line that is new to the workgroup. Most of those that share a line ask
  /// for it while it is on its way, and so wait as long as the first.
  double missNs(double uncached, double traffic, double distinctInDie) const {
    double beyondL2 = fabricLatencyNs + memoryLatencyNs * uncached + queueingNs * traffic;
    return l2LatencyNs + beyondL2 * (1 - lateShare * (1 - distinctInDie));
  }

  /// For one of `units` that stream at once. A unit has room for only so many lines in flight, so
  /// latency bounds its bandwidth too.
  double nsPerNewByte(double latencyNs, double units, double fromFabric, double fromMemory) const {
    return std::max({latencyNs / bytesInFlight, units * fromFabric / fabricBytesPerNs,
                     units * fromMemory / memoryBytesPerNs});
  }

  /// The share of the units that store their results together, over a launch of so many rounds.
  double inStepShare(double rounds) const { return 1 / (1 + rounds / 2 / driftRounds); }
};

struct RateField {
  const char *name;
  double Rates::*member;
};
std::span<const RateField> rateFields();

struct Machine {
  std::string_view target;
  bool calibrated;
  int issueCycles; ///< Between two instructions of one wave.
  int maxWavesPerSimd;
  int registerGranule;
  int ldsGranuleBytes;
  double lastLevelCacheBytes;
  double ldsPipes; ///< LDS cycles that are served in one clock.
  int ldsLatencyCycles;
  int branchCycles;
  int barrierCycles;
  int requestQueueCycles; ///< Work that can wait at the vector cache before a wave stalls.
  Rates rates;
  /// From the end of a launch to the start of one that waits for it: the caches are written back
  /// and invalidated, and the next packet is read. A kernel's published time leaves it out.
  double launchGapNs = 0;

  double uncachedShare(double operandBytes) const {
    return std::max(0.0, 1 - lastLevelCacheBytes / (kRotatedCopies * operandBytes));
  }
};

bool hasMachine(const Target &target);
const Machine &machineOf(const Target &target);

/// The workgroups that fit on a compute unit together, and at least one.
int residentPerUnit(const Target &target, int waves, int registersPerLane, int sharedBytes);

} // namespace tilegemm
