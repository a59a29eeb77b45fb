// Which stores by other workgroups a wave is entitled to see.
//
// A plain store reaches another XCD through this chain: it is written back from L2, the write-back
// is waited for, a flag is set; the reader reads the flag, waits for that, and invalidates its
// caches. Barriers may join the links across the waves of either workgroup. A coherent store needs
// no write-back, and a coherent load no invalidation.
#pragma once

#include "Code/Instruction.h"

#include <memory>

namespace tilegemm::emu {

/// A vector clock: how far some waves' accesses are known to have got. Copies are cheap.
class Clock {
public:
  struct Entry {
    u64 wave;
    QueueCounts completed;
    QueueCounts writtenBack;

    bool operator==(const Entry &) const = default;
  };

  Clock() = default;
  /// `entries` are in the order of their waves.
  explicit Clock(std::vector<Entry> entries)
      : entries(std::make_shared<const std::vector<Entry>>(std::move(entries))) {}

  bool isEmpty() const { return !entries; }
  const Entry *find(u64 wave) const;
  void merge(const Clock &other);

private:
  std::shared_ptr<const std::vector<Entry>> entries;
};

struct Visibility {
  /// What the wave has learnt from flags, barriers and its own write-backs.
  Clock observed;
  /// The part of that which an invalidation has followed.
  Clock acquired;

  /// Merges `clock` into `target` once the wave's current instruction is complete.
  void defer(const Wave &wave, Clock Visibility::*target, const Clock &clock);
  void settle(const QueueCounts &completed) {
    if (!deferred.empty())
      applyDeferred(completed);
  }

private:
  struct Deferred {
    Queue queue;
    u32 ticket;
    Clock Visibility::*target;
    Clock clock;
  };

  void applyDeferred(const QueueCounts &completed);

  std::vector<Deferred> deferred;
};

/// What another workgroup learns from a flag that the wave sets now.
Clock releasedBy(const Wave &wave);
/// The device-scope cache instructions.
void writeBackCaches(Wave &wave);
void invalidateCaches(Wave &wave);

} // namespace tilegemm::emu
