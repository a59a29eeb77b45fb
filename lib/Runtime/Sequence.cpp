#include "tilegemm/Runtime/Sequence.h"

#include "Staging.h"
#include "tilegemm/Ops/Matmul/LaunchPlan.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// `callers` has the addresses of the caller's tensors.
Result<> enqueueStep(const Step &step, const Binding &callers, void *workspace, void *stream) {
  const Result<LaunchPlan> plan =
      step.kernel->unitsFor(stream).and_then([&](int units) { return step.plan(units); });
  TILEGEMM_TRY(plan);
  if (plan->workgroups == 0)
    return {};
  Binding binding = step.binding;
  for (size_t index = 0; index < binding.tensors.size(); ++index) {
    const auto [tensor, offset] = step.places[index];
    char *base = tensor == Place::kWorkspace ? static_cast<char *>(workspace)
                                             : callers.tensors[tensor].data();
    binding.tensors[index].view.data = base + offset;
  }
  void *scratch =
      plan->workspaceBytes == 0 ? nullptr : static_cast<char *>(workspace) + step.scratchOffset;
  return step.kernel->enqueue(binding, *plan, scratch, stream);
}

} // namespace

Result<LaunchPlan> Step::plan(int computeUnits) const {
  const KernelManifest &manifest = kernel->manifest();
  const Shapes &shapes = binding.shapes;
  if (!kernel->matmul())
    return planLaunch(manifest, shapes, computeUnits);
  return planLaunch(*kernel->matmul(), manifest.threads,
                    {shapes.size("m"), shapes.size("k"), shapes.size("group_count")},
                    computeUnits * std::max(manifest.workgroupsPerUnit, 1));
}

Sequence::Sequence(std::vector<Step> steps, Signature signature, Binding binding,
                   int64_t workspaceBytes)
    : Call(*steps.back().kernel, std::move(binding)), launches(std::move(steps)),
      callers(std::move(signature)), bytes(workspaceBytes) {}

Result<std::unique_ptr<Sequence>> Sequence::make(std::vector<Step> steps, Signature signature,
                                                 Binding binding, int64_t workspaceBytes) {
  auto call = std::make_unique<Sequence>(std::move(steps), std::move(signature), std::move(binding),
                                         workspaceBytes);
  TILEGEMM_TRY(call->prepare());
  return call;
}

Result<> Sequence::verifyStrides() const {
  for (const Step &step : launches)
    TILEGEMM_TRY(step.kernel->verifySharedAxes(step.binding));
  return {};
}

Result<LaunchPlan> Sequence::planFor(int computeUnits) const {
  LaunchPlan whole{.workspaceBytes = bytes};
  for (const Step &step : launches)
    TILEGEMM_TRY(step.plan(computeUnits).map([&](const LaunchPlan &plan) {
      whole.workgroups += plan.workgroups;
    }));
  return whole;
}

Result<Binding> Sequence::stage(Staging &staging) const {
  return staging.stage(callers, binding());
}

Result<> Sequence::launchStep(const Step &step, void *workspace, void *stream) const {
  return enqueueStep(step, binding(), workspace, stream);
}

Result<> Sequence::enqueue(const Binding &placed, const LaunchPlan &, void *workspace,
                           void *stream) const {
  for (const Step &step : launches)
    TILEGEMM_TRY(enqueueStep(step, placed, workspace, stream));
  return {};
}

} // namespace tilegemm
