#include "Machine/Barrier.h"

#include "Machine/Cluster.h"

#include <utility>

namespace tilegemm::emu {

void Barrier::reset(unsigned members) {
  present = lowBits(members);
  signalled = 0;
  round = 0;
  roundsSignalled = {};
  gathering = {.waves = std::vector<Progress>(scope == Scope::Workgroup ? members : 0)};
}

unsigned Barrier::memberOf(const Wave &wave) const {
  return scope == Scope::Workgroup ? wave.id : wave.group.rank;
}

void Barrier::collect(const Wave &wave) {
  if (!wave.launch.checks)
    return;
  if (scope == Scope::Cluster) {
    gathering.observed.merge(releasedBy(wave));
    return;
  }
  gathering.waves[wave.id] = {wave.completed, wave.issued[Queue::Lds]};
  gathering.observed.merge(wave.visibility.observed);
  gathering.acquired.merge(wave.visibility.acquired);
}

bool Barrier::signal(Wave &wave) {
  u64 member = u64{1} << memberOf(wave);
  // Going by the round that the wave means finds this even when another member signals in between.
  u32 meant = wave.roundsPassed[static_cast<size_t>(scope)] + 1;
  if (std::exchange(roundsSignalled[memberOf(wave)], meant) == meant || (signalled & member))
    fault("barrier misuse: ", scope == Scope::Workgroup ? "the wave" : "the workgroup",
          " signals twice in one round, which would release the barrier early");
  bool first = signalled == 0;
  signalled |= member;
  collect(wave);
  finishRoundIfComplete();
  return first;
}

void Barrier::leave(const Wave &wave) {
  u64 member = u64{1} << memberOf(wave);
  // What a wave did between its signal and its end is not ordered before this round.
  if (scope == Scope::Workgroup && !(signalled & member))
    collect(wave);
  present &= ~member;
  finishRoundIfComplete();
}

void Barrier::finishRoundIfComplete() {
  if (!signalled || (present & ~signalled))
    return;
  signalled = 0;
  ++round;
  published = gathering;
}

bool Barrier::isOpenTo(const Wave &wave) const {
  return wave.roundsPassed[static_cast<size_t>(scope)] != round;
}

bool Barrier::tryPass(Wave &wave) const {
  if (!isOpenTo(wave))
    return false;
  wave.roundsPassed[static_cast<size_t>(scope)] = round;
  if (scope == Scope::Workgroup)
    wave.known = published.waves;
  wave.visibility.observed.merge(published.observed);
  wave.visibility.acquired.merge(published.acquired);
  return true;
}

} // namespace tilegemm::emu
