// Adds up the rounds of workgroups that the fullest die runs, or follows the queues of uneven ones.
#include "ComputeUnit.h"
#include "tilegemm/Support/Math.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilegemm::timing {
namespace {

constexpr int64_t kRoundsFollowed = 4;

/// What some workgroups move.
struct Traffic {
  double l2Bytes = 0, distinctBytes = 0, storedBytes = 0;
};

Traffic trafficOf(const Trace &trace, std::span<const Job> jobs) {
  Traffic traffic;
  for (const Job &job : jobs)
    for (const WaveTrace &wave : *job.waves)
      for (const Step &step : wave) {
        traffic.l2Bytes += static_cast<double>(step.l2Lines) * kLineBytes / step.multicast;
        traffic.distinctBytes += step.newLines * kLineBytes * job.sharing.distinctInChip;
        if (trace.instructions[step.instruction].unit == Unit::Store)
          traffic.storedBytes += step.work * kSegmentBytes;
      }
  return traffic;
}

/// The chip lowers its clock to stay inside its power limit, and a lower clock makes memory faster
/// in cycles. One correction is enough, as the second would be far below the model's error.
Estimate simulateAtSustainedClock(const Trace &trace, std::span<const Job> jobs,
                                  const Machine &machine, Surroundings chip) {
  const Profile first = simulateUnit(trace, jobs, machine, chip);
  const double share = chip.busyUnits / trace.target->computeUnits / first.cycles;
  chip.traffic = share * trafficOf(trace, jobs).l2Bytes / kSegmentBytes;
  chip.clockGHz /= 1 + machine.rates.matrixSlowdown * share * first.matrixBusy +
                   machine.rates.trafficSlowdown * chip.traffic;
  const Profile profile = simulateUnit(trace, jobs, machine, chip);
  return {.microseconds = profile.cycles / chip.clockGHz / 1000,
          .clockGHz = chip.clockGHz,
          .profile = profile};
}

double roundsOf(const Trace &trace) {
  const int unitsPerDie = trace.target->computeUnits / trace.target->dies;
  return static_cast<double>(trace.grid.busyOnFullestDie) /
         static_cast<double>(unitsPerDie * trace.grid.residentPerUnit);
}

/// While workgroups are waiting, a unit that is done early takes more of them, so the units end at
/// about their mean time. Where all start at once, the launch waits for the slowest.
Estimate estimateQueues(const Trace &trace, const Machine &machine) {
  const Rates &rates = machine.rates;
  const GridSummary &grid = trace.grid;
  const int unitsPerDie = trace.target->computeUnits / trace.target->dies;
  const double rounds = roundsOf(trace), queues = static_cast<double>(trace.queues.size());
  const double busyUnits = static_cast<double>(grid.busy) /
                           static_cast<double>(ceilDiv(grid.busyOnFullestDie, unitsPerDie));
  Estimate slowest;
  double meanMicroseconds = 0, memoryNs = 0, storeNs = 0;
  for (const std::vector<uint32_t> &queue : trace.queues) {
    std::vector<Job> jobs;
    for (const uint32_t index : queue) {
      const bool isCold = std::ssize(jobs) < grid.residentPerUnit;
      jobs.push_back({&trace.samples[index].waves, trace.samples[index].sharing, isCold,
                      isCold ? 1 : rates.inStepShare(rounds)});
    }
    const Traffic traffic = trafficOf(trace, jobs);
    const double uncached = machine.uncachedShare(traffic.distinctBytes * busyUnits);
    const Estimate unit = simulateAtSustainedClock(trace, jobs, machine,
                                                   {busyUnits, trace.target->clockGHz, uncached});
    if (unit.microseconds > slowest.microseconds)
      slowest = unit;
    meanMicroseconds += unit.microseconds / queues;
    storeNs += traffic.storedBytes * busyUnits / queues / rates.storeBytesPerNs;
    memoryNs += (traffic.distinctBytes * uncached + traffic.storedBytes) * busyUnits / queues /
                rates.memoryBytesPerNs;
  }
  // Units that are out of step still share the memory.
  slowest.microseconds =
      rates.launchNs / 1000 + std::max({rounds > 1 ? meanMicroseconds : slowest.microseconds,
                                        storeNs / 1000, memoryNs / 1000});
  slowest.rounds = rounds;
  return slowest;
}

class Estimator {
public:
  Estimator(const Trace &trace, const Machine &machine)
      : trace(trace), target(*trace.target), grid(trace.grid), machine(machine),
        unitsPerDie(target.computeUnits / target.dies), slots(unitsPerDie * grid.residentPerUnit),
        traffic(trafficOf(trace, std::array{Job{&trace.busy, grid.sharing()}})) {
    uncached = machine.uncachedShare(traffic.distinctBytes * static_cast<double>(grid.busy));
  }

  Estimate run() {
    Estimate estimate{.clockGHz = target.clockGHz};
    double ns = machine.rates.launchNs, freeSlotNs = 0;
    int64_t left = grid.busyOnFullestDie;
    for (bool first = true; left; first = false) {
      int64_t count = std::min(left, slots), repeats = first ? 1 : left / count;
      const Estimate round = simulateRound(count, first);
      const double roundNs = round.microseconds * 1000;
      if (first && grid.residentPerUnit > 1 && left > count) {
        estimate = round;
        ns += refilledNs(roundNs);
        freeSlotNs = static_cast<double>((slots - left % slots) % slots) * roundNs;
        break;
      }
      ns += static_cast<double>(repeats) * (roundNs + (first ? 0 : dispatchNs()));
      freeSlotNs = static_cast<double>(slots - count) * roundNs;
      left -= count * repeats;
      if (first)
        estimate = round;
    }
    // Units that are out of step still share the memory.
    double storeNs =
        traffic.storedBytes * static_cast<double>(grid.busy) / machine.rates.storeBytesPerNs;
    estimate.microseconds =
        std::max(ns + idleNs(freeSlotNs), machine.rates.launchNs + storeNs) / 1000;
    estimate.rounds = roundsOf(trace);
    return estimate;
  }

private:
  double dispatchNs() const { return machine.rates.dispatchNs; }

