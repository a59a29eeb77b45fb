#include "Plan.h"

#include "../Matmul/Inference.h"

#include <algorithm>
#include <ranges>

namespace tilegemm {
namespace {

constexpr int64_t kTemporaryAlignment = 256;
/// Scales that are stored by columns are this many entries apart at most.
constexpr int64_t kMostRoutes = kMaxScaleKStrideBytes / sizeof(float);

/// The temporaries of one path, one after the other.
struct Workspace {
  Workspace(const MoeDescription &layer, MoePath path, int64_t tokens) {
    MoeSizes sizes = layer.sizes;
    sizes.tokens = tokens;
    const Shapes shapes(sizesOf(layer.problem, sizes));
    for (const TensorSpec &spec : tensorsOf(layer.problem)) {
      if (!isTemporary(spec.name) || (spec.name == "slot_inner") != (path == MoePath::Decode))
        continue;
      Tensor view = denseTensor(spec.type, shapes.shapeOf(spec));
      // One step of K needs one f32 scale from each row, so those are fetched faster by columns.
      if (spec.name == "inner_scale" && spec.type == ElementType::F32) {
        view.strides[0] = sizeof(float);
        view.strides[1] = roundUp(view.shape[0] * view.strides[0], kChunkBytes);
      }
      tensors.push_back({spec.name, view});
      offsets.push_back(bytes);
      bytes += roundUp(spanBytes(view), kTemporaryAlignment);
    }
  }

  std::vector<BoundTensor> tensors;
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

bool followsTokens(const TensorSpec &spec) {
  return spec.axes.front().size == "tokens" && spec.axes.front().block == 1;
}

/// A later run would read rows of x that an earlier one has overwritten.
Result<> verifyRunsAreApart(const Binding &binding) {
  const BoundTensor &x = binding["x"], &out = binding["out"];
  const int64_t distance = addressOf(out.view) - addressOf(x.view);
  const int64_t rowSpan =
      std::max(rowBytes(x.view), distance + rowBytes(out.view)) - std::min<int64_t>(distance, 0);
  if (distance >= spanBytes(x.view) || -distance >= spanBytes(out.view) || !x.view.data ||
      (x.rowStride == out.rowStride && rowSpan <= x.rowStride))
    return {};
  return fail("out starts ", distance,
              " bytes from x and overlaps it; allowed when x is taken in "
              "several runs: x itself, or memory of its own");
}

/// Binds one step to the tokens from `first` on, for which `workspace` is laid out.
Result<Step> bindStep(const MoeDescription &layer, const MoeStep &wanted, const Kernel &kernel,
                      const Workspace &workspace, int64_t first, int64_t count) {
  Step step{.name = wanted.name, .kernel = &kernel, .scratchOffset = workspace.bytes};
  std::vector<BoundTensor> tensors;
  for (const TensorSpec &spec : kernel.signature().tensors) {
    const auto use = std::ranges::find(wanted.tensors, spec.name, &MoeStep::Use::inKernel);
    if (use == wanted.tensors.end())
      return fail("the kernel for ", wanted.name, " takes ", spec.name,
                  "; allowed: the tensors of that step");
    if (const TensorSpec *callers = layer.signature.tensor(use->inLayer)) {
      const auto index = static_cast<int>(callers - layer.signature.tensors.data());
      const BoundTensor &whole = layer.binding.tensors[index];
      Tensor view = whole.view;
      const bool isCut = followsTokens(*callers);
      if (isCut)
        view.shape[0] = count;
      tensors.push_back({spec.name, view});
      step.places.push_back({index, isCut ? first * whole.rowStride : 0});
    } else {
      const auto found = std::ranges::find(workspace.tensors, use->inLayer, &BoundTensor::name);
      tensors.push_back({spec.name, found->view});
      step.places.push_back({.offset = workspace.offsets[found - workspace.tensors.begin()]});
    }
  }
  Result<Binding> binding = bindTensors(kernel.signature(), std::move(tensors));
  TILEGEMM_TRY(binding);
  if (kernel.matmul())
    TILEGEMM_TRY(verifyScatteredRows(kernel.matmul()->problem, *binding));
  step.binding = std::move(*binding);
  return step;
}

} // namespace

Result<int64_t> tokensInRun(const MoeDescription &layer, MoePath path, int64_t capBytes) {
  const MoeProblem &problem = layer.problem;
  const int64_t tokens = layer.sizes.tokens;
  // The gather reaches all of a run's quantised tokens with 31 bits.
  const int64_t stride = problem.has("x_quantised") ? problem.hidden
                                                    : std::max(layer.binding["x"].rowStride,
                                                               layer.binding["x_scale"].rowStride);
  int64_t most = std::min({tokens, kMaxScatteredBytes / stride, kMostRoutes / problem.topK});
  auto fits = [&](int64_t run) { return Workspace(layer, path, run).bytes <= capBytes; };
  if (capBytes != 0 && tokens != 0 && !fits(most)) {
    most = *std::ranges::partition_point(std::views::iota(int64_t{1}, most + 1), fits) - 1;
    if (most == 0)
      return fail("the workspace cap is ", capBytes, " bytes; allowed: at least ",
                  Workspace(layer, path, 1).bytes, ", which one token needs");
  }
  if (most == tokens)
    return tokens;
  TILEGEMM_TRY(verifyRunsAreApart(layer.binding));
  return ceilDiv(tokens, ceilDiv(tokens, most));
}

Result<std::unique_ptr<Sequence>> bindSteps(const MoeDescription &layer, MoePath path,
                                            const LoadedSteps &loaded, int64_t runTokens) {
  std::vector<Step> steps;
  int64_t bytes = 0, first = 0;
  do {
    const int64_t count = std::min(runTokens, layer.sizes.tokens - first);
    const Workspace workspace(layer, path, count);
    for (size_t index = 0; index < loaded.steps.size(); ++index) {
      const Kernel &kernel = *loaded.kernels[index];
      Result<Step> step = bindStep(layer, loaded.steps[index], kernel, workspace, first, count);
      TILEGEMM_TRY(step);
      const Result<LaunchPlan> plan = step->plan(kernel.driver().info().computeUnits);
      TILEGEMM_TRY(plan);
      bytes = std::max(bytes, workspace.bytes + plan->workspaceBytes);
      steps.push_back(std::move(*step));
    }
    first += count;
  } while (first < layer.sizes.tokens);
  return Sequence::make(std::move(steps), layer.signature, layer.binding, bytes);
}

} // namespace tilegemm
