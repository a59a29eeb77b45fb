#include "Machine/Lds.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

/// The most words that the lanes of one phase need from one bank.
unsigned phaseCycles(const Lanes &addresses, u64 lanes, unsigned bytes, unsigned banks) {
  unsigned words = divideUp(bytes, 4);
  u64 busy = 0, clashes = 0;
  forEachLane(lanes, [&](unsigned lane) {
    u64 wanted = lowBits(words) << (addresses[lane] / 4 & (banks - 1));
    clashes |= busy & wanted;
    busy |= wanted;
  });
  if (!clashes)
    return 1;

  // Lanes that want the same word share it.
  std::array<std::array<u32, kMaxLanes>, 64> wordsOfBank;
  std::array<u8, 64> depth{};
  forEachLane(lanes, [&](unsigned lane) {
    for (u32 word = addresses[lane] / 4; word < addresses[lane] / 4 + words; ++word) {
      unsigned bank = word & (banks - 1);
      u32 *first = wordsOfBank[bank].data(), *last = first + depth[bank];
      if (std::find(first, last, word) == last)
        first[depth[bank]++] = word;
    }
  });
  return std::ranges::max(depth);
}

} // namespace

void Lds::reset() {
  if (!used)
    return;
  std::ranges::fill(bytes, kJunkByte);
  races.reset();
  used = false;
}

bool Lds::mayTouchOutside(Wave &wave, u32 address, u32 count) const {
  wave.dispute("LDS out of range: ", count, " bytes at ", Hex{address}, ", and the workgroup has ",
               size);
  return u64{address} + count <= bytes.size();
}

void Lds::readOutside(Wave &wave, u32 address, void *target, u32 count) {
  if (!mayTouchOutside(wave, address, count)) {
    std::memset(target, 0, count);
    return;
  }
  if (checks)
    races.touch(address, count);
  std::memcpy(target, &bytes[address], count);
}

void countBankConflicts(Wave &wave, const Lanes &addresses, u64 mask, unsigned bytes, bool write) {
  const LdsPhases &phases = wave.launch.chip.phasesFor(write, bytes);
  unsigned cycles = 0, conflicts = 0;
  for (u64 lanes : phases.lanes) {
    if (!(lanes & mask))
      continue;
    unsigned needed = phaseCycles(addresses, lanes & mask, bytes, phases.banks);
    cycles += needed;
    conflicts += needed - 1;
  }
  wave.group.statistics.ldsCycles += cycles;
  wave.group.statistics.conflictCycles[wave.current->index] += conflicts;
  if (Observer *observer = wave.group.cluster.observer)
    observer->ldsCycles += cycles;
}

} // namespace tilegemm::emu
