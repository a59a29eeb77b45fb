// Finds out which workgroups of a launch have work, and what they share.
#include "Queues.h"
#include "tilegemm/Chips/Machine.h"

#include <algorithm>
#include <map>

namespace tilegemm::timing {
namespace {

constexpr int kMostSplits = 64;
constexpr int64_t kMostProbes = 512;
/// An uneven launch has its busy workgroups first. If so many have no matrix instruction, none has.
constexpr int64_t kMostWithoutMatrix = 2;
/// A tile's first step reads a whole line for each row's scale, which later steps use again. With
/// few rows and distinct weights, that step alone would make the weights look shared. So an uneven
/// launch's workgroups are compared over this many more instructions.
constexpr size_t kFurtherSteps = 1200;

class Capture {
public:
  Capture(const TilegemmEmuLaunch &launch, const Target &target, Workgroups variety)
      : launch(launch), target(target), isUneven(variety == Workgroups::Uneven),
        workgroups(static_cast<int64_t>(launch.workgroups)) {
    trace.target = &target;
  }

  Result<Trace> run() {
    trace.grid.residentPerUnit = residentPerUnit(target, static_cast<int>(launch.waves),
                                                 static_cast<int>(launch.vectorRegisters),
                                                 static_cast<int>(launch.ldsBytes));
    recordBusyWorkgroup();
    if (!trace.busy.empty()) {
      measureSharing();
      countBusyWorkgroups();
    } else if (isUneven) {
      trace.grid.busy = workgroups;
      trace.grid.busyOnFullestDie = (workgroups + target.dies - 1) / target.dies;
    } else {
      trace.grid.idleOnFullestDie = (workgroups + target.dies - 1) / target.dies;
    }
    if (isUneven)
      sampleQueues(recorder, trace, workgroups,
                   [&](int64_t index) { return trace.busy.empty() || probe(index).busy; });
    if (recorder.faulted)
      return tl::unexpected(
          Error{"the kernel faulted while it was traced", Error::Kind::KernelFault});
    return std::move(trace);
  }

private:
  int dieOf(int64_t index) const {
    return static_cast<int>(index / std::max(launch.clusterSize, 1U) % target.dies);
  }

  /// The most steps that any wave takes to reach an instruction that passes the test, or 0.
  template <typename Test>
  size_t stepsToReach(const WorkgroupTrace &workgroup, Test test) const {
    size_t most = 0;
    for (const WaveTrace &wave : workgroup) {
      auto found = std::find_if(wave.begin(), wave.end(), [&](const Step &step) {
        return test(trace.instructions[step.instruction]);
      });
      if (found != wave.end())
        most = std::max<size_t>(most, found - wave.begin() + 1);
    }
    return most;
  }

  void recordBusyWorkgroup() {
    int64_t index = 0;
    const int64_t searched = isUneven ? std::min(workgroups, kMostWithoutMatrix) : workgroups;
    for (; index < searched && !recorder.faulted; ++index) {
      WorkgroupTrace recorded = recorder.record(index);
      probeSteps =
          stepsToReach(recorded, [](const Instruction &i) { return i.unit == Unit::Matrix; });
      (probeSteps ? trace.busy : trace.idle) = std::move(recorded);
      if (probeSteps)
        break;
    }
    if (!stepsToReach(trace.busy, [](const Instruction &i) { return i.returnsValue; }))
      return;
    // Workgroups that count their arrivals leave the sum to the last one, which is the one that the
    // launch waits for. Running the same workgroup again makes it the last sooner or later.
    for (int64_t candidate : {index, (index + workgroups) / 2}) {
      size_t firstLength = 0;
      for (int attempt = 0; attempt < kMostSplits && !recorder.faulted; ++attempt) {
        WorkgroupTrace recorded = recorder.record(candidate);
        size_t length = stepCount(recorded);
        if (length > stepCount(trace.busy))
          trace.busy = std::move(recorded);
        if (attempt && length != firstLength)
          break;
        firstLength = length;
      }
    }
  }

