// NVIDIA GPUs, through the CUDA driver.
#pragma once

#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

/// `target` may be null and `ordinal` kAnyOrdinal.
Result<std::shared_ptr<const Driver>> openCudaGpu(const Target *target, int ordinal);

} // namespace tilegemm
