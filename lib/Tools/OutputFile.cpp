#include "OutputFile.h"

#include "tilegemm/Runtime/Files.h"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kChunkBytes = int64_t{64} << 10;
constexpr const char *kOwnDescriptors = "/proc/self/fd/";

bool isAllZero(std::string_view bytes) {
  return bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

fs::path displayName(const fs::path &path) { return path == "-" ? "standard output" : path; }

} // namespace

OutputFile::~OutputFile() {
  if (descriptor >= 0)
    close(descriptor);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

Result<> OutputFile::verifyWritable(const fs::path &path) {
  Destination destination(path);
  if (destination.ownDescriptor && fcntl(*destination.ownDescriptor, F_GETFD) < 0)
    return fileFailure("write", displayName(path));
  if (destination.isStream)
    return {};
  if (std::error_code ignored; fs::is_directory(destination.path, ignored))
    return fail("cannot write ", path.string(), ": it is a folder");
  if (access((destination.path.parent_path() / "").c_str(), W_OK | X_OK) != 0 ||
      (access(destination.path.c_str(), W_OK) != 0 && errno != ENOENT))
    return fileFailure("write", path);
  return {};
}

tl::unexpected<Error> OutputFile::failure() const {
  int code = errno;
  return fileFailure("write", displayName(name), code);
}

Result<> OutputFile::open() {
  if (descriptor >= 0)
    return {};
  if (!destination.isStream)
    return openTemporary();
  // A copy of the descriptor shares its position with whatever else the shell sends there.
  descriptor = destination.ownDescriptor
                   ? dup(*destination.ownDescriptor)
                   : ::open(destination.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  return descriptor < 0 ? failure() : Result<>();
}

Result<> OutputFile::openTemporary() {
  const fs::path &path = destination.path;
  // A file without a name vanishes if the process is killed. Not every file system has them.
  if (access(kOwnDescriptors, X_OK) == 0)
    descriptor = ::open(path.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    fs::path beside = temporaryBeside(path);
    descriptor = ::open(beside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
      return failure();
    temporary = beside;
  }
  if (struct stat existing{}; stat(path.c_str(), &existing) == 0)
    fchmod(descriptor, existing.st_mode & 0777);
  return {};
}

Result<> OutputFile::append(std::string_view bytes) {
  TILEGEMM_TRY(open());
  while (!bytes.empty()) {
    std::string_view chunk = bytes.substr(0, kChunkBytes);
    auto count = static_cast<ssize_t>(chunk.size());
    if (destination.isStream)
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

Result<> OutputFile::appendZeros(int64_t count) {
  static const std::string zeros(kChunkBytes, '\0');
  for (; destination.isStream && count > 0; count -= std::min(count, kChunkBytes))
    TILEGEMM_TRY(append(std::string_view(zeros).substr(0, count)));
  size += count;
  return {};
}

Result<> OutputFile::commit() {
  TILEGEMM_TRY(open());
  bool isFile = !destination.isStream;
  if (isFile && ftruncate(descriptor, size) != 0)
    return failure();
  if (isFile && temporary.empty()) {
    fs::path beside = temporaryBeside(destination.path);
    if (linkat(AT_FDCWD, concat(kOwnDescriptors, descriptor).c_str(), AT_FDCWD, beside.c_str(),
               AT_SYMLINK_FOLLOW) != 0)
      return failure();
    temporary = beside;
  }
  if (close(std::exchange(descriptor, -1)) != 0)
    return failure();
  if (isFile && rename(temporary.c_str(), destination.path.c_str()) != 0)
    return failure();
  temporary.clear();
  return {};
}

Result<> writeOutput(const fs::path &path, std::string_view bytes) {
  OutputFile file(path);
  TILEGEMM_TRY(file.append(bytes));
  return file.commit();
}

Result<> printBeside(std::initializer_list<std::string> outputs, std::string_view text) {
  bool isTaken = std::ranges::any_of(outputs, [](const std::string &path) {
    return !path.empty() && Destination(path).isStandardOutput();
  });
  return writeOutput(isTaken ? "/proc/self/fd/2" : "-", text);
}

} // namespace tilegemm
