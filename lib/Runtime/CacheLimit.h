// Keeps the kernel cache within its size.
#pragma once

#include "tilegemm/Support/Result.h"

#include <filesystem>

namespace tilegemm {

/// Reads a size such as 500000, 200MB or 1.5GiB. `name` is what the message calls it.
Result<uint64_t> parseByteSize(std::string_view text, std::string_view name);

/// Records a use as the time of last access, which a file system may not keep by itself.
void markUsed(const std::filesystem::path &entry);

/// Whether to look at the folder's size after storing so many bytes. Listing thousands of files
/// takes long, and processes share no count, so this is left to chance: about 100 times for each
/// `limit` bytes stored.
bool isTimeToTrim(uint64_t storedBytes, uint64_t limit);

/// If the entries beside `newest` come near the limit, removes those unused for longest. Other
/// files stay, and so does `newest`.
void trimCache(const std::filesystem::path &newest, uint64_t limit);

} // namespace tilegemm
