#include "ComputeUnit.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tilegemm::timing {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr int kCodeBlockBytes = 64;
constexpr double kLdsWriteBytesPerCycle = 256;

/// When each of a counter's latest operations ends. They end in order.
class InFlight {
public:
  void add(double end) {
    end = std::max(end, endOfAllBut(0));
    ends[count++ % ends.size()] = end;
  }
  double endOfAllBut(size_t latest) const {
    return count > latest ? ends[(count - 1 - latest) % ends.size()] : 0;
  }

private:
  std::array<double, 64> ends{};
  size_t count = 0;
};

struct Wave {
  const Step *next = nullptr, *end = nullptr;
  size_t workgroup = 0, simd = 0;
  int priority = 0;
  int signals = 0;
  bool parked = false; ///< At a barrier.
  double parkedAt = 0;
  std::array<InFlight, kCounters> inFlight;
  std::array<double, kStallNames.size()> stalls{}, loopStalls{};
  bool hasMultiplied = false;
  bool mayCoIssue = false; ///< gfx1250's scheduling mode.
};

struct Simd {
  double vectorFree = 0, matrixFree = 0;
};

struct Barrier {
  int running = 0, arrived = 0, completed = 0;
  double opened = 0;
};

/// What memory costs one workgroup, in cycles.
struct MemoryCosts {
  MemoryCosts(const Target &target, const Rates &rates, const Surroundings &chip, const Job &job) {
    const Sharing &sharing = job.sharing;
    const double clock = chip.clockGHz, units = chip.busyUnits;
    l2Latency = rates.l2LatencyNs * clock;
    fabricLatency = l2Latency + rates.fabricLatencyNs * clock;
    const double missNs = rates.missNs(chip.uncached, chip.traffic, sharing.distinctInDie);
    missLatency = missNs * clock;
    scalarLatency = job.isCold ? fabricLatency : l2Latency;
    l2Line = kLineBytes * std::max(1.0, units / target.dies) / rates.l2BytesPerCycle;
    oldLine = kLineBytes * l2Latency / rates.bytesInFlight;
    newLine = kLineBytes * clock *
              rates.nsPerNewByte(missNs, units, sharing.distinctInDie,
                                 sharing.distinctInChip * chip.uncached);
    store = kSegmentBytes * clock * units * job.inStep / rates.storeBytesPerNs;
    atomic = kSegmentBytes * clock * units / rates.atomicBytesPerNs;
  }

  double l2Line, oldLine, newLine, store, atomic;
  double l2Latency, fabricLatency, missLatency, scalarLatency;
};

/// Room for one workgroup.
struct Slot {
  MemoryCosts costs;
  Barrier barrier;
  double end = 0; ///< Of its waves that have ended, with all that they had in flight.
};

/// The path from one compute unit to memory. Every busy unit is taken to be in step with this one,
/// so it gets an even share of each level's bandwidth.
class MemoryPath {
public:
  explicit MemoryPath(const Machine &machine)
      : queueCycles(machine.requestQueueCycles), requestCycles(machine.rates.requestCycles) {}

  double acceptsAt() const { return cacheFree - queueCycles; }

  /// Returns when the access is complete.
  double access(Unit unit, const Step &step, const MemoryCosts &costs, double now) {
    // Addresses are formed for a quarter of a wave in each cycle, even if no lane is in range.
    cacheFree = std::max(cacheFree, now) + std::max<int>(step.work, 4) * requestCycles;
    double service = 0, latency = costs.fabricLatency;
    if (unit == Unit::Load) {
      service =
          std::max(step.l2Lines * costs.l2Line / step.multicast,
                   step.newLines * costs.newLine + (step.l2Lines - step.newLines) * costs.oldLine);
      latency = step.newLines ? costs.missLatency : costs.l2Latency;
    } else if (unit == Unit::Store) {
      service = step.work * costs.store;
      latency = costs.l2Latency;
    } else if (unit == Unit::Atomic) {
      service = step.work * costs.atomic;
    }
    memoryFree = std::max(std::max(memoryFree, now) + service, cacheFree);
    return memoryFree + latency;
  }

private:
  double queueCycles, requestCycles;
  double cacheFree = 0, memoryFree = 0;
};

class ComputeUnit {
public:
  ComputeUnit(const Trace &trace, std::span<const Job> jobs, const Machine &machine,
              const Surroundings &chip)
      : trace(trace), machine(machine), chip(chip), waiting(jobs), memory(machine),
        simds(trace.target->simdsPerUnit), wavesPerSlot(jobs.front().waves->size()),
        allWaves(static_cast<double>(jobs.size() * wavesPerSlot)) {
    slots.resize(std::min<size_t>(jobs.size(), trace.grid.residentPerUnit),
                 {costsOf(jobs.front())});
    waves.resize(slots.size() * wavesPerSlot);
    ready.resize(waves.size());
    for (size_t slot = 0; slot < slots.size(); ++slot)
      startNextJob(slot, 0);
    if (jobs.front().isCold)
      for (const Instruction &instruction : trace.instructions)
        fetchedAt.resize(
            std::max<size_t>(fetchedAt.size(), instruction.address / kCodeBlockBytes + 1));
  }

