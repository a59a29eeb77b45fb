// Which launch arguments a problem's kernel takes.
#include "tilegemm/Ops/Matmul/Backend.h"

namespace tilegemm {

std::vector<Argument> kernelArguments(const Problem &problem, const KernelConfig &config) {
  using enum Argument;
  const bool grouped = problem.kind != GroupKind::Dense;
  const bool strided = grouped && problem.kind != GroupKind::Table;
  const bool alongK = problem.kind == GroupKind::KOffsets;
  const bool masked = problem.kind == GroupKind::Masked;

  std::vector<Argument> arguments = backendOf(config).tensorMaps(problem, config);
  auto takeIf = [&](bool needed, std::initializer_list<Argument> more) {
    if (needed)
      arguments.insert(arguments.end(), more);
  };
  // What the first copies need comes first, since the first arguments arrive in registers.
  takeIf(true, {A, B});
  takeIf(grouped, {Groups});
  takeIf(true, {M, ARowStride, BRowStride});
  takeIf(grouped, {GroupCount});
  takeIf(strided && !alongK, {BGroupStride});
  takeIf(config.loopsOverWork(), {Workgroups});
  takeIf(hasLaunchK(problem.kind), {K});
  takeIf(masked, {AGroupStride});
  takeIf(problem.a.scale.has_value(), {AScale, AScaleRowStride, AScaleKStride});
  takeIf(problem.a.scale && strided, {AScaleGroupStride});
  takeIf(problem.b.scale.has_value(), {BScale, BScaleRowStride, BScaleKStride});
  takeIf(problem.b.scale && strided, {BScaleGroupStride});
  takeIf(true, {Out, OutRowStride});
  takeIf(masked || alongK, {OutGroupStride});
  takeIf(problem.biasType.has_value(), {Bias});
  takeIf(problem.biasType && strided, {BiasGroupStride});
  takeIf(config.needsWorkspace(), {Counters, Partials});
  return arguments;
}

int rowAlignment(const Problem &problem) {
  if (problem.kind != GroupKind::Offsets)
    return 1;
  if (problem.a.scale && problem.a.scale->order != ScaleOrder::Strided)
    return 32;
  return problem.layout == Layout::TN ? 16 : 1;
}

} // namespace tilegemm
