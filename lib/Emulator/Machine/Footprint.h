// The bytes of LDS that one instruction touches.
#pragma once

#include "Chip.h"

#include <memory>
#include <vector>

namespace tilegemm::emu {

struct Span {
  u32 begin;
  u32 end;

  bool operator==(const Span &) const = default;
  bool overlaps(Span other) const { return begin < other.end && other.begin < end; }
};

/// Spans in order, each moved up by `base`. Accesses that differ only in that share the list.
struct Footprint {
  std::shared_ptr<const std::vector<Span>> spans;
  u32 base = 0;

  /// Sorts the spans and joins those that touch. There must be at least one.
  static Footprint of(std::vector<Span> spans);

  Span bounds() const { return {base + spans->front().begin, base + spans->back().end}; }
  std::vector<Span> intersect(const Footprint &other) const;
  bool operator==(const Footprint &other) const {
    return base == other.base && (spans == other.spans || *spans == *other.spans);
  }
};

/// An access by the lanes of a wave.
struct LanePattern {
  Footprint footprint;
  /// Phases and bank conflicts, and the conflicts alone.
  unsigned cycles = 0;
  unsigned conflicts = 0;
  bool isAligned = true;
};

/// A kernel makes the same few patterns again and again, at different addresses.
class PatternCache {
public:
  /// `mask` may not be empty. The result lasts until the next call.
  const LanePattern &find(const Chip &chip, const Lanes &addresses, u64 mask, unsigned bytes,
                          bool write);

private:
  struct Key {
    Lanes offsets;
    u64 mask;
    u32 bytes;
    u32 write;

    bool operator==(const Key &other) const { return !std::memcmp(this, &other, sizeof(Key)); }
  };

  std::vector<std::pair<Key, LanePattern>> entries{256};
};

} // namespace tilegemm::emu
