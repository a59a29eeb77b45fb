// Files that are read whole, and files that appear whole or not at all.
#pragma once

#include "tilegemm/Support/Result.h"

#include <filesystem>

namespace tilegemm {

Result<std::string> readFile(const std::filesystem::path &path);

/// Writes beside `path` and renames on `commit`, so a failure leaves an existing file as it was.
/// A device or a pipe is written in place, and `-` is standard output.
class OutputFile {
public:
  explicit OutputFile(std::filesystem::path path) : path(std::move(path)) {}
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Fails now if writing is bound to fail later. Creates nothing.
  static Result<> verifyWritable(const std::filesystem::path &path);

  /// Long runs of zeros become holes.
  Result<> append(std::string_view bytes);
  Result<> commit();

private:
  Result<> open();
  tl::unexpected<Error> failure() const;

  std::filesystem::path path;
  std::filesystem::path destination; ///< `path` with its links followed.
  std::filesystem::path temporary;   ///< Empty while the file has no name of its own.
  bool isInPlace = false;
  int descriptor = -1;
  int64_t size = 0;
};

Result<> writeFile(const std::filesystem::path &path, std::string_view bytes);

} // namespace tilegemm
