#include "Epilogue.h"

#include "tilegemm/Runtime/Matmul/Region.h"

#include <algorithm>

namespace tilegemm {
namespace {

std::span<const NamedTensor> listOf(const Matmul &matmul) {
  return {matmul.tensors, static_cast<size_t>(matmul.tensorCount)};
}

std::optional<float> valueAt(const float *pointer) {
  return pointer ? std::optional(*pointer) : std::nullopt;
}

Result<> inferActivation(const Matmul &matmul, Epilogue &epilogue) {
  if (matmul.activation)
    return makeActivation(matmul.activation, valueAt(matmul.alpha), valueAt(matmul.beta),
                          valueAt(matmul.limit))
        .map([&](const Activation &activation) { epilogue.activation = activation; });
  for (const auto &[name, value] :
       {std::pair{"alpha", matmul.alpha}, {"beta", matmul.beta}, {"limit", matmul.limit}})
    if (value)
      return fail(name, " is ", *value, "; allowed without an activation: none");
  return {};
}

/// `halves` is the default, so stating it where nothing has a gate is no mistake.
Result<> inferPairing(const Matmul &matmul, Epilogue &epilogue) {
  const bool isGated = epilogue.activation && (*findActivation(epilogue.activation->name))->isGated;
  if (!matmul.gateUpOrder) {
    if (isGated)
      epilogue.gateUp = GateUpOrder::Halves;
    return {};
  }
  const Result<GateUpOrder> order = parseName<GateUpOrder>(matmul.gateUpOrder, "gate_up_order");
  TILEGEMM_TRY(order);
  const bool regionPairs = !epilogue.activation && !epilogue.region.empty();
  if (isGated || regionPairs || *order != GateUpOrder::Halves)
    epilogue.gateUp = *order;
  return {};
}

Result<> inferQuantisation(const Matmul &matmul, Epilogue &epilogue) {
  const Tensor *scale = findNamed(matmul, "out_scale");
  if (!matmul.outScaling && scale)
    return fail("out_scale is given, but out_scaling is not; allowed: both or neither");
  if (!matmul.outScaling)
    return {};
  const Result<const OutScaling *> scaling = findOutScaling(matmul.outScaling);
  TILEGEMM_TRY(scaling);
  epilogue.outBlock = (*scaling)->block;
  if (scale && typeOf(*scale) != (*scaling)->type)
    return fail("out_scale has type ", nameOf(typeOf(*scale)), "; allowed with out_scaling ",
                matmul.outScaling, ": ", nameOf((*scaling)->type));
  return {};
}

bool isPassedOn(std::string_view name) {
  static const std::vector<std::string_view> names = namedTensorNames();
  return std::ranges::find(names, name) != names.end();
}

const EpilogueInput *findInput(const Problem *problem, std::string_view name) {
  if (!problem)
    return nullptr;
  const auto found = std::ranges::find(problem->epilogue.inputs, name, &EpilogueInput::name);
  return found == problem->epilogue.inputs.end() ? nullptr : &*found;
}

/// An axis that was expanded to the result's extent holds one value, as if it had been left at 1.
void undoExpansion(Tensor &view, int axis, int64_t extent) {
  if (axis >= 0 && extent > 1 && view.shape[axis] == extent && view.strides[axis] == 0)
    view.shape[axis] = 1;
}

EpilogueInput inferInput(BoundTensor &tensor, const Description &description,
                         const EpilogueInput *preferred) {
  Tensor &view = tensor.view;
  const int rowAxis = view.rank - 2, columnAxis = view.rank - 1;
  const int64_t rows = description.sizes.m, columns = description.problem.outColumns();
  undoExpansion(view, rowAxis, rows);
  undoExpansion(view, columnAxis, columns);
  EpilogueInput input{.name = tensor.name, .type = typeOf(view)};
  // At M = 1, one row is read as M rows would be, so that it needs no kernel of its own.
  const bool takesOneRowAsAll = rows == 1 && (!preferred || preferred->variesByRow);
  input.variesByRow = rowAxis >= 0 && (view.shape[rowAxis] != 1 || takesOneRowAsAll);
  input.variesByColumn = columnAxis >= 0 && view.shape[columnAxis] != 1 && columns > 1;
  if (input.variesByRow && input.variesByColumn)
    input.alignment = alignmentOfRows(view, columns);
  return input;
}

/// Inputs that the region's arguments are named after go to those, and others keep the list's
/// order. A mix of both could send a value to another's argument, so that is refused.
Result<> orderInputs(Epilogue &epilogue) {
  std::vector<EpilogueInput> &inputs = epilogue.inputs;
  const std::vector<std::string_view> all = inputArgumentsOf(epilogue.region, inputs.size());
  auto placeOf = [&](const EpilogueInput &input) {
    return static_cast<size_t>(std::ranges::find(all, input.name) - all.begin());
  };
  if (std::ranges::count(inputs, all.size(), placeOf) == 0)
    std::ranges::sort(inputs, {}, placeOf);
  for (size_t place = 0; place < all.size(); ++place)
    if (const size_t named = placeOf(inputs[place]); named != place && named != all.size())
      return fail("the input ", inputs[place].name, " would go to the region's argument %",
                  all[place], "; allowed: inputs in the order of the arguments, or each under ",
                  "its argument's name");
  return {};
}

/// With the kernel's own region, the kernel says which input goes where.
void orderInputsAs(const Epilogue &kernel, Epilogue &epilogue) {
  std::ranges::sort(epilogue.inputs, {}, [&](const EpilogueInput &input) {
    return std::ranges::find(kernel.inputs, input.name, &EpilogueInput::name);
  });
}

} // namespace

const Tensor *findNamed(const Matmul &matmul, std::string_view name) {
  for (const NamedTensor &entry : listOf(matmul))
    if (entry.name == name)
      return entry.tensor;
  return nullptr;
}

int alignmentOfRows(const Tensor &tensor, int64_t columns) {
  const int unit = static_cast<int>(unitBytes(tensor));
  return std::max(rowAlignmentOf(tensor, naturalOutAlignment(columns, typeOf(tensor))), unit);
}

Result<> inferEpilogueOptions(const Matmul &matmul, const Problem *preferred, Epilogue &epilogue) {
  if (matmul.epilogue && !*matmul.epilogue)
    return fail("epilogue is empty; allowed: the text of a region, or none");
  if (matmul.epilogue)
    epilogue.region = matmul.epilogue;
  else if (preferred)
    epilogue.region = preferred->epilogue.region;
  TILEGEMM_TRY(inferActivation(matmul, epilogue));
  TILEGEMM_TRY(inferPairing(matmul, epilogue));
  // A region is written for one value or for a pair, so the kernel's own brings that with it.
  if (!matmul.epilogue && preferred && !epilogue.region.empty() && !epilogue.activation &&
      !matmul.gateUpOrder)
    epilogue.gateUp = preferred->epilogue.gateUp;
  return inferQuantisation(matmul, epilogue);
}

Result<> inferNamedTensors(const Matmul &matmul, const Problem *preferred,
                           Description &description) {
  Problem &problem = description.problem;
  for (const NamedTensor &entry : listOf(matmul)) {
    if (std::ranges::count(description.binding.tensors, entry.name, &BoundTensor::name) != 0)
      return fail("the tensor ", entry.name, " is given twice; allowed: once");
    BoundTensor &tensor =
        description.binding.tensors.emplace_back(BoundTensor{entry.name, *entry.tensor});
    if (isPassedOn(tensor.name))
      problem.namedTensors.emplace(tensor.name, typeOf(tensor.view));
    else
      problem.epilogue.inputs.push_back(
          inferInput(tensor, description, findInput(preferred, tensor.name)));
  }
  if (problem.epilogue.inputs.size() < 2)
    return {};
  if (matmul.epilogue || !preferred)
    return orderInputs(problem.epilogue);
  orderInputsAs(preferred->epilogue, problem.epilogue);
  return {};
}

} // namespace tilegemm
