// One instruction's traffic to global memory, with its bounds checks, race checks and counts.
#pragma once

#include "Machine/Wave.h"

namespace tilegemm::emu {

struct Observer;

class GlobalAccess {
public:
  /// An access is coherent if its scope is the device or more, so that it passes the caches.
  /// `laneBytes` is what each lane moves.
  GlobalAccess(Wave &wave, bool coherent, unsigned laneBytes);

  [[gnu::always_inline]] void load(u64 address, void *target, u32 count) {
    locate(address, count, false);
    bytesRead += count;
    if (isFlag)
      return loadFlag(address, target, count);
    if (checks && region->writable && !GlobalRaces::needsNoCheck(*region, address, count))
      wave.launch.globalRaces.checkLoad(wave, *region, address, count, kind);
    std::memcpy(target, hostPointer(address), count);
  }
  void store(u64 address, const void *source, u32 count);

  using Update = u64 (*)(u64 old, u64 data, u64 compare);
  /// Returns the old value. An atomic that `synchronises` can release and acquire.
  u64 atomic(u64 address, u32 count, Update update, u64 data, u64 compare, bool synchronises,
             bool returns);

private:
  void locate(u64 address, u32 count, bool write) {
    if (!region || !region->contains(address, count))
      region = &wave.launch.memory.locate(address, count, write);
    if (observer)
      observe(address, count, write);
  }
  void observe(u64 address, u32 count, bool write);
  void loadFlag(u64 address, void *target, u32 count);
  const Clock &released();
  void recordStore(u64 address, const void *source, u32 count);

  Wave &wave;
  Observer *observer;
  u64 &bytesRead;
  Region *region = nullptr;
  bool checks;
  bool coherent;
  /// Whether the hardware makes each lane's access at once, so that it may be a relaxed atomic.
  bool isFlag;
  AccessKind kind;
  /// These two are made for the first lane that needs them.
  u32 storeId = 0;
  Clock clock;
};

} // namespace tilegemm::emu
