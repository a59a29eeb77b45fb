#include "Machine/AddressSpace.h"

#include <algorithm>

namespace tilegemm::emu {

AddressSpace::AddressSpace(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::start);
  for (const Range &range : ranges) {
    if (regions.empty() || range.start >= regions.back().end()) {
      regions.emplace_back(range);
      continue;
    }
    Region &last = regions.back();
    last.size = std::max(last.end(), range.end()) - last.start;
    last.writable |= range.writable;
  }
}

Region &AddressSpace::locate(u64 address, u64 bytes, bool write) {
  auto after = std::ranges::upper_bound(regions, address, {}, &Range::start);
  Region *before = after == regions.begin() ? nullptr : &*std::prev(after);
  bool inside = before && before->contains(address, bytes);
  if (inside && (before->writable || !write))
    return *before;

  std::string access = join(write ? "write" : "read", " of ", bytes, " bytes at ", Hex{address});
  if (inside)
    refuse(Status::IllegalAddress, "illegal address: a ", access, ", which is read-only");
  const Region *nearest = before;
  if (after != regions.end() &&
      (!before || (address >= before->end() && after->start - address < address - before->end())))
    nearest = &*after;
  refuse(Status::IllegalAddress, "illegal address: a ", access,
         " is outside every allocation; it is at offset ", address - nearest->start,
         " of the nearest, which has ", nearest->size, " bytes");
}

} // namespace tilegemm::emu
