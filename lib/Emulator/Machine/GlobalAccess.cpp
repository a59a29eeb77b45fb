#include "Machine/GlobalAccess.h"

#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

template <typename Word>
u64 updateAtomically(u64 address, GlobalAccess::Update update, u64 data, u64 compare) {
  std::atomic_ref cell(*reinterpret_cast<Word *>(hostPointer(address)));
  Word old = cell.load();
  while (!cell.compare_exchange_weak(old, update(old, data, compare))) {
  }
  return old;
}

} // namespace

GlobalAccess::GlobalAccess(Wave &wave, bool coherent, unsigned laneBytes)
    : wave(wave), observer(wave.group.cluster.observer), bytesRead(wave.group.statistics.bytesRead),
      checks(wave.launch.checks), coherent(coherent), isFlag(coherent && laneBytes <= 8),
      kind(isFlag     ? AccessKind::Flag
           : coherent ? AccessKind::Coherent
                      : AccessKind::Plain) {
  wave.group.cluster.flagReads += isFlag;
}

void GlobalAccess::observe(u64 address, u32 count, bool write) {
  std::vector<Range> &ranges = observer->globalRanges;
  if (!ranges.empty() && ranges.back().end() == address)
    ranges.back().size += count;
  else
    ranges.push_back({address, count, write});
}

void GlobalAccess::loadFlag(u64 address, void *target, u32 count) {
  GlobalRaces::Flag flag = wave.launch.globalRaces.lockFlag(address);
  if (checks) {
    wave.launch.globalRaces.checkLoad(wave, *region, address, count, kind);
    flag.observe(wave);
  }
  std::memcpy(target, hostPointer(address), count);
}

const Clock &GlobalAccess::released() {
  if (clock.isEmpty())
    clock = releasedBy(wave);
  return clock;
}

void GlobalAccess::recordStore(u64 address, const void *source, u32 count) {
  GlobalRaces &races = wave.launch.globalRaces;
  if (!storeId)
    storeId = races.addStore(wave, kind);
  races.checkStore(wave, *region, address, count, source, storeId);
}

void GlobalAccess::store(u64 address, const void *source, u32 count) {
  locate(address, count, true);
  wave.group.statistics.bytesWritten += count;
  std::optional<GlobalRaces::Flag> flag;
  if (isFlag)
    flag = wave.launch.globalRaces.lockFlag(address);
  if (checks) {
    if (flag)
      flag->release(released());
    recordStore(address, source, count);
  }
  bool &changed = wave.group.cluster.changedMemory;
  changed = changed || std::memcmp(hostPointer(address), source, count) != 0;
  std::memcpy(hostPointer(address), source, count);
}

u64 GlobalAccess::atomic(u64 address, u32 count, Update update, u64 data, u64 compare,
                         bool synchronises, bool returns) {
  if (address % count)
    refuse(Status::IllegalAddress, "illegal address: an atomic of ", count, " bytes at ",
           Hex{address}, " is not aligned");
  locate(address, count, true);
  bytesRead += count;
  wave.group.statistics.bytesWritten += count;
  std::optional<GlobalRaces::Flag> flag;
  if (checks) {
    if (coherent && synchronises) {
      flag = wave.launch.globalRaces.lockFlag(address);
      if (returns)
        flag->observe(wave);
      flag->release(released());
    }
    kind = coherent ? AccessKind::Atomic : AccessKind::LocalAtomic;
    recordStore(address, nullptr, count);
  }
  u64 old =
      (count == 4 ? updateAtomically<u32> : updateAtomically<u64>)(address, update, data, compare);
  wave.group.cluster.changedMemory |= (update(old, data, compare) & lowBits(8 * count)) != old;
  return old;
}

} // namespace tilegemm::emu
