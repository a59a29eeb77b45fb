// Picks the device: a GPU where one matches, else the emulator.
#include "tilegemm/Runtime/Driver.h"

#include "CudaDriver.h"
#include "HipDriver.h"
#include "SharedLibrary.h"

namespace tilegemm {
namespace {

constexpr std::string_view kFallbackTarget = "gfx950";

Result<const Target *> emulatedTarget() {
  std::string name = environment("TILEGEMM_EMU_TARGET");
  auto target = findTarget(name.empty() ? kFallbackTarget : name);
  if (!target)
    return fail("TILEGEMM_EMU_TARGET: ", target.error().message);
  return target;
}

/// The emulator and HIP serve all other chips.
bool needsCuda(const Target *target) { return target && target->vendor == Vendor::Nvidia; }

/// The first vendor's GPU that matches. `target` may be null.
OpenedGpu openGpu(const Target *target, int ordinal) {
  if (needsCuda(target))
    return openCudaGpu(target, ordinal);
  OpenedGpu hip = openHipGpu(target, ordinal);
  if (hip || target)
    return hip;
  return openCudaGpu(nullptr, ordinal).map_error([&](const Error &cuda) {
    if (hip.error().isPresent)
      return hip.error();
    return GpuError({concat(hip.error().message, "; ", cuda.message), Error::Kind::Unavailable});
  });
}

} // namespace

Result<std::shared_ptr<const Driver>> openDriver(TileGemmDeviceKind kind, std::string_view name,
                                                 int ordinal) {
  if (ordinal < kAnyOrdinal)
    return fail("the GPU's number is ", ordinal, "; allowed: 0 or more, or -1 for any");
  if (const RefusedStepping *stepping = findRefusedStepping(name, std::nullopt))
    return unavailable(name, " is ", stepping->reason);
  Result<const Target *> target = name.empty() ? nullptr : findTarget(name);
  TILEGEMM_TRY(target);
  if (kind != TileGemmDeviceEmulator) {
    auto gpu = openGpu(*target, ordinal);
    if (gpu)
      return *gpu;
    if (kind == TileGemmDeviceGpu || gpu.error().isPresent || needsCuda(*target))
      return unavailable("no GPU is available: ", gpu.error().message);
  }
  if (!*target)
    target = emulatedTarget();
  TILEGEMM_TRY(target);
  if (needsCuda(*target))
    return fail("the target is ", (*target)->name, "; allowed with the emulator: AMD's chips");
  return openHipEmulator(**target, kind == TileGemmDeviceAuto ? " (no matching GPU found)" : "");
}

Result<const Target *> defaultTarget() {
  OpenedGpu gpu = openGpu(nullptr, kAnyOrdinal);
  if (gpu)
    return (*gpu)->info().target;
  if (gpu.error().isPresent)
    return tl::unexpected<Error>(gpu.error());
  return emulatedTarget();
}

} // namespace tilegemm
