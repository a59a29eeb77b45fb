// Compares a kernel's result with the same product computed on the host.
#pragma once

#include "HostMemory.h"
#include "tilegemm/Runtime/Matmul/Description.h"

#include <atomic>

namespace tilegemm {

// As a share of the sum of the products' magnitudes. Hardware may keep fewer bits than f32 inside
// its matrix instruction; the emulator does not.
constexpr double kEmulatorTolerance = 0x1p-14;
constexpr double kGpuTolerance = 0x1p-10;

/// All tensors of `call` are in host memory, `out` is its result, and `initialOut` is a dense copy
/// of that from before the launch. An element may be off by one rounding of its type plus
/// `tolerance` times the sum of its products' magnitudes; a row outside every group must be
/// unchanged. `fractionDone` rises to 1.
Result<> checkResult(const Description &call, const HostTensor &out, const HostTensor &initialOut,
                     double tolerance, std::atomic<double> &fractionDone);

} // namespace tilegemm
