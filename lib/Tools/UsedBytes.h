// The parts of a block of memory that may hold something other than zeros. With them, work on a
// large tensor that is mostly idle, such as the result of masked groups, follows the live part.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace tilegemm {

/// The bytes from `first` up to, but not including, `end`.
struct ByteRange {
  int64_t first = 0, end = 0;
};

/// The parts of `range` that are not holes in the file.
std::vector<ByteRange> dataInFile(int descriptor, ByteRange range);

class UsedBytes {
public:
  void add(const char *first, int64_t bytes);

  /// Adds the pages of a private mapping that the process has read or written.
  void addTouchedPages(const char *first, int64_t bytes);

  /// True if none of these bytes was added. It does not read them.
  bool isZero(const char *first, int64_t bytes) const;

private:
  std::map<uintptr_t, uintptr_t> startByEnd; ///< Of ranges that do not meet.
};

} // namespace tilegemm
