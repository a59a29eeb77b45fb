#include "tilegemm/Runtime/Kernel.h"

#include "DeviceIndices.h"
#include "SharedLibrary.h"
#include "tilegemm/Config/Legality.h"
#include "tilegemm/Config/Machine.h"

#include "tilegemm/Runtime/Image.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr uintptr_t kWorkspaceAlignment = 16;

/// A config or a split that was asked for is applied or refused, even when the kernel is given.
Result<> verifyRequest(const Matmul &matmul, const KernelConfig &config) {
  if (!matmul.config && !matmul.workSplit)
    return {};
  auto request = parseConfigRequest(matmul.config ? matmul.config : "",
                                    matmul.workSplit ? matmul.workSplit : "");
  TILEGEMM_TRY(request);
  KernelConfig asked{.tileM = request->tileM.value_or(config.tileM),
                     .tileN = request->tileN.value_or(config.tileN),
                     .tileK = request->tileK.value_or(config.tileK),
                     .wavesM = request->wavesM.value_or(config.wavesM),
                     .wavesN = request->wavesN.value_or(config.wavesN),
                     .buffers = request->buffers.value_or(config.buffers),
                     .schedule = request->schedule.value_or(config.schedule),
                     .split = request->split.value_or(config.split),
                     .splitCount = request->splitCount.value_or(config.splitCount),
                     .clusterM = request->clusterM.value_or(config.clusterM),
                     .clusterN = request->clusterN.value_or(config.clusterN),
                     .clusterK = request->clusterK.value_or(config.clusterK)};
  if (asked != config)
    return fail("the config and work split ask for ", configName(asked),
                "; the kernel was compiled for: ", configName(config));
  return {};
}

} // namespace

Result<std::unique_ptr<Kernel>> Kernel::load(std::shared_ptr<const Driver> driver,
                                             std::string image) {
  auto manifest = readManifest(image);
  TILEGEMM_TRY(manifest);
  if (std::string_view target = driver->info().target->name; manifest->target != target)
    return fail("the target is ", target, "; the kernel was compiled for: ", manifest->target);
  auto kernel = std::make_unique<Kernel>();
  kernel->loadedOn = std::move(driver);
  kernel->imageBytes = std::move(image);
  kernel->parsedManifest = std::move(*manifest);
  kernel->manifestText = toJson(kernel->parsedManifest);
  const Problem &problem = kernel->parsedManifest.problem;
  if (const KernelConfig &config = kernel->parsedManifest.config; config.split == WorkSplit::Walk) {
    const Target &chip = *kernel->driver().info().target;
    TILEGEMM_TRY(verifyConfigShape(config, chip));
    kernel->workgroupsPerUnit =
        residentPerUnit(chip, config.waves(), estimateRegisters(problem, config, chip).total(),
                        kernel->parsedManifest.sharedBytes);
  }
  auto module = kernel->driver().load(kernel->imageBytes, kernel->parsedManifest);
  TILEGEMM_TRY(module);
  kernel->module = std::move(*module);
  auto fits = kernel->module->fitsCluster(nullptr);
  TILEGEMM_TRY(fits);
  kernel->hasRoomForCluster = *fits;
  return kernel;
}

Result<int> Kernel::unitsFor(void *stream) const {
  auto units = driver().unitsFor(stream);
  TILEGEMM_TRY(units);
  bool isWholeDevice = *units == driver().info().computeUnits;
  auto fits = isWholeDevice && fitsDevice() ? Result<bool>(true) : module->fitsCluster(stream);
  TILEGEMM_TRY(fits);
  if (!*fits)
    return unavailable("the kernel has clusters of ", workgroupsInCluster(manifest().config),
                       " workgroups, which do not fit on the ", *units,
                       " compute units that the stream has of ", driver().info().description,
                       "; allowed: a config with smaller clusters, such as c1x1x1");
  return units;
}

Result<LaunchPlan> Kernel::plan(const Matmul &matmul, const Call &call) const {
  return plan(matmul, call.sizes, driver().info().computeUnits);
}

Result<LaunchPlan> Kernel::plan(const Matmul &matmul, const Sizes &sizes, int computeUnits) const {
  const KernelConfig &config = manifest().config;
  TILEGEMM_TRY(verifyRequest(matmul, config));
  int units = computeUnits * workgroupsPerUnit;
  if (matmul.maxWorkgroups) {
    TILEGEMM_TRY(verifyTakesCap("the kernel's work split", config.split));
    if (matmul.maxWorkgroups < config.clusterSize())
      return fail("the workgroup cap is ", matmul.maxWorkgroups, "; allowed: at least ",
                  config.clusterSize(), ", one cluster");
    units = std::min(units, matmul.maxWorkgroups);
  }
  return planLaunch(manifest(), sizes, units);
}

Result<LaunchPlan> Kernel::plan(const Matmul &matmul) const {
  auto call = describeCall(matmul, manifest());
  TILEGEMM_TRY(call);
  return plan(matmul, *call);
}

Result<LaunchPlan> Kernel::verifyTensors(const Matmul &matmul, bool areOnHost) const {
  auto call = describeCall(matmul, manifest());
  TILEGEMM_TRY(call);
  auto planned = plan(matmul, *call);
  TILEGEMM_TRY(planned);
  TILEGEMM_TRY(verifyHasData(matmul));
  if (areOnHost)
    TILEGEMM_TRY(verifyIndexValues(*call));
  return planned;
}

Result<> Kernel::launch(const Matmul &matmul, void *workspace, size_t workspaceBytes, void *stream,
                        const std::optional<Sizes> &liveSizes) const {
  auto call = describeCall(matmul, manifest());
  TILEGEMM_TRY(call);
  // Fewer units never need more workspace than tilegemmWorkspaceSize gave for the whole device.
  auto planned = unitsFor(stream).and_then(
      [&](int units) { return plan(matmul, liveSizes.value_or(call->sizes), units); });
  TILEGEMM_TRY(planned);
  TILEGEMM_TRY(verifyHasData(matmul));
  if (matmul.kind == TileGemmKindGroupTable && !matmul.groups)
    return fail("the tensor group_table is missing");
  warnOfAmbiguousScales(*call);
  TILEGEMM_TRY(checkDeviceIndices(driver(), matmul, *call, stream));
  if (planned->workgroups == 0)
    return {};

  if (planned->workspaceBytes) {
    auto address = reinterpret_cast<intptr_t>(workspace);
    if (!workspace || workspaceBytes < static_cast<size_t>(planned->workspaceBytes))
      return fail("the workspace has ", workspace ? workspaceBytes : 0,
                  " bytes; this launch needs ", planned->workspaceBytes);
    if (address % kWorkspaceAlignment)
      return fail("the workspace is at address ", workspace, "; allowed: an alignment of ",
                  kWorkspaceAlignment, " bytes");
    (*call)[Argument::Counters] = address;
    (*call)[Argument::Partials] = address + planned->partialsOffset;
    TILEGEMM_TRY(driver().clear(workspace, planned->counterBytes, stream));
  }
  (*call)[Argument::Workgroups] = planned->workgroups;
  return module->launch(*call, stream);
}

} // namespace tilegemm