  const Probe &probe(int64_t index, size_t furtherSteps = 0) {
    auto [entry, isNew] = probes.try_emplace(index);
    Probe &result = entry->second;
    if (!isNew)
      return result;
    // A search for the group takes longer in some workgroups than in the one that was recorded.
    for (uint64_t limit = probeSteps + furtherSteps;
         !result.busy && !result.hasEnded && !recorder.faulted; limit *= 2)
      result = recorder.probe(index, limit);
    if (!result.busy && trace.idle.empty())
      trace.idle = recorder.record(index);
    return result;
  }

  void measureSharing() {
    int64_t together =
        std::min({workgroups, trace.grid.residentPerUnit * target.computeUnits, kMostProbes});
    std::vector<std::vector<uint64_t>> linesOfDie(target.dies);
    for (int64_t index = 0; index < together; ++index)
      if (const Probe &start = probe(index, isUneven ? kFurtherSteps : 0); start.busy) {
        std::vector<uint64_t> &lines = linesOfDie[dieOf(index)];
        lines.insert(lines.end(), start.lines.begin(), start.lines.end());
      }
    double asked = 0;
    std::vector<uint64_t> all;
    for (std::vector<uint64_t> &lines : linesOfDie) {
      asked += static_cast<double>(lines.size());
      sortDistinct(lines);
      all.insert(all.end(), lines.begin(), lines.end());
    }
    if (all.empty())
      return;
    trace.grid.distinctInDie = static_cast<double>(all.size()) / asked;
    sortDistinct(all);
    trace.grid.distinctInChip = static_cast<double>(all.size()) / asked;
  }

  bool mayHaveIdleWorkgroups() {
    constexpr int64_t kSamples = 16;
    for (int64_t sample = 0; sample < std::min(kSamples, workgroups); ++sample) {
      probe(workgroups - 1 - sample);
      probe((workgroups / kSamples * sample + sample % target.dies) % workgroups);
    }
    return !trace.idle.empty();
  }

  /// As far as the probes so far can tell.
  bool busyOnesComeFirst() const {
    return std::ranges::is_partitioned(probes, [](const auto &entry) { return entry.second.busy; });
  }

  /// Where busy and idle workgroups alternate, a die with very many is sampled.
  int64_t countBusy(std::span<const int64_t> indices, bool busyFirst) {
    auto isBusy = [&](int64_t index) { return probe(index).busy; };
    if (busyFirst)
      return std::ranges::partition_point(indices, isBusy) - indices.begin();
    // Odd, since patterns repeat after a power of two.
    size_t stride = indices.size() / kMostProbes | 1;
    int64_t busy = 0, sampled = 0;
    for (size_t at = 0; at < indices.size(); at += stride, ++sampled)
      busy += isBusy(indices[at]);
    return busy * std::ssize(indices) / sampled;
  }

  void countBusyWorkgroups() {
    bool mustProbe = mayHaveIdleWorkgroups(), busyFirst = busyOnesComeFirst();
    std::vector<std::vector<int64_t>> indicesOfDie(target.dies);
    for (int64_t index = 0; index < workgroups; ++index)
      indicesOfDie[dieOf(index)].push_back(index);
    GridSummary &grid = trace.grid;
    for (const std::vector<int64_t> &indices : indicesOfDie) {
      int64_t count = std::ssize(indices);
      if (mustProbe && count)
        count = countBusy(indices, busyFirst);
      grid.busy += count;
      if (count > grid.busyOnFullestDie) {
        grid.busyOnFullestDie = count;
        grid.idleOnFullestDie = std::ssize(indices) - count;
      }
    }
    // Sampling can miss them all, but one busy workgroup has been seen.
    grid.busy = std::max<int64_t>(grid.busy, 1);
    grid.busyOnFullestDie = std::max<int64_t>(grid.busyOnFullestDie, 1);
  }

  const TilegemmEmuLaunch &launch;
  const Target &target;
  bool isUneven;
  int64_t workgroups;
  Trace trace;
  Recorder recorder{launch, trace};
  std::map<int64_t, Probe> probes;
  size_t probeSteps = 0;
};

} // namespace

Result<Trace> captureTrace(const TilegemmEmuLaunch &launch, const Target &target,
                           Workgroups variety) {
  return Capture(launch, target, variety).run();
}

} // namespace tilegemm::timing
