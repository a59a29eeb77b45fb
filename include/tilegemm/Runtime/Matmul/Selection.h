// Chooses a config for a matmul, and finds or compiles its kernel.
#pragma once

#include "tilegemm-c/Compiler.h"
#include "tilegemm/Runtime/Device.h"
#include "tilegemm/Runtime/Matmul/Call.h"
#include "tilegemm/Runtime/Matmul/Demand.h"

#include <atomic>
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

/// Refuses a config that cannot run on a capped number of workgroups.
Result<> verifyTakesCap(std::string_view name, const KernelConfig &config);

/// Reads a TileGemmSwitch.
Result<bool> isBatchInvariant(int64_t setting);

/// Refuses a config, a work split, a cap and batch invariance that do not go together.
Result<> verifyHints(const Matmul &matmul);

/// `computeUnits` are the device's, or 0 for the whole chip.
Result<Demand> demandOf(const Matmul &matmul, const Description &description, const Target &target,
                        int computeUnits);

/// The problem that `matmul` describes, with the config that its menu has for its sizes.
Result<Choice> selectKernel(const Matmul &matmul, const Target &target, int computeUnits = 0);

/// Attempts the selected kernel, and others that meet the request for as long as they spill. Gives
/// the one that succeeded.
Result<Choice> tryKernels(const Matmul &matmul, const Target &target,
                          const std::function<Compiled<>(const Choice &)> &attempt);

/// The kernel that `tryKernels` ends at, in any form. Does not use the cache.
Result<std::string> compileKernel(const Matmul &matmul, const Target &target, TileGemmEmit emit);

/// The same kernel's image, through the cache.
Result<ObtainedImage> obtainKernel(const Matmul &matmul, const Target &target);

/// The best kernel whose clusters the device can run, loaded on it.
Result<ObtainedKernel> obtainKernel(const Matmul &matmul,
                                    const std::shared_ptr<const Driver> &driver);

/// See tilegemmPrecompile. Gives the number of kernels.
Result<int64_t> precompile(const Matmul &matmul, int64_t maxRows, const Target &target,
                           int computeUnits);

/// Remembers which of a device's kernels served which call.
class MatmulKernels {
public:
  explicit MatmulKernels(Device &device) : device(device) {}

  /// See tilegemmKernelGet. It also gives `matmul` as bound to that kernel.
  Result<const Kernel *> find(const Matmul &matmul, Description &description);

  Result<std::unique_ptr<MatmulCall>> bind(const Matmul &matmul);

  /// See tilegemmWarmUp. Gives the number of kernels.
  Result<int64_t> warmUp(const Matmul &matmul, int64_t maxRows);

private:
  /// A menu, with the kernel of each item that has been needed.
  struct Served {
    std::shared_ptr<const Menu> menu;
    std::vector<std::atomic<const Kernel *>> kernels;
  };

  Result<const Kernel *> check(const Matmul &matmul, Description &description);
  Result<const Kernel *> answer(const Demand &demand, int64_t count);

  Identity self;
  Device &device;
  std::shared_mutex mutex;
  std::unordered_map<Demand, std::shared_ptr<Served>, DemandHash> menus;
};

} // namespace tilegemm
