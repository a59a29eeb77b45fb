#include "Sequence.h"

#include "Staging.h"

#include <algorithm>
#include <map>

namespace tilegemm {
namespace {

/// The tensors of all steps, each once.
struct Tensors {
  void add(const TensorSpec &spec, const BoundTensor &tensor, bool isTemporary) {
    if (isTemporary) {
      if (offsets.try_emplace(spec.name, workspaceBytes).second)
        workspaceBytes += roundUp(spanBytes(tensor.view), kChunkBytes);
    } else if (auto known = std::ranges::find(signature.tensors, spec.name, &TensorSpec::name);
               known == signature.tensors.end()) {
      signature.tensors.push_back(spec);
      binding.tensors.push_back(tensor);
    } else if (spec.access != Access::Read) {
      known->access = spec.access;
    }
  }

  /// The caller's.
  Signature signature;
  Binding binding;
  /// The temporaries' places in the workspace.
  std::map<std::string, int64_t> offsets;
  int64_t workspaceBytes = 0;
};

Result<LaunchPlan> planOf(const Step &step, int computeUnits) {
  return planLaunch(step.kernel->manifest(), step.binding.shapes, computeUnits);
}

class Sequence : public Call {
public:
  Sequence(std::vector<Step> steps, Tensors tensors)
      : Call(*steps.back().kernel, tensors.binding), steps(std::move(steps)),
        tensors(std::move(tensors)) {}

private:
  Result<LaunchPlan> planFor(int computeUnits) const override {
    LaunchPlan whole{.workspaceBytes = tensors.workspaceBytes};
    for (const Step &step : steps)
      TILEGEMM_TRY(planOf(step, computeUnits).map([&](const LaunchPlan &plan) {
        whole.workgroups += plan.workgroups;
      }));
    return whole;
  }

  Result<Binding> stage(Staging &staging) const override {
    return staging.stage(tensors.signature, binding());
  }

  Result<> enqueue(const Binding &placed, const LaunchPlan &, void *workspace,
                   void *stream) const override {
    for (Step step : steps) {
      for (BoundTensor &tensor : step.binding.tensors) {
        const auto offset = tensors.offsets.find(tensor.name);
        tensor.view.data = offset == tensors.offsets.end()
                               ? placed[tensor.name].view.data
                               : static_cast<char *>(workspace) + offset->second;
      }
      const Result<LaunchPlan> plan =
          step.kernel->unitsFor(stream).and_then([&](int units) { return planOf(step, units); });
      TILEGEMM_TRY(plan);
      if (plan->workgroups != 0)
        TILEGEMM_TRY(step.kernel->enqueue(step.binding, {.workgroups = plan->workgroups}, stream));
    }
    return {};
  }

  std::vector<Step> steps;
  Tensors tensors;
};

std::unique_ptr<Call> callFor(std::vector<Step> steps,
                              std::span<const std::string_view> temporaries) {
  if (steps.size() == 1)
    return std::make_unique<Call>(*steps.front().kernel, std::move(steps.front().binding));
  Tensors tensors;
  for (const Step &step : steps)
    for (const TensorSpec &spec : step.kernel->signature().tensors)
      tensors.add(spec, step.binding[spec.name], std::ranges::count(temporaries, spec.name) != 0);
  return std::make_unique<Sequence>(std::move(steps), std::move(tensors));
}

} // namespace

Result<std::unique_ptr<Call>> inSequence(std::vector<Step> steps,
                                         std::span<const std::string_view> temporaries) {
  std::unique_ptr<Call> call = callFor(std::move(steps), temporaries);
  TILEGEMM_TRY(call->prepare());
  return call;
}

} // namespace tilegemm
