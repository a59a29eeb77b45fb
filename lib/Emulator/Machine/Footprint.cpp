#include "Machine/Footprint.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

/// The most words that the lanes of one phase need from one bank. Lanes may share a word.
unsigned phaseCycles(const Lanes &addresses, u64 lanes, unsigned bytes, unsigned banks) {
  std::array<std::array<u32, kMaxLanes>, 64> wordsOfBank;
  std::array<u8, 64> depth{};
  forEachLane(lanes, [&](unsigned lane) {
    for (unsigned i = 0; i < divideUp(bytes, 4); ++i) {
      u32 word = addresses[lane] / 4 + i, bank = word & (banks - 1);
      u32 *first = wordsOfBank[bank].data(), *last = first + depth[bank];
      if (std::find(first, last, word) == last)
        first[depth[bank]++] = word;
    }
  });
  return std::ranges::max(depth);
}

LanePattern analyse(const LdsPhases &phases, const Lanes &addresses, u64 mask, unsigned bytes) {
  LanePattern pattern;
  std::vector<Span> spans;
  forEachLane(mask, [&](unsigned lane) {
    u32 begin = std::min(addresses[lane], ~0U - bytes);
    spans.push_back({begin, begin + bytes});
    pattern.isAligned &= addresses[lane] % std::bit_ceil(bytes) == 0;
  });
  pattern.footprint = Footprint::of(std::move(spans));
  for (u64 lanes : phases.lanes) {
    if (!(lanes & mask))
      continue;
    unsigned cycles = phaseCycles(addresses, lanes & mask, bytes, phases.banks);
    pattern.cycles += cycles;
    pattern.conflicts += cycles - 1;
  }
  return pattern;
}

} // namespace

Footprint Footprint::of(std::vector<Span> spans) {
  if (!std::ranges::is_sorted(spans, {}, &Span::begin))
    std::ranges::sort(spans, {}, &Span::begin);
  size_t last = 0;
  for (Span span : spans) {
    if (span.begin <= spans[last].end)
      spans[last].end = std::max(spans[last].end, span.end);
    else
      spans[++last] = span;
  }
  spans.resize(last + 1);
  return {std::make_shared<const std::vector<Span>>(std::move(spans))};
}

std::vector<Span> Footprint::intersect(const Footprint &other) const {
  std::vector<Span> common;
  auto mine = spans->begin(), theirs = other.spans->begin();
  while (mine != spans->end() && theirs != other.spans->end()) {
    Span a{base + mine->begin, base + mine->end};
    Span b{other.base + theirs->begin, other.base + theirs->end};
    if (a.overlaps(b))
      common.push_back({std::max(a.begin, b.begin), std::min(a.end, b.end)});
    ++(a.end < b.end ? mine : theirs);
  }
  return common;
}

const LanePattern &PatternCache::find(const Chip &chip, const Lanes &addresses, u64 mask,
                                      unsigned bytes, bool write) {
  Key key{addresses, mask, bytes, write};
  u32 first = addresses[std::countr_zero(mask)];
  forEachLane(~mask & lowBits(chip.lanes), [&](unsigned lane) { key.offsets[lane] = first; });
  std::fill(key.offsets.begin() + chip.lanes, key.offsets.end(), first);
  // Moving by a multiple of 16 bytes changes neither alignment nor bank conflicts.
  i32 lowest = INT32_MAX;
  for (u32 address : key.offsets)
    lowest = std::min(lowest, static_cast<i32>(address));
  u32 base = std::max(lowest, 0) & ~15;
  for (u32 &offset : key.offsets)
    offset -= base;

  u64 hash = mask + bytes + write;
  for (unsigned lane : {0, 1, 2, 4, 8, 16, 32})
    hash = hash * 1000003 + key.offsets[lane];
  auto &[knownKey, pattern] = entries[Random(hash).below(entries.size())];
  if (key != knownKey) {
    knownKey = key;
    pattern = analyse(chip.phasesFor(write, bytes), key.offsets, mask, bytes);
  }
  pattern.footprint.base = base;
  return pattern;
}

} // namespace tilegemm::emu
