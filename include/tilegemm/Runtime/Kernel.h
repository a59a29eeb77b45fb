// A loaded kernel. All that its launch needs to know is in its manifest.
#pragma once

#include "tilegemm/Abi/LaunchPlan.h"
#include "tilegemm/Ops/Matmul/Manifest.h"
#include "tilegemm/Runtime/Binding.h"
#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

/// Tells an object from all others in the process, even from a later one at the same address.
struct Identity {
  Identity();

  int64_t number;
};

/// The arguments that belong to a launch, and not to its tensors.
struct LaunchValues {
  int64_t workgroups = 0;
  void *counters = nullptr, *partials = nullptr;
};

class Kernel {
public:
  static Result<std::unique_ptr<Kernel>> load(std::shared_ptr<const Driver> driver,
                                              std::string image);

  const Identity &identity() const { return self; }
  const Driver &driver() const { return *loadedOn; }
  const KernelManifest &manifest() const { return parsedManifest; }
  const Signature &signature() const { return parsedManifest.signature; }
  const std::string &manifestJson() const { return manifestText; }
  const std::string &image() const { return imageBytes; }
  /// Null if the kernel is of another op.
  const MatmulKernel *matmul() const { return ofMatmul ? &*ofMatmul : nullptr; }

  /// Whether the device has room for one of its clusters. A MIG slice may not.
  bool fitsDevice() const { return hasRoomForCluster; }

  /// The compute units that `stream` has, if the kernel can run there.
  Result<int> unitsFor(void *stream) const;

  /// A kernel that takes no stride for a broadcast axis would read the first entry throughout.
  Result<> verifySharedAxes(const Binding &binding) const;

  /// Clears the plan's counters, packs the arguments and queues the kernel. `binding` is for this
  /// kernel's signature.
  Result<> enqueue(const Binding &binding, const LaunchPlan &plan, void *workspace,
                   void *stream) const;

private:
  static constexpr int kAbsent = -1;

  struct TensorStride {
    size_t tensor;
    Field field;
  };

  void indexArguments();
  int64_t valueOf(size_t argument, const Binding &binding, const LaunchValues &values) const;

  Identity self;
  std::shared_ptr<const Driver> loadedOn;
  std::string imageBytes;
  KernelManifest parsedManifest;
  std::string manifestText;
  std::optional<MatmulKernel> ofMatmul;
  /// For each argument, the place of its tensor in the signature.
  std::vector<int> tensorOfArgument;
  std::vector<TensorStride> sharedAxes;
  bool hasRoomForCluster = true;
  std::unique_ptr<Module> module;
};

} // namespace tilegemm