  Profile run() {
    while (!waves.empty()) {
      size_t first = 0;
      for (size_t index = 1; index < ready.size(); ++index)
        if (ready[index] < ready[first] ||
            (ready[index] == ready[first] && waves[index].priority > waves[first].priority))
          first = index;
      if (ready[first] == kNever)
        break;
      current = first;
      advance(waves[first]);
    }
    profile.matrixBusy /= static_cast<double>(simds.size());
    return profile;
  }

private:
  MemoryCosts costsOf(const Job &job) const { return {*trace.target, machine.rates, chip, job}; }

  void startNextJob(size_t slot, double time) {
    const Job &job = waiting.front();
    waiting = waiting.subspan(1);
    slots[slot] = {costsOf(job)};
    size_t index = slot * wavesPerSlot;
    for (const WaveTrace &steps : *job.waves) {
      waves[index] = {.next = steps.data(),
                      .end = steps.data() + steps.size(),
                      .workgroup = slot,
                      .simd = index % simds.size()};
      ready[index++] = steps.empty() ? kNever : time;
      slots[slot].barrier.running += steps.empty() ? 0 : 1;
    }
  }

  void addStall(Wave &wave, Stall reason, double cycles) {
    wave.stalls[static_cast<size_t>(reason)] += cycles;
    profile.stalls[static_cast<size_t>(reason)] += cycles / allWaves;
  }

  double now() const { return ready[current]; }

  /// Holds the current wave until `time`, and says whether that is later than now. A wave that was
  /// held tries again, since another may have taken the unit in the meantime.
  bool holdUntil(double time, Stall reason) {
    if (time <= now())
      return false;
    addStall(waves[current], reason, time - now());
    ready[current] = time;
    return true;
  }

  void advance(Wave &wave) {
    const Step &step = *wave.next;
    const Instruction &instruction = trace.instructions[step.instruction];
    if (!fetchedAt.empty() && awaitFetch(instruction))
      return;
    if (!execute(wave, instruction, step))
      return;
    holdUntil(now() + instruction.slots * machine.issueCycles, Stall::Issue);
    if (instruction.holdsWave && !wave.mayCoIssue)
      holdUntil(simds[wave.simd].matrixFree, Stall::Matrix);
    if (++wave.next == wave.end)
      finish(wave);
  }

  bool awaitFetch(const Instruction &instruction) {
    double &fetched = fetchedAt[instruction.address / kCodeBlockBytes];
    if (fetched == 0)
      fetched = now() + machine.rates.fetchNs * chip.clockGHz;
    return holdUntil(fetched, Stall::Fetch);
  }

  /// Returns false if the instruction could not start.
  bool execute(Wave &wave, const Instruction &instruction, const Step &step) {
    switch (instruction.unit) {
    case Unit::Scalar:
      wave.mayCoIssue = instruction.allowsCoIssue.value_or(wave.mayCoIssue);
      return true;
    case Unit::Branch:
      if (wave.next + 1 != wave.end && isJump(instruction, wave.next[1]))
        holdUntil(now() + machine.branchCycles, Stall::Issue);
      return true;
    case Unit::Priority:
      wave.priority = instruction.priority;
      return true;
    case Unit::Vector:
    case Unit::PackedVector:
    case Unit::Matrix:
      return compute(wave, instruction);
    case Unit::Lds:
      return accessLds(wave, step);
    case Unit::ScalarLoad:
      inFlight(wave, instruction.counter).add(now() + slots[wave.workgroup].costs.scalarLatency);
      return true;
    case Unit::Load:
    case Unit::Store:
    case Unit::Atomic:
    case Unit::CacheControl:
      return accessMemory(wave, instruction, step);
    case Unit::Wait:
      return awaitCounters(wave, instruction);
    case Unit::BarrierSignal:
      signal(wave);
      return true;
    case Unit::Barrier:
      if (!wave.parked)
        signal(wave);
      [[fallthrough]];
    case Unit::BarrierWait:
      return awaitBarrier(wave);
    }
    return true;
  }

  bool isJump(const Instruction &branch, const Step &next) const {
    return trace.instructions[next.instruction].address != branch.address + 4;
  }

  static InFlight &inFlight(Wave &wave, Counter counter) {
    return wave.inFlight[static_cast<size_t>(counter)];
  }

