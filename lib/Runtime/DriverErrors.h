// What a status from HIP or CUDA means to our caller. HIP gives its codes the numbers of CUDA's.
#pragma once

#include "tilegemm/Support/Result.h"

namespace tilegemm {

Error::Kind kindOfStatus(int status);

/// Keeps the code and the call's name beside the driver's own text.
Error driverError(int status, std::string_view call, std::string_view detail);

/// Why no GPU was opened.
struct GpuError : Error {
  /// Implicit, since TILEGEMM_TRY and `unavailable` give a plain Error.
  GpuError(Error error, bool isPresent = false) : Error(std::move(error)), isPresent(isPresent) {}

  /// The chip is there but cannot run our kernels. Its owner does not want the emulator instead.
  bool isPresent;
};

} // namespace tilegemm
