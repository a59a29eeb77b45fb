#include "CacheLimit.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr double kLooksInLimit = 100;
/// Trimming to less than the limit leaves room for what is stored until the next look.
constexpr double kShareKept = 0.9;

constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({{"", 1},
                                                                            {"kB", 1e3},
                                                                            {"MB", 1e6},
                                                                            {"GB", 1e9},
                                                                            {"KiB", 0x1p10},
                                                                            {"MiB", 0x1p20},
                                                                            {"GiB", 0x1p30}});

/// As `KernelCache::pathOf` names them: a target, 16 hexadecimal digits and `.kernel`.
bool isEntry(const fs::path &path) {
  constexpr size_t kDigits = 16;
  const std::string stem = path.stem();
  return path.extension() == ".kernel" && stem.size() > kDigits &&
         stem.find_last_not_of("0123456789abcdef") == stem.rfind('-') &&
         stem.rfind('-') == stem.size() - kDigits - 1;
}

} // namespace

Result<uint64_t> parseByteSize(std::string_view text, std::string_view name) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto *unit = std::ranges::find(kUnits, std::string_view(end, text.end()),
                                       [](const auto &entry) { return entry.first; });
  if (error != std::errc() || unit == kUnits.end() || !(number * unit->second >= 1))
    return fail(name, " is '", text,
                "'; allowed: a positive number of bytes, kB, MB, GB, KiB, MiB or GiB");
  return static_cast<uint64_t>(std::min(number * unit->second, 0x1p62));
}

void markUsed(const fs::path &entry) {
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  utimensat(AT_FDCWD, entry.c_str(), times.data(), 0);
}

bool isTimeToTrim(uint64_t storedBytes, uint64_t limit) {
  std::random_device random;
  const double chance =
      kLooksInLimit * static_cast<double>(storedBytes) / static_cast<double>(limit);
  return std::bernoulli_distribution(std::min(chance, 1.0))(random);
}

void trimCache(const fs::path &newest, uint64_t limit) {
  struct Entry {
    std::pair<int64_t, int64_t> lastUse;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  int64_t bytes = 0;
  // Other processes may be trimming too, so a file that is gone is no error.
  std::error_code error;
  for (fs::directory_iterator file(newest.parent_path(), error); file != end(file);
       file.increment(error)) {
    struct stat status{};
    if (!isEntry(file->path()) || lstat(file->path().c_str(), &status) != 0)
      continue;
    bytes += status.st_size;
    if (file->path().filename() != newest.filename())
      entries.push_back({{status.st_atim.tv_sec, status.st_atim.tv_nsec}, status.st_size, *file});
  }
  std::ranges::sort(entries, {}, &Entry::lastUse);
  for (const Entry &entry : entries) {
    if (static_cast<double>(bytes) <= kShareKept * static_cast<double>(limit))
      break;
    fs::remove(entry.path, error);
    bytes -= entry.bytes;
  }
}

} // namespace tilegemm
