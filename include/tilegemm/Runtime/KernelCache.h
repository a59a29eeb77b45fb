// Compiled kernels on disk. There are no locks: processes that miss at once each compile, and each
// renames a whole entry into place.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Config/Spills.h"
#include "tilegemm/Config/Target.h"

#include <filesystem>

namespace tilegemm {

struct CacheKey {
  Problem problem;
  const Target *target = nullptr;
  KernelConfig config;

  /// Everything that changes a kernel's code, the compiler's version included.
  std::string text() const;
};

class KernelCache {
public:
  /// TILEGEMM_CACHE_DIR, else `tilegemm` in the user's cache folder.
  static std::filesystem::path defaultFolder();

  explicit KernelCache(std::filesystem::path folder = defaultFolder())
      : folder(std::move(folder)) {}

  std::filesystem::path pathOf(const CacheKey &key) const;

  /// A damaged entry is a miss.
  std::optional<std::string> find(const CacheKey &key) const;

  Result<> store(const CacheKey &key, std::string_view image) const;

private:
  std::filesystem::path folder;
};

struct ObtainedImage {
  std::string image;
  bool wasCached = false;
  std::optional<Error> storeError; ///< The image is good even if the cache could not take it.
};

/// Loads the compiler only on a miss.
Compiled<ObtainedImage> findOrCompile(const CacheKey &key,
                                      const KernelCache &cache = KernelCache());

} // namespace tilegemm
