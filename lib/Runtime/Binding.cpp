#include "tilegemm/Runtime/Binding.h"

#include "Placement.h"

#include <algorithm>

namespace tilegemm {
namespace {

tl::unexpected<Error> refuseSurplus(const Signature &signature, const std::string &name) {
  if (signature.tensor(name))
    return fail("the tensor ", name, " is given twice; allowed: once");
  std::string allowed;
  for (const TensorSpec &spec : signature.tensors)
    allowed += concat(allowed.empty() ? "" : ", ", spec.name);
  return fail("a tensor is named '", name, "'; allowed with this kernel: ", allowed);
}

/// A name that is misspelt explains the one that is missing, so it is the better message.
tl::unexpected<Error> refuseMissing(const Signature &signature, const std::string &name,
                                    std::span<const BoundTensor> given) {
  for (const BoundTensor &tensor : given)
    if (!signature.tensor(tensor.name))
      return refuseSurplus(signature, tensor.name);
  return fail("the tensor ", name, " is missing");
}

} // namespace

int64_t &BoundTensor::stride(Field field) {
  if (field == Field::GroupStride)
    return groupStride;
  return field == Field::RowStride ? rowStride : kStride;
}

const BoundTensor &Binding::operator[](std::string_view name) const {
  static const BoundTensor absent;
  const auto found = std::ranges::find(tensors, name, &BoundTensor::name);
  return found == tensors.end() ? absent : *found;
}

Result<Binding> bindTensors(const Signature &signature, std::vector<BoundTensor> tensors) {
  Shapes shapes(signature.sizes);
  auto next = tensors.begin();
  for (const TensorSpec &spec : signature.tensors) {
    const auto found = std::ranges::find(next, tensors.end(), spec.name, &BoundTensor::name);
    if (found == tensors.end())
      return refuseMissing(signature, spec.name, tensors);
    if (found != next)
      std::iter_swap(found, next);
    TILEGEMM_TRY(placeTensor(spec, shapes, *next++));
  }
  if (next != tensors.end())
    return refuseSurplus(signature, next->name);
  return Binding{std::move(tensors), std::move(shapes)};
}

Result<> verifySizesAreSettled(const Signature &signature, Binding &binding) {
  for (size_t index = 0; index < signature.tensors.size(); ++index)
    TILEGEMM_TRY(matchShape(signature.tensors[index], binding.tensors[index].view, binding.shapes));
  for (const KernelArgument &argument : signature.arguments)
    if (argument.field == Field::Size && signature.size(argument.subject) &&
        binding.shapes.size(argument.subject) < 0)
      return fail("the kernel takes ", argument.subject,
                  "; allowed: a size that some tensor's shape gives");
  return {};
}

Result<std::vector<BoundTensor>> describeResults(const Signature &signature,
                                                 std::vector<BoundTensor> given) {
  for (const BoundTensor &tensor : given)
    if (!signature.tensor(tensor.name))
      return refuseSurplus(signature, tensor.name);
  Signature known = signature;
  std::vector<TensorSpec> missing;
  std::erase_if(known.tensors, [&](const TensorSpec &spec) {
    const bool isMissing = spec.access != Access::Read &&
                           std::ranges::count(given, spec.name, &BoundTensor::name) == 0;
    if (isMissing)
      missing.push_back(spec);
    return isMissing;
  });
  const Result<Binding> binding = bindTensors(known, std::move(given));
  TILEGEMM_TRY(binding);
  std::vector<BoundTensor> results;
  for (const TensorSpec &spec : missing) {
    const Result<Tensor> view = denseTensorFor(spec, binding->shapes);
    TILEGEMM_TRY(view);
    results.push_back({spec.name, *view});
  }
  return results;
}

Result<> verifyHasData(const Binding &binding) {
  for (const BoundTensor &tensor : binding.tensors)
    if (!tensor.view.data && !isEmpty(tensor.view))
      return fail(tensor.name, " has shape ", formatShape(shapeOf(tensor.view)),
                  " but a null address");
  return {};
}

} // namespace tilegemm
