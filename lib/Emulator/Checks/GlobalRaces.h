// Finds accesses to one place in global memory by two workgroups that nothing orders.
#pragma once

#include "Checks/Visibility.h"
#include "Machine/AddressSpace.h"

#include <unordered_map>

namespace tilegemm::emu {

/// From Flag on, accesses of these kinds may race with each other.
enum class AccessKind : u8 { Plain, Coherent, Flag, Atomic, LocalAtomic };

inline constexpr u64 kLineBytes = 64;

/// The first wave that read a line, and which of its words that wave's workgroup has read.
struct Reader {
  u64 words : 16;
  u64 instruction : 19;
  u64 wave : 29;
};

class GlobalRaces {
  struct Shard {
    std::mutex mutex;
    std::unordered_map<u64, Clock> clocks;
  };

public:
  /// Holds a lock, so that a flag's value and its clock change together.
  class Flag {
  public:
    Flag(Shard &shard, u64 address) : lock(shard.mutex), shard(&shard), address(address) {}
    void observe(Wave &wave) const;
    void release(const Clock &clock) const { shard->clocks[address].merge(clock); }

  private:
    std::unique_lock<std::mutex> lock;
    Shard *shard;
    u64 address;
  };

  Flag lockFlag(u64 address) { return {shards[address / 256 % shards.size()], address}; }

  /// The common case: nothing has stored to the region, and all of the line has been read before.
  static bool needsNoCheck(const Region &region, u64 address, u32 count) {
    u64 *lines = region.readers.ifMapped();
    if (region.stores.ifMapped() || !lines || address % kLineBytes + count > kLineBytes)
      return false;
    std::atomic_ref line(lines[address / kLineBytes - region.start / kLineBytes]);
    return std::bit_cast<Reader>(line.load(std::memory_order_relaxed)).words == 0xFFFF;
  }
  void checkLoad(Wave &wave, Region &region, u64 address, u32 count, AccessKind kind);
  /// Names the wave's current instruction for checkStore.
  u32 addStore(const Wave &wave, AccessKind kind);
  /// Call it before memory changes. `data` is null for an atomic.
  void checkStore(Wave &wave, Region &region, u64 address, u32 count, const void *data, u32 id);

private:
  struct Store {
    u64 wave;
    u32 instruction;
    u32 ticket;
    Queue queue;
    AccessKind kind;
  };

  /// Address space is taken a chunk at a time, so that a small launch needs little.
  static constexpr u64 kChunkStores = u64{1} << 18, kMaxStores = u64{1} << 28;

  Store &storeWithId(u32 id) {
    return stores[id / kChunkStores].get(kChunkStores)[id % kChunkStores];
  }
  void requireVisible(Wave &wave, const Store &store, u64 address, AccessKind kind) const;

  std::array<Shard, 64> shards;
  std::array<Shadow<Store>, kMaxStores / kChunkStores> stores;
  std::atomic<u64> storeCount = 0;
};

} // namespace tilegemm::emu
