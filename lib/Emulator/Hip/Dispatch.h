// Hands out the clusters of a running launch. The scheduler's lock guards it.
#pragma once

#include "Machine/Cluster.h"

#include <chrono>

namespace tilegemm::emu {

class Dispatch {
public:
  /// A cluster to run until it ends or has to wait for another.
  struct Turn {
    std::unique_ptr<Cluster> cluster;
    /// Set if the cluster is yet to start.
    std::optional<Dim3> origin;
    /// The scheduler's count of changes to memory when the turn began.
    u64 epoch = 0;
    Cluster::Outcome outcome = Cluster::Outcome::Finished;
    std::optional<Failure> failure;
  };

  Dispatch(LaunchRequest request, std::vector<Range> memory);

  Launch launch;
  std::optional<Failure> failure;

  bool hasTurn(u64 epoch) const;
  Turn takeTurn(u64 epoch);
  /// Needs no lock.
  void run(Turn &turn);
  /// Returns whether the turn may have freed a cluster that was spinning.
  bool finishTurn(Turn turn);

  bool isOver() const { return running == 0 && (failure || finished == launch.clusterCount()); }
  bool hasWaitingClusters() const { return !waiting.empty(); }
  /// Stops the running clusters, and keeps the first cause.
  void fail(const Failure &cause);
  void failAsDeadlocked();
  u64 finishedWorkgroups() const { return finished * volume(launch.request.cluster); }
  std::string report();
  /// HIP's calls return only a status, so the text of a fault and of warnings goes to stderr too.
  void log();

private:
  bool canStartAnother() const;

  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  /// Cluster i of the seeded order is (first + i * step) % count.
  u64 first;
  u64 step;
  /// How many clusters the chip holds at once.
  u64 capacity;
  u64 started = 0;
  u64 finished = 0;
  unsigned running = 0;
  std::deque<Turn> waiting;
  std::vector<std::unique_ptr<Cluster>> spare;
};

} // namespace tilegemm::emu
