#include "Hip/Memory.h"

namespace tilegemm::emu {
namespace {

/// Address space that belongs to nothing, so that an overrun does not land in another allocation.
/// It follows the size, since a process may be allowed little address space.
u64 gapAround(u64 size) { return roundUp(std::clamp<u64>(16 * size, 1, 16 << 20), 64 << 10); }

/// Fresh device memory is not zero. Filling more than this would spoil sparse allocations.
constexpr u64 kMostBytesToDirty = 4 << 20;

} // namespace

void *Memory::allocate(u64 size, bool onHost, u64 capacity) {
  if (u64 room = capacity - std::min(capacity, allocatedBytes()); size > room)
    refuse(Status::OutOfMemory, "cannot allocate ", std::to_string(size), " bytes; ", room,
           " are free");
  auto mapping = std::make_shared<Mapping>(size + 2 * gapAround(size));
  u8 *start = mapping->as<u8>() + gapAround(size);
  if (size <= kMostBytesToDirty)
    std::memset(start, 0xCD, size);
  std::lock_guard lock(mutex);
  blocks.emplace(addressOf(start), Block{{addressOf(start), size, true}, onHost, mapping});
  return start;
}

void Memory::release(const void *start) {
  std::lock_guard lock(mutex);
  for (auto [block, end] = blocks.equal_range(addressOf(start)); block != end; ++block)
    if (block->second.mapping)
      return static_cast<void>(blocks.erase(block));
  refuse(Status::InvalidValue, "no allocation starts at ", Hex{addressOf(start)});
}

void Memory::registerRange(const Range &range) {
  if (range.start == 0 || range.size == 0 || range.end() < range.start)
    refuse(Status::InvalidValue, "cannot register ", range.size, " bytes at ", Hex{range.start});
  std::lock_guard lock(mutex);
  blocks.emplace(range.start, Block{range, true, nullptr});
}

void Memory::unregisterRange(const void *start) {
  std::lock_guard lock(mutex);
  // The call does not say which of several it means. Keeping the longest is safe for all.
  auto shortest = blocks.end();
  for (auto [block, end] = blocks.equal_range(addressOf(start)); block != end; ++block)
    if (!block->second.mapping &&
        (shortest == blocks.end() || block->second.range.size < shortest->second.range.size))
      shortest = block;
  if (shortest == blocks.end())
    refuse(Status::HostMemoryNotRegistered, "no registered range starts at ",
           Hex{addressOf(start)});
  blocks.erase(shortest);
}

std::optional<Memory::Block> Memory::find(const void *start, u64 size) const {
  std::lock_guard lock(mutex);
  for (auto block = blocks.upper_bound(addressOf(start)); block != blocks.begin();)
    if ((--block)->second.range.contains(addressOf(start), size))
      return block->second;
  return std::nullopt;
}

void Memory::check(const void *start, u64 size, bool onDevice, std::string_view operand) const {
  if (find(start, size))
    return;
  std::optional<Block> first = find(start, 1);
  if (first && (onDevice || first->mapping))
    refuse(Status::InvalidValue, "the ", operand, " has ", size, " bytes, and only ",
           first->range.end() - addressOf(start), " are left in its allocation");
  if (onDevice || !start)
    refuse(Status::InvalidValue, "the ", operand, ", at ", Hex{addressOf(start)},
           ", is in no allocation");
}

std::vector<Range> Memory::ranges() const {
  std::lock_guard lock(mutex);
  std::vector<Range> all;
  all.reserve(blocks.size());
  for (const auto &[start, block] : blocks)
    all.push_back(block.range);
  return all;
}

u64 Memory::allocatedBytes() const {
  std::lock_guard lock(mutex);
  u64 total = 0;
  for (const auto &[start, block] : blocks)
    total += block.mapping ? block.range.size : 0;
  return total;
}

} // namespace tilegemm::emu