  /// A round of `count` workgroups on the fullest die.
  Estimate simulateRound(int64_t count, bool cold) const {
    int64_t perUnit = (count + unitsPerDie - 1) / unitsPerDie;
    // The other dies have less to do only if the fullest has room to spare.
    double dies = grid.busyOnFullestDie > slots
                      ? target.dies
                      : static_cast<double>(grid.busy) / static_cast<double>(count);
    const std::vector<Job> jobs(perUnit, {&trace.busy, grid.sharing(), cold,
                                          cold ? 1 : machine.rates.inStepShare(roundsOf(trace))});
    return simulateAtSustainedClock(
        trace, jobs, machine,
        {dies * static_cast<double>(count) / static_cast<double>(perUnit), target.clockGHz,
         uncached});
  }

  /// A unit with several slots refills each as it falls free, so its workgroups drift apart and
  /// one's start and stores hide behind the others' loops. A few rounds show the pace.
  double refilledNs(double firstRoundNs) const {
    const int64_t all = ceilDiv(grid.busyOnFullestDie, unitsPerDie), first = grid.residentPerUnit;
    const int64_t followed = std::min(all, kRoundsFollowed * first);
    std::vector<Job> jobs(first, {&trace.busy, grid.sharing(), true, 1});
    jobs.resize(followed,
                {&trace.busy, grid.sharing(), false, machine.rates.inStepShare(roundsOf(trace))});
    const Surroundings chip{static_cast<double>(target.computeUnits), target.clockGHz, uncached};
    const double ns = simulateAtSustainedClock(trace, jobs, machine, chip).microseconds * 1000;
    return ns + (ns - firstRoundNs) * static_cast<double>(all - followed) /
                    static_cast<double>(followed - first);
  }

  /// Workgroups with nothing to do are free while the last round leaves them slots.
  double idleNs(double freeSlotNs) const {
    if (grid.idleOnFullestDie == 0)
      return 0;
    const Surroundings alone{.clockGHz = target.clockGHz};
    const Job job{&trace.idle, grid.sharing()};
    double each =
        simulateUnit(trace, {&job, 1}, machine, alone).cycles / alone.clockGHz + dispatchNs();
    double left = std::max(0.0, static_cast<double>(grid.idleOnFullestDie) - freeSlotNs / each);
    return std::ceil(left / static_cast<double>(slots)) * each;
  }

  const Trace &trace;
  const Target &target;
  const GridSummary &grid;
  const Machine &machine;
  int64_t unitsPerDie, slots;
  Traffic traffic;
  double uncached;
};

} // namespace

Estimate estimateTime(const Trace &trace, const Machine &machine, int64_t clearedBytes) {
  Estimate estimate =
      trace.queues.empty() ? Estimator(trace, machine).run() : estimateQueues(trace, machine);
  if (clearedBytes > 0) {
    const Rates &rates = machine.rates;
    estimate.microseconds +=
        (rates.clearNs + static_cast<double>(clearedBytes) / rates.storeBytesPerNs) / 1000;
  }
  return estimate;
}

double sequenceMicroseconds(std::span<const double> launchMicroseconds, const Machine &machine) {
  const auto gaps = static_cast<double>(std::max<size_t>(launchMicroseconds.size(), 1) - 1);
  return std::accumulate(launchMicroseconds.begin(), launchMicroseconds.end(),
                         gaps * machine.launchGapNs / 1000);
}

std::string toJson(const Estimate &estimate, const Trace &trace) {
  using Json = nlohmann::ordered_json;
  const Profile &profile = estimate.profile;
  auto byName = [](const auto &cycles) {
    Json stalls;
    for (size_t kind = 0; kind < kStallNames.size(); ++kind)
      stalls[kStallNames[kind]] = std::lround(cycles[kind]);
    return stalls;
  };
  Json json{{"us", estimate.microseconds},
            {"calibrated", machineOf(*trace.target).calibrated},
            {"clock_ghz", estimate.clockGHz},
            {"busy_workgroups", trace.grid.busy},
            {"workgroups_per_cu", trace.grid.residentPerUnit},
            {"rounds", estimate.rounds}};
  if (!trace.busy.empty() || trace.queues.empty()) {
    json["l2_miss_share"] = trace.grid.distinctInDie;
    json["memory_share"] = trace.grid.distinctInChip;
  }
  if (trace.queues.empty()) {
    json["first_round_cycles"] = {{"prologue", std::lround(profile.firstMatrix)},
                                  {"loop", std::lround(profile.lastMatrix - profile.firstMatrix)},
                                  {"epilogue", std::lround(profile.cycles - profile.lastMatrix)},
                                  {"matrix_busy", std::lround(profile.matrixBusy)}};
  } else {
    json["unit_cycles"] = {{"all", std::lround(profile.cycles)},
                           {"matrix_busy", std::lround(profile.matrixBusy)}};
    json["cycles_of_a_wave"] = byName(profile.stalls);
  }
  json["loop_cycles_of_a_wave"] = byName(profile.loopStalls);
  return json.dump();
}

} // namespace tilegemm::timing
