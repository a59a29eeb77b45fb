// A device together with the kernels that have been loaded on it.
#pragma once

#include "tilegemm/Runtime/Kernel.h"
#include "tilegemm/Runtime/KernelCache.h"

#include <mutex>
#include <unordered_map>

namespace tilegemm {

struct ObtainedKernel {
  std::unique_ptr<Kernel> kernel;
  bool wasCached = false;
  std::optional<Error> storeError;
};

/// Finds the kernel in the cache on disk or else compiles it, and loads it.
Compiled<ObtainedKernel> obtainKernel(const CacheKey &key, const Compile &compile,
                                      const std::shared_ptr<const Driver> &driver);

class Device {
public:
  explicit Device(std::shared_ptr<const Driver> driver) : openedDriver(std::move(driver)) {}

  const std::shared_ptr<const Driver> &driver() const { return openedDriver; }

  /// As `obtainKernel`, but only once for each key. The device owns the kernel.
  Compiled<const Kernel *> load(const CacheKey &key, const Compile &compile);

private:
  /// Has a lock of its own, so that a compilation holds up only those who want that kernel.
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<Kernel> kernel;
    std::optional<CompileError> spill;
  };

  std::shared_ptr<const Driver> openedDriver;
  std::mutex mutex;
  std::unordered_map<std::string, Slot> slots;
};

} // namespace tilegemm
