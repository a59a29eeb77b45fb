// What gemm-run does for every kernel: open a device, run a call on it and write the results.
#pragma once

#include "HostMemory.h"
#include "Options.h"
#include "Report.h"
#include "tilegemm/Runtime/Call.h"

#include <atomic>
#include <iostream>

namespace tilegemm {

class Session {
public:
  explicit Session(const RunOptions &options) : options(options) {}

  /// Fails now if the results could not be written, and reads the manifest of --kernel if that is
  /// a single kernel.
  Result<> start();
  /// `givenTarget` is that of --kernel, or empty.
  Result<> openDevice(const std::string &givenTarget);
  Result<> loadGivenKernel();

  template <typename... Parts>
  void say(const Parts &...parts) const {
    if (!options.quiet)
      std::cerr << concat("gemm-run: ", parts..., "\n");
  }

  /// `origin` says where the kernel came from.
  Result<> run(const Call &call, const std::string &origin);
  Result<> runOnHost(const Call &call);
  /// Takes the emulator's report on its latest launch, and prints the warnings in it.
  void collectCounts();

  /// Shows how far `compare` has come, and turns its error into a kernel's fault.
  Result<> check(const std::function<Result<>(std::atomic<double> &fractionDone)> &compare) const;

  /// `report` is called only under --report.
  Result<> writeResults(const HostTensors &results,
                        const std::function<Result<Report>()> &report) const;

  const RunOptions &options;
  std::optional<KernelManifest> givenManifest;
  std::shared_ptr<const Driver> driver;
  std::unique_ptr<Kernel> kernel;
  std::string counts; ///< The emulator's report.

private:
  std::string givenImage;
};

/// The tensors that `kernel` writes.
HostTensors resultsOf(const Kernel &kernel, HostTensors tensors);

/// For a given kernel that is no matmul: its signature says what the file's tensors mean.
Result<> runByName(Session &session);

Result<> runLayer(Session &session);

} // namespace tilegemm
