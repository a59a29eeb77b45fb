#include "Checks/GlobalRaces.h"

#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

// A word's stamp is the id of the last store to it, above a mask of the bytes that it wrote.

template <typename T>
T loadRelaxed(T &cell) {
  return std::atomic_ref(cell).load(std::memory_order_relaxed);
}
template <typename T>
void storeRelaxed(T &cell, T value) {
  std::atomic_ref(cell).store(value, std::memory_order_relaxed);
}

/// Visits each aligned unit that a range overlaps, with its index in the region and the overlap.
template <u64 Unit, typename Visit>
void forEachUnit(const Region &region, u64 address, u32 count, Visit visit) {
  for (u64 end = address + count; address < end;) {
    u64 size = std::min(end - address, Unit - address % Unit);
    visit(address / Unit - region.start / Unit, address, size);
    address += size;
  }
}

u32 byteMask(u64 address, u64 size) { return lowBits(size) << (address % 4); }

/// Only whole words count, as two workgroups may own the halves of one.
u64 wordMask(u64 address, u64 size) {
  u64 offset = address % kLineBytes;
  return lowBits((offset + size) / 4) & ~lowBits(divideUp(offset, 4));
}

bool isOwnWorkgroup(const Wave &wave, u64 serial) {
  return serial / kMaxWaves == wave.group.serial;
}

std::string describeParty(const Wave &wave, u32 instruction, u64 serial) {
  return join(wave.launch.program.instructions[instruction].describe(), ", ",
              describeWave(wave.launch, serial));
}

void noteReader(const Wave &wave, Region &region, u64 address, u32 count) {
  u64 *lines = region.readers.get(region.size / kLineBytes + 2);
  forEachUnit<kLineBytes>(region, address, count, [&](u64 line, u64 start, u64 size) {
    auto reader = std::bit_cast<Reader>(loadRelaxed(lines[line]));
    if (reader.words && !isOwnWorkgroup(wave, reader.wave))
      return;
    if (!reader.words) {
      reader = {0, wave.current->index, wave.serial()};
      if (reader.instruction != wave.current->index || reader.wave != wave.serial())
        return;
    }
    reader.words |= wordMask(start, size);
    storeRelaxed(lines[line], std::bit_cast<u64>(reader));
  });
}

void checkReaders(const Wave &wave, Region &region, u64 address, u32 count) {
  u64 *lines = region.readers.ifMapped();
  if (!lines)
    return;
  forEachUnit<kLineBytes>(region, address, count, [&](u64 line, u64 start, u64 size) {
    auto reader = std::bit_cast<Reader>(loadRelaxed(lines[line]));
    u64 words = wordMask(start & ~u64{3}, roundUp(start % 4 + size, 4));
    if ((reader.words & words) && !isOwnWorkgroup(wave, reader.wave) &&
        !wave.visibility.observed.find(reader.wave))
      fault("global memory race: this store to ", Hex{start},
            " is not ordered with a load by another workgroup\n  other party: ",
            describeParty(wave, reader.instruction, reader.wave));
  });
}

} // namespace

void GlobalRaces::Flag::observe(Wave &wave) const {
  if (auto found = shard->clocks.find(address); found != shard->clocks.end())
    wave.visibility.defer(wave, &Visibility::observed, found->second);
}

void GlobalRaces::requireVisible(Wave &wave, const Store &store, u64 address,
                                 AccessKind kind) const {
  if (store.kind >= AccessKind::Flag && kind >= AccessKind::Flag) {
    if (store.kind == AccessKind::LocalAtomic || kind == AccessKind::LocalAtomic)
      wave.dispute("global memory race: two workgroups update ", Hex{address},
                   " with atomics whose scope is less than the device\n  other party: ",
                   describeParty(wave, store.instruction, store.wave));
    return;
  }
  auto covers = [&](const Clock &clock) {
    const Clock::Entry *entry = clock.find(store.wave);
    return entry &&
           (entry->writtenBack[store.queue] >= store.ticket ||
            (store.kind != AccessKind::Plain && entry->completed[store.queue] >= store.ticket));
  };
  if (covers(kind == AccessKind::Plain ? wave.visibility.acquired : wave.visibility.observed))
    return;
  const char *cause = "no flag that this wave has read and waited for was set after that store";
  if (covers(wave.visibility.observed))
    cause = "the acquire is missing: no complete cache invalidation follows the read of the flag";
  else if (wave.visibility.observed.find(store.wave))
    cause = "the release is missing: the store was not written back and waited for before the flag";
  fault("global memory race: another workgroup stored to ", Hex{address}, ", and ", cause,
        "\n  other party: ", describeParty(wave, store.instruction, store.wave));
}

void GlobalRaces::checkLoad(Wave &wave, Region &region, u64 address, u32 count, AccessKind kind) {
  if (u32 *stamps = region.stores.ifMapped()) {
    u32 checked = 0;
    forEachUnit<4>(region, address, count, [&](u64 word, u64 start, u64 size) {
      u32 stamp = std::atomic_ref(stamps[word]).load(std::memory_order_acquire);
      if (!(stamp & byteMask(start, size)) || stamp == checked)
        return;
      checked = stamp;
      if (const Store &store = storeWithId(stamp >> 4); !isOwnWorkgroup(wave, store.wave))
        requireVisible(wave, store, start, kind);
    });
  }
  if (kind < AccessKind::Flag)
    noteReader(wave, region, address, count);
}

u32 GlobalRaces::addStore(const Wave &wave, AccessKind kind) {
  u64 id = ++storeCount;
  if (id >= kMaxStores)
    fault("the race check can follow ", kMaxStores, " store instructions in one launch; turn the ",
          "emulator's checks off to run more");
  Queue queue = wave.current->queue;
  storeWithId(id) = {wave.serial(), wave.current->index, wave.issued[queue], queue, kind};
  return id;
}

void GlobalRaces::checkStore(Wave &wave, Region &region, u64 address, u32 count, const void *data,
                             u32 id) {
  checkReaders(wave, region, address, count);
  u32 *stamps = region.stores.get(region.size / 4 + 2);
  forEachUnit<4>(region, address, count, [&](u64 word, u64 start, u64 size) {
    std::atomic_ref cell(stamps[word]);
    u32 stamp = cell.load(std::memory_order_acquire), bytes = byteMask(start, size);
    cell.store(id << 4 | bytes | (stamp >> 4 == id ? stamp & 15 : 0), std::memory_order_release);
    if (!(stamp & bytes))
      return;
    const Store &earlier = storeWithId(stamp >> 4);
    if (isOwnWorkgroup(wave, earlier.wave))
      return;
    // Two stores of one value may land in either order, and the last to arrive at a counter may
    // clear it.
    if (data &&
        (earlier.kind == AccessKind::Atomic ||
         !std::memcmp(hostPointer(start), static_cast<const u8 *>(data) + (start - address), size)))
      return;
    requireVisible(wave, earlier, start, std::max(storeWithId(id).kind, AccessKind::Coherent));
  });
}

} // namespace tilegemm::emu