  bool compute(Wave &wave, const Instruction &instruction) {
    Simd &simd = simds[wave.simd];
    bool needsMatrixPipe = instruction.unit != Unit::Vector;
    if ((needsMatrixPipe && holdUntil(simd.matrixFree, Stall::Matrix)) ||
        holdUntil(simd.vectorFree, Stall::Vector))
      return false;
    simd.vectorFree = now() + instruction.slots * machine.issueCycles;
    if (instruction.unit != Unit::Matrix)
      return true;

    simd.matrixFree = now() + instruction.matrixCycles;
    if (profile.matrixBusy == 0)
      profile.firstMatrix = now();
    profile.matrixBusy += instruction.matrixCycles;
    profile.lastMatrix = std::max(profile.lastMatrix, simd.matrixFree);
    if (!std::exchange(wave.hasMultiplied, true))
      wave.stalls = {};
    wave.loopStalls = wave.stalls;
    return true;
  }

  bool accessLds(Wave &wave, const Step &step) {
    InFlight &counter = inFlight(wave, Counter::Lds);
    if (holdUntil(counter.endOfAllBut(trace.target->maxReadsInFlight), Stall::Lds))
      return false;
    ldsFree = std::max(ldsFree, now()) + step.work / machine.ldsPipes;
    counter.add(ldsFree + machine.ldsLatencyCycles);
    holdUntil(now() + machine.rates.ldsIssueCycles - machine.issueCycles, Stall::Issue);
    return true;
  }

  bool accessMemory(Wave &wave, const Instruction &instruction, const Step &step) {
    InFlight &counter = inFlight(wave, instruction.counter);
    double hasRoom = counter.endOfAllBut(trace.target->maxCopiesInFlight);
    if (holdUntil(std::max(hasRoom, memory.acceptsAt()), Stall::MemoryQueue))
      return false;
    counter.add(memory.access(instruction.unit, step, slots[wave.workgroup].costs, now()));
    // The data arrives later, but in a steady loop it takes as much of the LDS's time now.
    if (instruction.writesLds && instruction.counter != Counter::Tensor)
      ldsFree = std::max(ldsFree, now()) + step.work * kSegmentBytes / kLdsWriteBytesPerCycle;
    holdUntil(now() + machine.rates.memoryIssueCycles - machine.issueCycles, Stall::Issue);
    return true;
  }

  bool awaitCounters(Wave &wave, const Instruction &wait) {
    for (size_t counter = 0; counter < kCounters; ++counter)
      if (wait.allowed[counter] != kNoWait)
        holdUntil(wave.inFlight[counter].endOfAllBut(wait.allowed[counter]),
                  static_cast<Counter>(counter) == Counter::Lds ? Stall::Lds : Stall::MemoryWait);
    return true;
  }

  void signal(Wave &wave) {
    ++wave.signals;
    ++slots[wave.workgroup].barrier.arrived;
    openIfComplete(wave.workgroup);
  }

  void openIfComplete(size_t workgroup) {
    Barrier &barrier = slots[workgroup].barrier;
    if (barrier.arrived == 0 || barrier.arrived < barrier.running)
      return;
    barrier.arrived = 0;
    ++barrier.completed;
    barrier.opened = now() + machine.barrierCycles;
    for (size_t index = 0; index < waves.size(); ++index)
      if (Wave &wave = waves[index]; wave.workgroup == workgroup && wave.parked) {
        ready[index] = barrier.opened;
        addStall(wave, Stall::Barrier, barrier.opened - wave.parkedAt);
      }
  }

  bool awaitBarrier(Wave &wave) {
    const Barrier &barrier = slots[wave.workgroup].barrier;
    wave.parked = barrier.completed < wave.signals;
    if (wave.parked)
      wave.parkedAt = std::exchange(ready[current], kNever);
    else
      holdUntil(barrier.opened, Stall::Barrier);
    return !wave.parked;
  }

  void finish(Wave &wave) {
    Slot &slot = slots[wave.workgroup];
    slot.end = std::max(slot.end, now());
    for (const InFlight &counter : wave.inFlight)
      slot.end = std::max(slot.end, counter.endOfAllBut(0));
    profile.cycles = std::max(profile.cycles, slot.end);
    for (size_t kind = 0; kind < kStallNames.size(); ++kind)
      profile.loopStalls[kind] += wave.loopStalls[kind] / allWaves;
    --slot.barrier.running;
    openIfComplete(wave.workgroup);
    ready[current] = kNever;
    if (slot.barrier.running == 0 && !waiting.empty())
      startNextJob(wave.workgroup, slot.end + machine.rates.dispatchNs * chip.clockGHz);
  }

  const Trace &trace;
  const Machine &machine;
  const Surroundings &chip;
  std::span<const Job> waiting;
  MemoryPath memory;
  std::vector<Wave> waves;
  std::vector<double> ready; ///< When each wave may go on.
  size_t current = 0;
  std::vector<Simd> simds;
  size_t wavesPerSlot;
  double allWaves;
  std::vector<Slot> slots;
  std::vector<double> fetchedAt;
  double ldsFree = 0;
  Profile profile;
};

} // namespace

Profile simulateUnit(const Trace &trace, std::span<const Job> jobs, const Machine &machine,
                     const Surroundings &chip) {
  return ComputeUnit(trace, jobs, machine, chip).run();
}

} // namespace tilegemm::timing
