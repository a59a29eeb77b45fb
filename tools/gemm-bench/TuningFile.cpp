#include "TuningFile.h"

#include "OutputFile.h"
#include "Safetensors.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace tilegemm::bench {
namespace {

namespace fs = std::filesystem;

bool holdsNothing(const std::string &path) {
  return Destination(path).isStream || !fs::exists(path) || fs::is_empty(path);
}

Result<TuningTable> readTable(const std::string &path) {
  return holdsNothing(path) ? TuningTable() : readTuningFile(path);
}

/// Creates the file if it is missing. The lock ends with the result, or with the process.
Result<std::unique_ptr<OpenFile>> lock(const std::string &path) {
  while (true) {
    int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
      return fileFailure("write", path);
    auto file = std::make_unique<OpenFile>(path, descriptor);
    struct stat locked{}, named{};
    if (flock(descriptor, LOCK_EX) != 0 || fstat(descriptor, &locked) != 0)
      return fileFailure("lock", path);
    // The run that held the lock may have put a new file in this one's place.
    if (stat(path.c_str(), &named) == 0 && named.st_ino == locked.st_ino)
      return file;
  }
}

Result<> rewrite(const std::string &path, std::span<const TunedConfig> entries) {
  auto table = readTable(path);
  TILEGEMM_TRY(table);
  for (const TunedConfig &entry : entries)
    table->add(entry);
  return writeOutput(path, table->toJson());
}

} // namespace

Result<> verifyTuningFile(const std::string &path) {
  TILEGEMM_TRY(readTable(path));
  return OutputFile::verifyWritable(path);
}

Result<> addToTuningFile(const std::string &path, std::span<const TunedConfig> entries) {
  if (Destination(path).isStream)
    return rewrite(path, entries);
  auto locked = lock(path);
  TILEGEMM_TRY(locked);
  Result<> written = rewrite(path, entries);
  if (!written && holdsNothing(path)) // The runtime would refuse the empty file that was locked.
    fs::remove(Destination(path).path);
  return written;
}

} // namespace tilegemm::bench
