#include "Hip/Dispatch.h"

#include <algorithm>
#include <cstdio>
#include <numeric>

namespace tilegemm::emu {
namespace {

bool isWorthResuming(const Dispatch::Turn &turn, u64 epoch) {
  return turn.outcome == Cluster::Outcome::Polling || turn.epoch != epoch;
}

} // namespace

Dispatch::Dispatch(LaunchRequest request, std::vector<Range> memory)
    : launch(std::move(request), std::move(memory)) {
  Random random(launch.request.options.seed);
  u64 count = launch.clusterCount();
  first = random.below(count);
  step = random.below(count);
  while (std::gcd(step, count) != 1)
    ++step;
  capacity = u64{launch.chip.computeUnits} * launch.request.occupancy().workgroupsPerUnit /
             volume(launch.request.cluster);
}

bool Dispatch::canStartAnother() const {
  return started < launch.clusterCount() && started - finished < capacity;
}

bool Dispatch::hasTurn(u64 epoch) const {
  return !failure && (canStartAnother() || std::ranges::any_of(waiting, [&](const Turn &turn) {
                        return isWorthResuming(turn, epoch);
                      }));
}

Dispatch::Turn Dispatch::takeTurn(u64 epoch) {
  ++running;
  Turn turn;
  if (canStartAnother()) {
    const Dim3 &grid = launch.request.grid, &shape = launch.request.cluster;
    u64 index = (first + static_cast<__uint128_t>(started++) * step) % launch.clusterCount();
    Dim3 at = unflatten(index, {grid[0] / shape[0], grid[1] / shape[1], grid[2] / shape[2]});
    turn.origin = {at[0] * shape[0], at[1] * shape[1], at[2] * shape[2]};
    if (!spare.empty()) {
      turn.cluster = std::move(spare.back());
      spare.pop_back();
    }
  } else {
    auto found = std::ranges::find_if(
        waiting, [&](const Turn &parked) { return isWorthResuming(parked, epoch); });
    turn.cluster = std::move(found->cluster);
    waiting.erase(found);
  }
  turn.epoch = epoch;
  return turn;
}

void Dispatch::run(Turn &turn) {
  try {
    if (!turn.cluster)
      turn.cluster = std::make_unique<Cluster>(launch);
    if (turn.origin)
      turn.cluster->start(*turn.origin);
    turn.outcome = turn.cluster->run();
  } catch (const Failure &caught) {
    turn.failure = caught;
  } catch (const std::bad_alloc &) {
    turn.failure = Failure(Status::OutOfMemory, "the host is out of memory");
  }
}

bool Dispatch::finishTurn(Turn turn) {
  --running;
  if (turn.failure)
    fail(*turn.failure);
  bool progressed = turn.outcome == Cluster::Outcome::Finished || turn.cluster->changedMemory;
  if (turn.outcome != Cluster::Outcome::Finished) {
    waiting.push_back(std::move(turn));
  } else if (turn.cluster) {
    ++finished;
    spare.push_back(std::move(turn.cluster));
  }
  return progressed;
}

void Dispatch::fail(const Failure &cause) {
  launch.abandoned = true;
  if (!failure)
    failure = Failure(cause.status, join(cause.what(), "\n  in kernel ", launch.kernel.name, " on ",
                                         launch.chip.name, ", with seed ",
                                         std::to_string(launch.request.options.seed)));
}

void Dispatch::failAsDeadlocked() {
  std::string unstarted = started == launch.clusterCount()
                              ? ""
                              : join("; the chip is full, so ", launch.clusterCount() - started,
                                     " more cannot start, and no order of starting is promised");
  fail(
      Failure(Status::LaunchFailure,
              join("deadlock: a spin can never end, as all that is running is ", waiting.size(),
                   " spinning ", volume(launch.request.cluster) > 1 ? "cluster(s)" : "workgroup(s)",
                   unstarted, waiting.front().cluster->describeWaves())));
}

void Dispatch::log() {
  if (!launch.request.options.log)
    return;
  for (const std::string &warning : launch.warnings())
    std::fprintf(stderr, "TileGEMM emulator: warning: %s\n", warning.c_str());
  if (failure)
    std::fprintf(stderr, "TileGEMM emulator: error: %s\n", failure->what());
}

std::string Dispatch::report() {
  Statistics total(launch.program.instructions.size());
  for (const auto &cluster : spare)
    total.add(cluster->statistics);
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;
  return writeReport(launch, total, elapsed.count());
}

} // namespace tilegemm::emu
