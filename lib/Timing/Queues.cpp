#include "Queues.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <numbers>

namespace tilegemm::timing {
namespace {

/// Further compute units are followed until there are this many samples.
constexpr int64_t kEnoughSamples = 24;
/// Past this many instructions, the samples so far are used again.
constexpr size_t kMostSteps = size_t{1} << 21;
constexpr int64_t kWitnesses = 16;

class Sampler {
public:
  Sampler(Recorder &recorder, Trace &trace, int64_t workgroups,
          const std::function<bool(int64_t)> &isBusy)
      : recorder(recorder), trace(trace), workgroups(workgroups), isBusy(isBusy),
        units(trace.target->computeUnits), multiplies(!trace.busy.empty()) {}

  void run() {
    const GridSummary &grid = trace.grid;
    const int64_t unitsPerDie = units / trace.target->dies;
    const int64_t length = ceilDiv(grid.busyOnFullestDie, unitsPerDie);
    if (countsArrivals()) {
      trace.queues.emplace_back(length, add(trace.busy));
    } else {
      while (std::ssize(trace.samples) < std::min(kEnoughSamples, grid.busy) && !isSpent())
        trace.queues.push_back(sampleQueue(length));
    }
    if (!multiplies)
      return measureSharing();
    const int64_t idle =
        ceilDiv(grid.busyOnFullestDie + grid.idleOnFullestDie, unitsPerDie) - length;
    const uint32_t sample = add(trace.idle);
    for (std::vector<uint32_t> &queue : trace.queues)
      queue.insert(queue.end(), idle, sample);
  }

private:
  bool isSpent() const { return steps > kMostSteps || recorder.faulted; }

  /// A workgroup that runs alone is never the last to arrive, which is the one that takes longest.
  bool countsArrivals() const {
    return multiplies && std::ranges::any_of(trace.instructions, &Instruction::returnsValue);
  }

  uint32_t add(WorkgroupTrace waves) {
    steps += stepCount(waves);
    trace.samples.push_back({std::move(waves), trace.grid.sharing()});
    return static_cast<uint32_t>(trace.samples.size() - 1);
  }

  /// Spread evenly, and in step with no period of the grid.
  int64_t draw(int64_t first, int64_t end) {
    position = std::fmod(position + std::numbers::phi, 1.0);
    return first + static_cast<int64_t>(position * static_cast<double>(end - first));
  }

  /// The chip starts workgroups in order, so a unit's nth is among the chip's nth batch.
  int64_t drawBusy(int64_t place, int64_t length) {
    const int64_t batch = std::min(units, ceilDiv(trace.grid.busy, length));
    const int64_t first = std::min(place * batch, trace.grid.busy - 1);
    int64_t index = draw(first, std::min(first + batch, workgroups));
    while (!isBusy(index) && !recorder.faulted)
      index = draw(0, workgroups);
    return index;
  }

  std::vector<uint32_t> sampleQueue(int64_t length) {
    std::vector<uint32_t> queue;
    while (std::ssize(queue) < length && !isSpent()) {
      const int64_t index = drawBusy(std::ssize(queue), length);
      indices.push_back(index);
      queue.push_back(add(recorder.record(index, multiplies ? nullptr : &lines.emplace_back())));
    }
    // Workgroups with a job of their own come first, and must not be repeated.
    const size_t sampled = queue.size(), period = ceilDiv(sampled, 2);
    while (period != 0 && std::ssize(queue) < length)
      queue.push_back(queue[queue.size() - period]);
    return queue;
  }

  /// With no matrix instruction to mark the end of a first step, whole workgroups are compared: the
  /// samples, and some of the first batch. Other readers go unseen, so this overstates the traffic.
  void measureSharing() {
    std::unordered_map<uint64_t, int> readers;
    std::vector<int64_t> counted;
    auto count = [&](int64_t index, const std::function<std::vector<uint64_t>()> &linesOf) {
      if (std::ranges::count(counted, index) != 0)
        return;
      counted.push_back(index);
      for (const uint64_t line : linesOf())
        ++readers[line];
    };
    for (size_t sample = 0; sample < lines.size(); ++sample)
      count(indices[sample], [&] { return lines[sample]; });
    for (int64_t witness = 0; witness < kWitnesses; ++witness) {
      const int64_t index = witness * std::min(units, workgroups) / kWitnesses;
      count(index, [&] { return recorder.probe(index, 0).lines; });
    }
    for (size_t sample = 0; sample < lines.size(); ++sample) {
      double distinct = 0;
      for (const uint64_t line : lines[sample])
        distinct += 1.0 / readers[line];
      if (distinct != 0)
        trace.samples[sample].sharing = {distinct / static_cast<double>(lines[sample].size()),
                                         distinct / static_cast<double>(lines[sample].size())};
    }
  }

  Recorder &recorder;
  Trace &trace;
  int64_t workgroups;
  const std::function<bool(int64_t)> &isBusy;
  int64_t units;
  bool multiplies;
  double position = 0;
  size_t steps = 0;
  /// For each sample, its place in the grid and what it reads.
  std::vector<int64_t> indices;
  std::vector<std::vector<uint64_t>> lines;
};

} // namespace

void sampleQueues(Recorder &recorder, Trace &trace, int64_t workgroups,
                  const std::function<bool(int64_t)> &isBusy) {
  Sampler(recorder, trace, workgroups, isBusy).run();
}

} // namespace tilegemm::timing
