// The ranges of host memory that one launch may touch.
#pragma once

#include "Machine/Mapping.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

namespace tilegemm::emu {

struct Range {
  u64 start;
  u64 size;
  bool writable;

  u64 end() const { return start + size; }
  bool contains(u64 address, u64 bytes) const {
    return address - start < size && bytes <= end() - address;
  }
};

inline u8 *hostPointer(u64 address) {
  return reinterpret_cast<u8 *>(address); // NOLINT(performance-no-int-to-ptr)
}
inline u64 addressOf(const void *pointer) { return reinterpret_cast<u64>(pointer); }

/// An array that is mapped when a thread first asks for it.
template <typename T>
class Shadow {
public:
  T *ifMapped() const { return items.load(std::memory_order_acquire); }
  T *get(u64 count) {
    if (!ifMapped())
      std::call_once(once, [&] { items = mapping.emplace(count * sizeof(T)).template as<T>(); });
    return ifMapped();
  }

private:
  std::atomic<T *> items = nullptr;
  std::once_flag once;
  std::optional<Mapping> mapping;
};

struct Region : Range {
  explicit Region(const Range &range) : Range(range) {}

  /// For GlobalRaces: the last store to each word, and the first reader of each line.
  Shadow<u32> stores;
  Shadow<u64> readers;
};

class AddressSpace {
public:
  /// Ranges that overlap become one region.
  explicit AddressSpace(std::vector<Range> ranges);

  /// Faults unless one region holds all the bytes and allows the access.
  Region &locate(u64 address, u64 bytes, bool write);

private:
  std::deque<Region> regions;
};

} // namespace tilegemm::emu
