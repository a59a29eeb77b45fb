#include "Machine/Cluster.h"

#include <algorithm>
#include <utility>

namespace tilegemm::emu {

Workgroup::Workgroup(Cluster &cluster)
    : cluster(cluster), launch(cluster.launch), statistics(cluster.statistics),
      lds(launch.request.ldsBytes(), launch.chip.ldsGranule, launch.checks) {
  for (unsigned id = 0; id < launch.request.waves(); ++id)
    waves.emplace_back(*this, id);
}

void Workgroup::start(const Dim3 &at) {
  const Dim3 &shape = launch.request.cluster;
  position = at;
  rank = flatten({at[0] % shape[0], at[1] % shape[1], at[2] % shape[2]}, shape);
  serial = flatten(at, launch.request.grid);
  liveWaves = waves.size();
  matrixInstructions = 0;
  lds.reset();
  barrier.reset(liveWaves);
  for (Wave &wave : waves)
    wave.start();
}

void Workgroup::endWave(Wave &wave) {
  wave.waitForAll();
  wave.state = Wave::State::Ended;
  barrier.leave(wave);
  if (--liveWaves != 0)
    return;
  cluster.barrier.leave(wave);
  if (matrixInstructions == 0)
    return;
  ++statistics.activeWorkgroups;
  statistics.fewestMatrix = std::min(statistics.fewestMatrix, matrixInstructions);
  statistics.mostMatrix = std::max(statistics.mostMatrix, matrixInstructions);
}

Cluster::Cluster(Launch &launch, Observer *observer)
    : launch(launch), observer(observer), statistics(launch.program.instructions.size()) {
  for (unsigned rank = 0; rank < (observer ? 1 : volume(launch.request.cluster)); ++rank)
    for (Wave &wave : workgroups.emplace_back(*this).waves)
      waves.push_back(&wave);
}

void Cluster::start(const Dim3 &origin) {
  for (size_t rank = 0; rank < workgroups.size(); ++rank) {
    Dim3 offset = unflatten(rank, launch.request.cluster);
    workgroups[rank].start({origin[0] + offset[0], origin[1] + offset[1], origin[2] + offset[2]});
  }
  barrier.reset(workgroups.size());
  multicasts = {};
  random = Random(Random(launch.request.options.seed).next() ^ workgroups.front().serial);
}

Wave *Cluster::pickWave() {
  size_t first = random.below(waves.size());
  for (size_t i = 0; i < waves.size(); ++i) {
    Wave &wave = *waves[(first + i) % waves.size()];
    if (wave.state == Wave::State::Ended ||
        (wave.state == Wave::State::AtBarrier && !wave.barrier->tryPass(wave)))
      continue;
    wave.state = Wave::State::Running;
    return &wave;
  }
  return nullptr;
}

/// A round ends once each wave has either come back to an earlier state or stayed blocked. The
/// cluster is spinning if rounds keep ending in the same states.
bool Cluster::isSpinning() {
  constexpr unsigned kRoundsToStop = 4;
  bool ended = true;
  u64 states = 0;
  for (Wave *wave : waves) {
    bool moved = std::exchange(wave->spin.executedAtRound, wave->executed) != wave->executed;
    bool blocked = wave->state == Wave::State::Ended ||
                   (wave->state == Wave::State::AtBarrier && !wave->barrier->isOpenTo(*wave));
    ended &= wave->spin.repeatedState || (blocked && !moved);
    states = Random(states).next() ^ wave->spin.repeatedState;
  }
  if (!ended)
    return false;
  for (Wave *wave : waves)
    wave->spin.repeatedState = 0;
  return ++roundsByStates[states] >= kRoundsToStop;
}

Cluster::Outcome Cluster::run() {
  constexpr u64 kLongestTurn = 4096, kPollingReads = 4096;
  changedMemory = false;
  flagReads = 0;
  roundsByStates.clear();
  while (Wave *wave = pickWave()) {
    wave->run(1 + random.below(kLongestTurn));
    if (launch.abandoned)
      return Outcome::Finished;
    if (wave->state == Wave::State::Yielded && isSpinning())
      return Outcome::Spinning;
    if (flagReads > kPollingReads)
      return Outcome::Polling;
  }
  if (std::string blocked = describeWaves(); !blocked.empty())
    fault("deadlock: a barrier can never be passed, as no wave is left to signal it", blocked);
  if (launch.checks)
    multicasts.requireMatched(*this);
  return Outcome::Finished;
}

std::string Cluster::describeWaves() const {
  constexpr unsigned kMostLines = 16;
  std::string text;
  unsigned lines = 0;
  for (const Wave *wave : waves)
    if (wave->state != Wave::State::Ended && lines++ < kMostLines)
      text += join("\n  at ", wave->describe());
  return text;
}

} // namespace tilegemm::emu
