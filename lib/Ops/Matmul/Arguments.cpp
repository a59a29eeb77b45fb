// Which arguments a problem's kernel takes, and in what order.
#include "tilegemm/Ops/Matmul/Backend.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// Arguments are in this order, and any others follow. The first ones arrive in registers, so they
/// are what the first copies need.
constexpr std::array kOrder{"a_map",
                            "b_map",
                            "out_map",
                            "a",
                            "b",
                            "groups",
                            "m",
                            "a_row_stride",
                            "b_row_stride",
                            "group_count",
                            "b_group_stride",
                            "workgroups",
                            "k",
                            "a_group_stride",
                            "a_scale",
                            "a_scale_row_stride",
                            "a_scale_k_stride",
                            "a_scale_group_stride",
                            "b_scale",
                            "b_scale_row_stride",
                            "b_scale_k_stride",
                            "b_scale_group_stride",
                            "out",
                            "out_row_stride",
                            "out_group_stride",
                            "bias",
                            "bias_group_stride",
                            "counters",
                            "partials"};

auto placeOf(const KernelArgument &argument) { return std::ranges::find(kOrder, argument.name()); }

/// A table gives each group's place itself.
bool stepsAlong(const Axis &axis, GroupKind kind) {
  return axis.stride != Field::GroupStride ||
         (kind != GroupKind::Dense && kind != GroupKind::Table);
}

} // namespace

Signature signatureOf(const Problem &problem, const KernelConfig &config) {
  Signature signature{.sizes = sizesOf(problem),
                      .tensors = tensorsOf(problem, config.split),
                      .arguments = backendOf(config).tensorMaps(problem, config)};
  std::vector<KernelArgument> &arguments = signature.arguments;
  for (const Size &size : signature.sizes)
    if (!size.value)
      arguments.push_back({size.name, Field::Size});
  for (const TensorSpec &tensor : signature.tensors) {
    arguments.push_back({tensor.name, Field::Address});
    for (const Axis &axis : tensor.axes)
      if (axis.stride && stepsAlong(axis, problem.kind))
        arguments.push_back({tensor.name, *axis.stride});
  }
  if (config.loopsOverWork())
    arguments.push_back({.field = Field::Workgroups});
  if (config.needsWorkspace())
    arguments.insert(arguments.end(), {{.field = Field::Counters}, {.field = Field::Partials}});
  std::ranges::sort(arguments, {}, [](const KernelArgument &argument) {
    return std::tuple(placeOf(argument), argument.subject, argument.field);
  });
  layOutArguments(arguments);
  return signature;
}

Result<> verifyArguments(std::span<const KernelArgument> arguments, const Problem &problem) {
  Signature others{.sizes = sizesOf(problem), .tensors = tensorsOf(problem)};
  std::ranges::copy_if(
      arguments, std::back_inserter(others.arguments),
      [](const KernelArgument &argument) { return placeOf(argument) == kOrder.end(); });
  return verifySignature(others);
}

} // namespace tilegemm
