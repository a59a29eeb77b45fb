// What gemm-run does for every kernel: open a device, run a call on it and write the results.
#pragma once

#include "HostMemory.h"
#include "Options.h"
#include "tilegemm/Runtime/Call.h"

#include <iostream>

namespace tilegemm {

class Session {
public:
  explicit Session(const RunOptions &options) : options(options) {}

  /// Fails now if the results could not be written, and reads the manifest of --kernel.
  Result<> start();
  Result<> openDevice();
  Result<> loadGivenKernel();

  template <typename... Parts>
  void say(const Parts &...parts) const {
    if (!options.quiet)
      std::cerr << concat("gemm-run: ", parts..., "\n");
  }

  /// `origin` says where the kernel came from.
  Result<> run(const Call &call, const std::string &origin);

  /// `matmul` is null for another kind of kernel.
  Result<> writeResults(const HostTensors &results, const Description *matmul) const;

  const RunOptions &options;
  std::optional<KernelManifest> givenManifest;
  std::shared_ptr<const Driver> driver;
  std::unique_ptr<Kernel> kernel;

private:
  std::string givenImage;
  std::string counts; ///< The emulator's report.
};

/// The tensors that `kernel` writes.
HostTensors resultsOf(const Kernel &kernel, HostTensors tensors);

/// For a given kernel that is no matmul: its signature says what the file's tensors mean.
Result<> runByName(Session &session);

} // namespace tilegemm
