#include "UsedBytes.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <unistd.h>

namespace tilegemm {
namespace {

// /proc/self/pagemap has a word for each page. Bit 63 says that it is in RAM, and bit 62 in swap.
constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
constexpr uintptr_t kPagesAtOnce = 1 << 13;

} // namespace

std::vector<ByteRange> dataInFile(int descriptor, ByteRange range) {
  std::vector<ByteRange> parts;
  for (int64_t position = range.first; position < range.end;) {
    int64_t first = lseek(descriptor, position, SEEK_DATA);
    if (first >= range.end || (first < 0 && errno == ENXIO))
      break;
    first = std::max(first, position);
    int64_t hole = lseek(descriptor, first, SEEK_HOLE);
    position = hole > first ? std::min(hole, range.end) : range.end;
    parts.push_back({first, position});
  }
  return parts;
}

void UsedBytes::add(const char *first, int64_t bytes) {
  auto start = reinterpret_cast<uintptr_t>(first), end = start + bytes;
  auto met = startByEnd.lower_bound(start);
  for (; met != startByEnd.end() && met->second <= end; met = startByEnd.erase(met)) {
    start = std::min(start, met->second);
    end = std::max(end, met->first);
  }
  startByEnd.emplace_hint(met, end, start);
}

void UsedBytes::addTouchedPages(const char *first, int64_t bytes) {
  auto start = reinterpret_cast<uintptr_t>(first);
  uintptr_t pageBytes = sysconf(_SC_PAGESIZE), endPage = (start + bytes - 1) / pageBytes + 1;
  std::ifstream pagemap("/proc/self/pagemap", std::ios::binary);
  pagemap.seekg(static_cast<std::streamoff>(start / pageBytes * sizeof(uint64_t)));
  std::vector<uint64_t> words;
  for (uintptr_t page = start / pageBytes; page < endPage;) {
    words.resize(std::min(kPagesAtOnce, endPage - page));
    if (!pagemap.read(reinterpret_cast<char *>(words.data()), std::ssize(words) * sizeof(uint64_t)))
      return add(first, bytes); // Some sandboxes hide the file, and then any page may be in use.
    for (uint64_t word : words) {
      if (word & kPresentOrSwapped)
        add(first + static_cast<int64_t>(page * pageBytes - start), pageBytes);
      ++page;
    }
  }
}

bool UsedBytes::isZero(const char *first, int64_t bytes) const {
  auto start = reinterpret_cast<uintptr_t>(first);
  auto next = startByEnd.upper_bound(start);
  return next == startByEnd.end() || next->second >= start + bytes;
}

} // namespace tilegemm
