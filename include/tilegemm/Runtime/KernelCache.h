// Compiled kernels on disk. There are no locks: processes that miss at once each compile, and each
// renames a whole entry into place. Past a limit on its size, the entries unused for longest go.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/Tuning/Spills.h"

#include <filesystem>
#include <functional>

namespace tilegemm {

struct CacheKey {
  const Target *target = nullptr;
  std::string op;
  /// All else that changes the kernel's code, on one line and always spelt the same.
  std::string text;

  /// The whole key, with the compiler's version.
  std::string line() const;
};

/// Gives the image that a key stands for.
using Compile = std::function<Compiled<std::string>()>;

class KernelCache {
public:
  /// TILEGEMM_CACHE_DIR, else `tilegemm` in the user's cache folder.
  static std::filesystem::path defaultFolder();

  /// TILEGEMM_CACHE_SIZE, else 1 GiB.
  static Result<uint64_t> defaultLimit();

  explicit KernelCache(std::filesystem::path folder = defaultFolder(),
                       std::optional<uint64_t> limit = {})
      : folder(std::move(folder)), limit(limit) {}

  std::filesystem::path pathOf(const CacheKey &key) const;

  /// A damaged entry is a miss.
  std::optional<std::string> find(const CacheKey &key) const;

  Result<> store(const CacheKey &key, std::string_view image) const;

private:
  std::filesystem::path folder;
  std::optional<uint64_t> limit; ///< In bytes, if it is not the default.
};

struct ObtainedImage {
  std::string image;
  bool wasCached = false;
  std::optional<Error> storeError; ///< The image is good even if the cache could not take it.
};

/// Calls `compile` only on a miss.
Compiled<ObtainedImage> findOrCompile(const CacheKey &key, const Compile &compile,
                                      const KernelCache &cache = KernelCache());

} // namespace tilegemm
