// A device together with the kernels that have been loaded on it.
#pragma once

#include "tilegemm/Config/Tuning.h"
#include "tilegemm/Runtime/Kernel.h"
#include "tilegemm/Runtime/KernelCache.h"

#include <climits>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

namespace tilegemm {

Result<TuningTable> readTuningFile(const std::string &path);

/// From TILEGEMM_TUNING_FILE. It is read once, so that a process keeps giving the same bits for the
/// same call.
const Result<TuningTable> &tuningTable();

/// The problem that `matmul` describes, with a config for its sizes: from the tuning table if
/// `matmul` fixes no part of one and the table has an entry, else from the cost model.
Result<CacheKey> selectKernel(const Matmul &matmul, const Target &target);

/// Attempts the selected kernel, and others that meet the request for as long as they spill. Gives
/// the key that succeeded. Clusters have at most `clusterLimit` workgroups, unless the request
/// allows no such config.
Result<CacheKey> tryKernels(const Matmul &matmul, const Target &target,
                            const std::function<Compiled<>(const CacheKey &)> &attempt,
                            int clusterLimit = INT_MAX);

/// The kernel that `tryKernels` ends at, in any form. Does not use the cache.
Result<std::string> compileKernel(const Matmul &matmul, const Target &target, TileGemmEmit emit);

/// The same kernel's image, through the cache.
Result<ObtainedImage> obtainKernel(const Matmul &matmul, const Target &target);

struct ObtainedKernel {
  std::unique_ptr<Kernel> kernel;
  bool wasCached = false;
  std::optional<Error> storeError;
};

/// The best kernel whose clusters the device can run, loaded on it.
Result<ObtainedKernel> obtainKernel(const Matmul &matmul,
                                    const std::shared_ptr<const Driver> &driver);

class Device {
public:
  explicit Device(std::shared_ptr<const Driver> driver) : openedDriver(std::move(driver)) {}

  const std::shared_ptr<const Driver> &driver() const { return openedDriver; }

  /// See tilegemmKernelGet.
  Result<const Kernel *> kernelFor(const Matmul &matmul);

private:
  /// Everything that `selectKernel` looks at.
  struct Question {
    Problem problem;
    int64_t m, k, groups, expectedM;
    ConfigRequest request;

    bool operator==(const Question &) const = default;
  };
  struct QuestionHash {
    size_t operator()(const Question &question) const;
  };

  /// Has a lock of its own, so that a compilation holds up only those who want that kernel.
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<Kernel> kernel;
    std::optional<CompileError> spill;
  };

  Compiled<const Kernel *> load(const CacheKey &key);

  std::shared_ptr<const Driver> openedDriver;
  std::shared_mutex mutex;
  std::unordered_map<std::string, Slot> slots;
  std::unordered_map<Question, const Kernel *, QuestionHash> answers;
};

} // namespace tilegemm
