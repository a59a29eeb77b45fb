// AMD GPUs and the emulator, through the same HIP calls.
#pragma once

#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

/// `target` may be null and `ordinal` kAnyOrdinal.
Result<std::shared_ptr<const Driver>> openHipGpu(const Target *target, int ordinal);

/// `note` ends the device's description.
Result<std::shared_ptr<const Driver>> openHipEmulator(const Target &target, std::string_view note);

} // namespace tilegemm
