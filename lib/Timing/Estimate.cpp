// Adds up the rounds of workgroups that the fullest die runs.
#include "ComputeUnit.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace tilegemm::timing {
namespace {

/// What one workgroup moves.
struct Traffic {
  double l2Bytes = 0, newBytes = 0, storedBytes = 0;
};

Traffic trafficOf(const Trace &trace) {
  Traffic traffic;
  for (const WaveTrace &wave : trace.busy)
    for (const Step &step : wave) {
      traffic.l2Bytes += static_cast<double>(step.l2Lines) * kLineBytes / step.multicast;
      traffic.newBytes += step.newLines * kLineBytes;
      if (trace.instructions[step.instruction].unit == Unit::Store)
        traffic.storedBytes += step.work * kSegmentBytes;
    }
  return traffic;
}

class Estimator {
public:
  Estimator(const Trace &trace, const Machine &machine)
      : trace(trace), target(*trace.target), grid(trace.grid), machine(machine),
        unitsPerDie(target.computeUnits / target.dies), slots(unitsPerDie * grid.residentPerUnit),
        traffic(trafficOf(trace)) {
    double operandBytes = traffic.newBytes * grid.distinctInChip * static_cast<double>(grid.busy);
    uncached = machine.uncachedShare(operandBytes);
  }

  Estimate run() {
    Estimate estimate{.clockGHz = target.clockGHz};
    double ns = machine.rates.launchNs, freeSlotNs = 0;
    int64_t left = grid.busyOnFullestDie;
    for (bool first = true; left; first = false) {
      int64_t count = std::min(left, slots), repeats = first ? 1 : left / count;
      auto [profile, clock] = simulateAtSustainedClock(count, first);
      ns += static_cast<double>(repeats) * (profile.cycles / clock + (first ? 0 : dispatchNs()));
      freeSlotNs = static_cast<double>(slots - count) * profile.cycles / clock;
      left -= count * repeats;
      if (first) {
        estimate.profile = profile;
        estimate.clockGHz = clock;
      }
    }
    // Units that are out of step still share the memory.
    double storeNs =
        traffic.storedBytes * static_cast<double>(grid.busy) / machine.rates.storeBytesPerNs;
    estimate.microseconds =
        std::max(ns + idleNs(freeSlotNs), machine.rates.launchNs + storeNs) / 1000;
    estimate.rounds = rounds();
    return estimate;
  }

private:
  double rounds() const {
    return static_cast<double>(grid.busyOnFullestDie) / static_cast<double>(slots);
  }
  double dispatchNs() const { return machine.rates.dispatchNs; }

  /// A round of `count` workgroups on the fullest die.
  Round roundOf(int64_t count, bool cold) const {
    int64_t perUnit = (count + unitsPerDie - 1) / unitsPerDie;
    // The other dies have less to do only if the fullest has room to spare.
    double dies = grid.busyOnFullestDie > slots
                      ? target.dies
                      : static_cast<double>(grid.busy) / static_cast<double>(count);
    return {.workgroups = static_cast<int>(perUnit),
            .busyUnits = dies * static_cast<double>(count) / static_cast<double>(perUnit),
            .coldCode = cold,
            .clockGHz = target.clockGHz,
            .uncached = uncached};
  }

  /// The chip lowers its clock to stay inside its power limit, and a lower clock makes memory
  /// faster in cycles. One correction is enough, as the second would be far below the model's
  /// error.
  std::pair<Profile, double> simulateAtSustainedClock(int64_t count, bool cold) const {
    Round round = roundOf(count, cold);
    if (!cold)
      round.inStep = machine.rates.inStepShare(rounds());
    Profile profile = simulateRound(trace, trace.busy, machine, round);
    double share = round.busyUnits / target.computeUnits / profile.cycles;
    round.traffic = share * traffic.l2Bytes * round.workgroups / kSegmentBytes;
    round.clockGHz /= 1 + machine.rates.matrixSlowdown * share * profile.matrixBusy +
                      machine.rates.trafficSlowdown * round.traffic;
    return {simulateRound(trace, trace.busy, machine, round), round.clockGHz};
  }

  /// Workgroups with nothing to do are free while the last round leaves them slots.
  double idleNs(double freeSlotNs) const {
    if (grid.idleOnFullestDie == 0)
      return 0;
    Round alone{.clockGHz = target.clockGHz};
    double each =
        simulateRound(trace, trace.idle, machine, alone).cycles / alone.clockGHz + dispatchNs();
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
  Estimate estimate = Estimator(trace, machine).run();
  if (clearedBytes > 0) {
    const Rates &rates = machine.rates;
    estimate.microseconds +=
        (rates.clearNs + static_cast<double>(clearedBytes) / rates.storeBytesPerNs) / 1000;
  }
  return estimate;
}

std::string toJson(const Estimate &estimate, const Trace &trace) {
  const Profile &profile = estimate.profile;
  nlohmann::ordered_json stalls;
  for (size_t kind = 0; kind < kStallNames.size(); ++kind)
    stalls[kStallNames[kind]] = std::lround(profile.loopStalls[kind]);
  return nlohmann::ordered_json{{"us", estimate.microseconds},
                                {"calibrated", machineOf(*trace.target).calibrated},
                                {"clock_ghz", estimate.clockGHz},
                                {"busy_workgroups", trace.grid.busy},
                                {"workgroups_per_cu", trace.grid.residentPerUnit},
                                {"rounds", estimate.rounds},
                                {"l2_miss_share", trace.grid.distinctInDie},
                                {"memory_share", trace.grid.distinctInChip},
                                {"first_round_cycles",
                                 {{"prologue", std::lround(profile.firstMatrix)},
                                  {"loop", std::lround(profile.lastMatrix - profile.firstMatrix)},
                                  {"epilogue", std::lround(profile.cycles - profile.lastMatrix)},
                                  {"matrix_busy", std::lround(profile.matrixBusy)}}},
                                {"loop_cycles_of_a_wave", stalls}}
      .dump();
}

} // namespace tilegemm::timing
