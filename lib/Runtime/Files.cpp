#include "tilegemm/Runtime/Files.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <random>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr const char *kOwnDescriptors = "/proc/self/fd/";

std::string systemError(int code = errno) { return std::generic_category().message(code); }

bool isAllZero(std::string_view bytes) {
  return bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

bool isWrittenInPlace(const fs::path &path) {
  std::error_code ignored;
  return path == "-" || fs::is_other(path, ignored);
}

fs::path followLinks(const fs::path &path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : resolved;
}

fs::path temporaryBeside(const fs::path &path) {
  std::random_device random;
  return path.parent_path() / concat(".tilegemm-", random(), random(), ".part");
}

} // namespace

Result<std::string> readFile(const fs::path &path) {
  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return fail("cannot read ", path.string(), ": ", systemError());
  std::string bytes;
  std::array<char, size_t{16} << 10> chunk;
  ssize_t count = 0;
  while ((count = read(descriptor, chunk.data(), chunk.size())) > 0 ||
         (count < 0 && errno == EINTR))
    bytes.append(chunk.data(), std::max<ssize_t>(count, 0));
  int code = errno;
  close(descriptor);
  if (count < 0)
    return fail("cannot read ", path.string(), ": ", systemError(code));
  return bytes;
}

OutputFile::~OutputFile() {
  if (descriptor >= 0)
    close(descriptor);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

Result<> OutputFile::verifyWritable(const fs::path &path) {
  if (isWrittenInPlace(path))
    return {};
  std::error_code ignored;
  fs::path destination = followLinks(path);
  if (fs::is_directory(destination, ignored))
    return fail("cannot write ", path.string(), ": it is a folder");
  if (access((destination.parent_path() / "").c_str(), W_OK | X_OK) != 0 ||
      (fs::exists(destination, ignored) && access(destination.c_str(), W_OK) != 0))
    return fail("cannot write ", path.string(), ": ", systemError());
  return {};
}

tl::unexpected<Error> OutputFile::failure() const {
  std::string reason = systemError();
  return fail("cannot write ", path.string(), ": ", reason);
}

Result<> OutputFile::open() {
  if (descriptor >= 0)
    return {};
  isInPlace = isWrittenInPlace(path);
  if (isInPlace) {
    descriptor = path == "-" ? dup(STDOUT_FILENO) : ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    return descriptor < 0 ? failure() : Result<>();
  }
  destination = followLinks(path);
  // A file without a name vanishes if the process is killed. Not every file system has them.
  if (access(kOwnDescriptors, X_OK) == 0)
    descriptor = ::open(destination.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    fs::path name = temporaryBeside(destination);
    descriptor = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
      return failure();
    temporary = name;
  }
  if (struct stat existing{}; stat(destination.c_str(), &existing) == 0)
    fchmod(descriptor, existing.st_mode & 0777);
  return {};
}

Result<> OutputFile::append(std::string_view bytes) {
  TILEGEMM_TRY(open());
  while (!bytes.empty()) {
    std::string_view chunk = bytes.substr(0, kChunkBytes);
    auto count = static_cast<ssize_t>(chunk.size());
    if (isInPlace)
      count = write(descriptor, chunk.data(), chunk.size());
    else if (!isAllZero(chunk))
      count = pwrite(descriptor, chunk.data(), chunk.size(), size);
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      return failure();
    size += count;
    bytes.remove_prefix(count);
  }
  return {};
}

Result<> OutputFile::commit() {
  TILEGEMM_TRY(open());
  if (!isInPlace && ftruncate(descriptor, size) != 0)
    return failure();
  if (!isInPlace && temporary.empty()) {
    fs::path name = temporaryBeside(destination);
    if (linkat(AT_FDCWD, concat(kOwnDescriptors, descriptor).c_str(), AT_FDCWD, name.c_str(),
               AT_SYMLINK_FOLLOW) != 0)
      return failure();
    temporary = name;
  }
  if (close(std::exchange(descriptor, -1)) != 0)
    return failure();
  if (!isInPlace && rename(temporary.c_str(), destination.c_str()) != 0)
    return failure();
  temporary.clear();
  return {};
}

Result<> writeFile(const fs::path &path, std::string_view bytes) {
  OutputFile file(path);
  TILEGEMM_TRY(file.append(bytes));
  return file.commit();
}

} // namespace tilegemm
