#include "tilegemm/Runtime/Files.h"

#include <array>
#include <cstdio>
#include <memory>
#include <random>

namespace tilegemm {

namespace fs = std::filesystem;

Result<std::string> readFile(const fs::path &path) {
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file)
    return fileFailure("read", path);
  std::string bytes;
  std::array<char, size_t{16} << 10> chunk;
  while (!std::feof(file.get())) {
    std::clearerr(file.get());
    size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get()) && errno != EINTR)
      return fileFailure("read", path);
    if (bytes.size() + count > kMaxWholeFileBytes)
      return fail(path.string(), " is too long; allowed: at most ", kMaxWholeFileBytes, " bytes");
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

Result<> writeFile(const fs::path &path, std::string_view bytes) {
  fs::path temporary = temporaryBeside(path);
  FILE *file = std::fopen(temporary.c_str(), "wxe");
  if (!file)
    return fileFailure("write", path);
  bool isWhole = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) == 0 && isWhole && std::rename(temporary.c_str(), path.c_str()) == 0)
    return {};
  auto failure = fileFailure("write", path);
  std::remove(temporary.c_str());
  return failure;
}

fs::path temporaryBeside(const fs::path &path) {
  std::random_device random;
  return path.parent_path() / concat(".tilegemm-", random(), random(), ".part");
}

tl::unexpected<Error> fileFailure(const char *verb, const fs::path &path, int code) {
  return fail("cannot ", verb, " ", path.string(), ": ", std::generic_category().message(code));
}

} // namespace tilegemm
