// Chooses a config for a matmul, and finds or compiles its kernel.
#pragma once

#include "tilegemm-c/Compiler.h"
#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"
#include "tilegemm/Runtime/Device.h"
#include "tilegemm/Runtime/Matmul/Call.h"

#include <climits>
#include <shared_mutex>

namespace tilegemm {

/// One kernel for a matmul.
struct Choice {
  Problem problem;
  const Target *target = nullptr;
  KernelConfig config;

  CacheKey key() const;
  /// It refers to this object.
  Compile compiler(TileGemmEmit emit = TileGemmEmitObject) const;
};

/// Refuses a split that cannot run on a capped number of workgroups.
Result<> verifyTakesCap(std::string_view name, WorkSplit split);

/// The parts of the config that `matmul` fixes.
Result<ConfigRequest> configRequest(const Matmul &matmul);

Result<TuningTable> readTuningFile(const std::string &path);

/// From TILEGEMM_TUNING_FILE. It is read once, so that a process keeps giving the same bits for the
/// same call.
const Result<TuningTable> &tuningTable();

/// The problem that `matmul` describes, with a config for its sizes: from the tuning table if
/// `matmul` fixes no part of one and the table has an entry, else from the cost model.
Result<Choice> selectKernel(const Matmul &matmul, const Target &target);

/// Attempts the selected kernel, and others that meet the request for as long as they spill. Gives
/// the one that succeeded. Clusters have at most `clusterLimit` workgroups, unless the request
/// allows no such config.
Result<Choice> tryKernels(const Matmul &matmul, const Target &target,
                          const std::function<Compiled<>(const Choice &)> &attempt,
                          int clusterLimit = INT_MAX);

/// The kernel that `tryKernels` ends at, in any form. Does not use the cache.
Result<std::string> compileKernel(const Matmul &matmul, const Target &target, TileGemmEmit emit);

/// The same kernel's image, through the cache.
Result<ObtainedImage> obtainKernel(const Matmul &matmul, const Target &target);

/// The best kernel whose clusters the device can run, loaded on it.
Result<ObtainedKernel> obtainKernel(const Matmul &matmul,
                                    const std::shared_ptr<const Driver> &driver);

/// Remembers which of a device's kernels served which call.
class MatmulKernels {
public:
  explicit MatmulKernels(Device &device) : device(device) {}

  /// See tilegemmKernelGet. It also gives `matmul` as bound to that kernel.
  Result<const Kernel *> find(const Matmul &matmul, Description &description);

  Result<std::unique_ptr<MatmulCall>> bind(const Matmul &matmul);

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

  Result<const Kernel *> check(const Matmul &matmul, Description &description);
  Result<const Kernel *> answer(const Matmul &matmul, const Question &question);

  Identity self;
  Device &device;
  std::shared_mutex mutex;
  std::unordered_map<Question, const Kernel *, QuestionHash> answers;
};

} // namespace tilegemm
