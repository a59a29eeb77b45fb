// A loaded kernel, and the checks that stand before its launch.
#pragma once

#include "tilegemm/Config/LaunchPlan.h"
#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

class Kernel {
public:
  static Result<std::unique_ptr<Kernel>> load(std::shared_ptr<const Driver> driver,
                                              std::string image);

  const Driver &driver() const { return *loadedOn; }
  const Manifest &manifest() const { return parsedManifest; }
  const std::string &manifestJson() const { return manifestText; }
  const std::string &image() const { return imageBytes; }

  Result<LaunchPlan> plan(const Matmul &matmul) const;
  /// `call` is `matmul` as described for this kernel's manifest.
  Result<LaunchPlan> plan(const Matmul &matmul, const Call &call) const;

  /// Whether the device has room for one of its clusters. A MIG slice may not.
  bool fitsDevice() const { return hasRoomForCluster; }

  /// See tilegemmVerifyTensors.
  Result<LaunchPlan> verifyTensors(const Matmul &matmul, bool areOnHost) const;

  /// See tilegemmLaunch. A caller who knows the index values may size the grid by `liveSizes`.
  Result<> launch(const Matmul &matmul, void *workspace, size_t workspaceBytes, void *stream,
                  const std::optional<Sizes> &liveSizes = {}) const;

private:
  Result<LaunchPlan> plan(const Matmul &matmul, const Sizes &sizes, int computeUnits) const;
  /// The compute units that `stream` has, if the kernel can run there.
  Result<int> unitsFor(void *stream) const;

  std::shared_ptr<const Driver> loadedOn;
  std::string imageBytes;
  Manifest parsedManifest;
  std::string manifestText;
  int workgroupsPerUnit = 1; ///< Where the grid is sized by the chip.
  bool hasRoomForCluster = true;
  std::unique_ptr<Module> module;
};

/// See tilegemmRunOnHostTensors.
Result<> runOnHostTensors(const Kernel &kernel, const Matmul &matmul);

} // namespace tilegemm
