#include "tilegemm/Runtime/Call.h"

#include "Staging.h"

namespace tilegemm {
namespace {

Result<> verifyWorkspace(const LaunchPlan &plan, const Binding &binding, void *workspace,
                         size_t bytes) {
  if (plan.workspaceBytes == 0)
    return {};
  if (!workspace || bytes < static_cast<size_t>(plan.workspaceBytes))
    return fail("the workspace has ", workspace ? bytes : 0, " bytes; this launch needs ",
                plan.workspaceBytes);
  if (reinterpret_cast<uintptr_t>(workspace) % kChunkBytes != 0)
    return fail("the workspace is at address ", workspace, "; allowed: an alignment of ",
                kChunkBytes, " bytes");
  for (const BoundTensor &tensor : binding.tensors)
    TILEGEMM_TRY(verifyWorkspaceIsApart(workspace, plan.workspaceBytes, tensor.name, tensor.view));
  return {};
}

} // namespace

Result<> Call::prepare() {
  TILEGEMM_TRY(verifyStrides());
  return planFor(kernel().driver().info().computeUnits).map([&](const LaunchPlan &plan) {
    planned = plan;
  });
}

Result<LaunchPlan> Call::planFor(int computeUnits) const {
  return planLaunch(kernel().manifest(), bound.shapes, computeUnits);
}

Result<Binding> Call::stage(Staging &staging) const {
  return staging.stage(kernel().signature(), bound);
}

Result<> Call::enqueue(const Binding &binding, const LaunchPlan &plan, void *workspace,
                       void *stream) const {
  return kernel().enqueue(binding, plan, workspace, stream);
}

Result<> Call::launch(void *workspace, size_t workspaceBytes, void *stream) const {
  const Result<int> units = kernel().unitsFor(stream);
  TILEGEMM_TRY(units);
  const Result<LaunchPlan> plan =
      *units == kernel().driver().info().computeUnits ? planned : planFor(*units);
  TILEGEMM_TRY(plan);
  TILEGEMM_TRY(verifyHasData());
  giveWarnings();
  TILEGEMM_TRY(verifyDeviceValues(stream));
  if (plan->workgroups == 0)
    return {};
  TILEGEMM_TRY(verifyWorkspace(*plan, bound, workspace, workspaceBytes));
  return enqueue(bound, *plan, workspace, stream);
}

Result<> Call::runOnHostTensors(std::span<char> given) const {
  TILEGEMM_TRY(verifyHasData());
  TILEGEMM_TRY(verifyHostValues());
  if (planned.workgroups == 0)
    return {};
  giveWarnings();
  Staging staging(kernel().driver());
  const Result<Binding> staged = stage(staging);
  TILEGEMM_TRY(staged);
  if (!given.empty())
    TILEGEMM_TRY(verifyWorkspace(planned, bound, given.data(), given.size()));
  const Result<void *> workspace = given.empty() || !kernel().driver().info().emulator
                                       ? staging.allocate(planned.workspaceBytes)
                                       : staging.share(given.data(), given.size());
  TILEGEMM_TRY(workspace);
  return staging.run([&](void *stream) {
    return kernel().unitsFor(stream).and_then([&](int units) {
      return planOnHost(units).and_then(
          [&](const LaunchPlan &plan) { return enqueue(*staged, plan, *workspace, stream); });
    });
  });
}

} // namespace tilegemm
