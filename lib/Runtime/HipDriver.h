// AMD GPUs and the emulator, through the same HIP calls.
#pragma once

#include "DriverErrors.h"
#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

/// Early silicon that reports a supported target's name, or a name of its own.
struct RefusedStepping {
  std::string_view target, ownName;
  int revision;
  std::string_view reason;
};

const RefusedStepping *findRefusedStepping(std::string_view chip, std::optional<int> revision);

using OpenedGpu = tl::expected<std::shared_ptr<const Driver>, GpuError>;

/// `target` may be null and `ordinal` kAnyOrdinal.
OpenedGpu openHipGpu(const Target *target, int ordinal);

/// `note` ends the device's description.
Result<std::shared_ptr<const Driver>> openHipEmulator(const Target &target, std::string_view note);

} // namespace tilegemm
