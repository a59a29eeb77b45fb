// Files that are read whole, and files that appear whole or not at all.
#pragma once

#include "tilegemm/Support/Result.h"

#include <cerrno>
#include <filesystem>

namespace tilegemm {

/// Ends the reading of a file that has no end, such as /dev/zero.
constexpr size_t kMaxWholeFileBytes = size_t{1} << 30;

Result<std::string> readFile(const std::filesystem::path &path);

/// Writes beside `path` and renames, so a reader sees the old file or the new one, never a part.
Result<> writeFile(const std::filesystem::path &path, std::string_view bytes);

/// An unused name in the same folder, from which a rename to `path` is atomic.
std::filesystem::path temporaryBeside(const std::filesystem::path &path);

/// "cannot <verb> <path>: <what `code` means>".
tl::unexpected<Error> fileFailure(const char *verb, const std::filesystem::path &path,
                                  int code = errno);

} // namespace tilegemm
