// The device's allocations and the host ranges that are registered with it.
#pragma once

#include "Machine/AddressSpace.h"

#include <map>
#include <memory>

namespace tilegemm::emu {

class Memory {
public:
  struct Block {
    Range range;
    bool onHost;
    /// Null for a registered range.
    std::shared_ptr<Mapping> mapping;
  };

  void *allocate(u64 size, bool onHost, u64 capacity);
  void release(const void *start);
  void registerRange(const Range &range);
  void unregisterRange(const void *start);

  /// A block that holds all of the bytes.
  std::optional<Block> find(const void *start, u64 size) const;
  /// Refuses a range that starts in an allocation and runs past its end, and if `onDevice` is set
  /// also one that no block holds.
  void check(const void *start, u64 size, bool onDevice, std::string_view operand) const;
  std::vector<Range> ranges() const;
  u64 allocatedBytes() const;

private:
  mutable std::mutex mutex;
  std::multimap<u64, Block> blocks;
};

} // namespace tilegemm::emu
