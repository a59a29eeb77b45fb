// Compares a kernel's result with the same product or layer computed on the host.
#pragma once

#include "HostMemory.h"
#include "tilegemm/Runtime/Matmul/Description.h"
#include "tilegemm/Runtime/Moe/Description.h"

#include <atomic>

namespace tilegemm {

// As a share of the sum of the products' magnitudes. Hardware may keep fewer bits than f32 inside
// its matrix instruction; the emulator does not.
constexpr double kEmulatorTolerance = 0x1p-14;
constexpr double kGpuTolerance = 0x1p-10;

/// Refuses a problem that the host cannot compute.
Result<> verifyCheckable(const Problem &problem);

/// All tensors of `call` are in host memory. `results` are those that the kernel wrote, and
/// `initial` dense copies of them from before the launch. A sum may be off by `tolerance` times the
/// sum of its products' magnitudes, and an element by what that does to it plus one rounding of its
/// type. A row outside every group must be unchanged. `fractionDone` rises to 1.
Result<> checkResult(const Description &call, const HostTensors &results,
                     const HostTensors &initial, double tolerance,
                     std::atomic<double> &fractionDone);

/// Distances from a layer's unrounded result, as shares of a token's size.
struct LayerErrors {
  double found = 0;
  double usual = 0; ///< Of the usual recipe, which quantises before each product.
};

/// The tensors are dense and in host memory, and `out` is not `x`. Refuses a result that is clearly
/// worse than the usual recipe's, and otherwise gives the means over the tokens.
Result<LayerErrors> checkLayer(const Moe &moe, std::atomic<double> &fractionDone);

} // namespace tilegemm
