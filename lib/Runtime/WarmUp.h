// What warming up a product and a layer share.
#pragma once

#include "tilegemm/Runtime/Device.h"

namespace tilegemm {

/// `name` is what the message calls the limit.
Result<> verifyWarmUpLimit(std::string_view name, int64_t most);

/// Calls `obtain` for each index below `jobs`, on as many threads as the process has cores. It
/// gives a text that tells its kernel from others, and the result is the number of different ones.
/// After a failure no further job starts.
Result<int64_t> countKernels(size_t jobs, const std::function<Result<std::string>(size_t)> &obtain);

/// As `findOrCompile`, but it fails if the cache cannot take the kernel.
Compiled<> putInCache(const CacheKey &key, const Compile &compile);

} // namespace tilegemm
