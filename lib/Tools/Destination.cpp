#include "Destination.h"

#include <charconv>
#include <unistd.h>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40; // Linux gives up after as many.

fs::path inCanonicalFolder(const fs::path &path) {
  std::error_code error;
  fs::path folder = fs::canonical(fs::absolute(path, error).parent_path(), error);
  return error ? path : folder / path.filename();
}

/// /proc/PID/fd/N looks like a link to a file, but it stands for that file as a process has opened
/// it, perhaps to append. /dev/stdout and /dev/fd/N lead there.
bool namesDescriptor(const fs::path &path) {
  return path.string().starts_with("/proc/") && path.parent_path().filename() == "fd";
}

fs::path followLinks(fs::path path) {
  for (int links = 0; links < kMaxLinks; ++links) {
    path = inCanonicalFolder(path);
    std::error_code isNoLink;
    fs::path target = fs::read_symlink(path, isNoLink);
    if (isNoLink || namesDescriptor(path))
      break;
    path = path.parent_path() / target;
  }
  return path;
}

std::optional<int> ownDescriptorAt(const fs::path &path) {
  std::string name = path.filename();
  int number = 0;
  if (path != inCanonicalFolder("/proc/self/fd/" + name) ||
      std::from_chars(name.data(), name.data() + name.size(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

} // namespace

Destination::Destination(const fs::path &given)
    : path(followLinks(given == "-" ? "/proc/self/fd/1" : given)),
      ownDescriptor(ownDescriptorAt(path)) {
  std::error_code ignored;
  isStream = namesDescriptor(path) || fs::is_other(path, ignored);
}

bool Destination::isStandardOutput() const { return ownDescriptor == STDOUT_FILENO; }

bool Destination::overwrites(const fs::path &input) const {
  const fs::path source = input == "-" ? "/proc/self/fd/0" : input;
  std::error_code ignored;
  return fs::is_regular_file(source, ignored) && fs::equivalent(path, source, ignored);
}

bool Destination::clashesWith(const Destination &other) const {
  std::error_code ignored;
  if (isStream != other.isStream) // The stream may be redirected to the file.
    return fs::equivalent(path, other.path, ignored);
  return path == other.path && path != "/dev/null";
}

} // namespace tilegemm
