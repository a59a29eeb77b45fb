#include "Checks/Visibility.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

/// On CDNA4 cache instructions keep their order with the wave's other accesses. On CDNA5 they need
/// waits that LLVM 22 leaves out and later versions add, so only strict launches must have them.
bool cacheInstructionsKeepOrder(const Wave &wave) {
  return wave.launch.chip.isCdna4() || !wave.launch.strict;
}

std::vector<Clock::Entry> completedInWorkgroup(const Wave &wave) {
  std::vector<Clock::Entry> entries;
  entries.reserve(wave.known.size());
  for (const Wave &member : wave.group.waves)
    entries.push_back({member.serial(), wave.completedBy(member.id), {}});
  return entries;
}

} // namespace

const Clock::Entry *Clock::find(u64 wave) const {
  if (!entries)
    return nullptr;
  auto found = std::ranges::lower_bound(*entries, wave, {}, &Entry::wave);
  return found != entries->end() && found->wave == wave ? &*found : nullptr;
}

void Clock::merge(const Clock &other) {
  if (!other.entries || entries == other.entries)
    return;
  if (!entries) {
    entries = other.entries;
    return;
  }
  std::vector<Entry> merged;
  auto mine = entries->begin();
  for (const Entry &theirs : *other.entries) {
    while (mine != entries->end() && mine->wave < theirs.wave)
      merged.push_back(*mine++);
    merged.push_back(theirs);
    if (mine != entries->end() && mine->wave == theirs.wave) {
      merged.back().completed.raiseTo(mine->completed);
      merged.back().writtenBack.raiseTo((mine++)->writtenBack);
    }
  }
  merged.insert(merged.end(), mine, entries->end());
  // Waves that end up sharing one list make every later barrier's merges trivial.
  if (merged == *other.entries)
    entries = other.entries;
  else
    *this = Clock(std::move(merged));
}

void Visibility::defer(const Wave &wave, Clock Visibility::*target, const Clock &clock) {
  Queue queue = wave.current->queue;
  u32 ticket = wave.issued[queue];
  if (deferred.empty() || deferred.back().queue != queue || deferred.back().ticket != ticket)
    deferred.push_back({queue, ticket, target, clock});
  else
    deferred.back().clock.merge(clock);
}

void Visibility::applyDeferred(const QueueCounts &completed) {
  auto isDue = [&](const Deferred &item) { return item.ticket <= completed[item.queue]; };
  for (const Deferred &item : deferred)
    if (isDue(item))
      (this->*item.target).merge(item.clock);
  std::erase_if(deferred, isDue);
}

Clock releasedBy(const Wave &wave) {
  Clock clock = wave.visibility.observed;
  clock.merge(Clock(completedInWorkgroup(wave)));
  return clock;
}

void writeBackCaches(Wave &wave) {
  std::vector<Clock::Entry> entries = completedInWorkgroup(wave);
  for (Clock::Entry &entry : entries)
    entry.writtenBack = entry.completed;
  Queue stores = wave.current->queue;
  if (cacheInstructionsKeepOrder(wave))
    entries[wave.id].writtenBack[stores] = wave.issued[stores];
  wave.visibility.defer(wave, &Visibility::observed, Clock(std::move(entries)));
}

void invalidateCaches(Wave &wave) {
  Visibility &visibility = wave.visibility;
  if (cacheInstructionsKeepOrder(wave))
    visibility.acquired.merge(visibility.observed);
  else
    visibility.defer(wave, &Visibility::acquired, visibility.observed);
}

} // namespace tilegemm::emu
