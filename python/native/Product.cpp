#include "Product.h"

#include "tilegemm/Ops/Matmul/Problem.h"

#include <algorithm>

namespace tilegemm::python {

Product::Product(const nb::dict &given, bool hasLists) : arguments(given, hasLists) {
  if (arguments.namesOnlyInputs)
    batch = joinBatch(matmul);
  describeAsStored(matmul);
}

bool Product::writesEveryRow() const {
  return matmul.kind == TileGemmKindDense || matmul.kind == TileGemmKindKOffsets ||
         matmul.kind == TileGemmKindGroupTable || matmul.kind == TileGemmKindBatch;
}

TileGemmTensor Product::describeResult(const char *name, int type) const {
  TileGemmTensor result{.type = type};
  check(tilegemmMatmulResultShape(nullptr, &matmul, name, &result));
  return result;
}

nb::tuple Product::shapeOf(const TileGemmTensor &result) const {
  if (batch)
    return nb::make_tuple((*batch)[0], (*batch)[1], result.shape[1]);
  if (result.rank == 2)
    return nb::make_tuple(result.shape[0], result.shape[1]);
  return nb::make_tuple(result.shape[0], result.shape[1], result.shape[2]);
}

nb::tuple Product::outShape() const { return shapeOf(describeResult("out", TileGemmTypeBF16)); }

nb::tuple Product::describeOutScale() const {
  const TileGemmTensor scale = describeResult("out_scale", TileGemmTypeF32);
  return nb::make_tuple(shapeOf(scale), kDtypes.at(scale.type));
}

const TileGemmTensor *Product::addResult(const char *name, nb::handle object, Role role,
                                         bool isNew) {
  TileGemmTensor *result = arguments.keep(arguments.read(name, object, role, isNew));
  if (batch && !joinRows(*result, *batch))
    refuseValue(name, " is not a batch like a; allowed: [", (*batch)[0], ", ", (*batch)[1],
                ", N], with one stride for all its rows");
  return result;
}

void Product::setResults(nb::handle out, nb::handle scale, bool areNew) {
  const Role plain = matmul.epilogue ? Role::RegionOutput : Role::Output;
  matmul.out = addResult("out", out, matmul.outScaling ? Role::QuantisedOutput : plain, areNew);
  if (matmul.outScaling)
    arguments.addNamed("out_scale", addResult("out_scale", scale, Role::OutputScale, areNew));
}

void Product::assumeResults(const char *dtype) {
  const auto *found = std::ranges::find(kDtypes, std::string_view(dtype));
  const int type =
      found == kDtypes.end() ? TileGemmTypeE2M1 : static_cast<int>(found - kDtypes.begin());
  matmul.out = arguments.keep({.tensor = describeResult("out", type)});
  if (matmul.outScaling)
    arguments.addNamed("out_scale", arguments.keep({.tensor = describeResult("out_scale", type)}));
}

nb::bytes Product::tableEntries() const {
  std::vector<int64_t> entries(matmul.groupCount * kTableFields);
  check(tilegemmFillGroupTable(&matmul, entries.data()));
  return nb::bytes(entries.data(), entries.size() * sizeof(int64_t));
}

void Product::setTable(nb::handle table) {
  matmul.groups = arguments.keep(arguments.read("table", table, Role::Indices));
}

void Product::verify() const {
  checkUnlocked([&] { return tilegemmVerify(&matmul); });
}

nb::bytes Product::selectConfig(nb::handle target) const {
  TileGemmBlob *name = nullptr;
  check(tilegemmSelectConfig(&matmul, readText("target", target), &name));
  return takeBytes(name);
}

nb::bytes Product::selectConfigOn(const Device &on) const {
  TileGemmBlob *name = nullptr;
  check(tilegemmDeviceSelectConfig(on.handle, &matmul, &name));
  return takeBytes(name);
}

int64_t Product::warmUp(const Device &on, int64_t maxRows) const {
  int64_t count = 0;
  checkUnlocked([&] { return tilegemmWarmUp(on.handle, &matmul, maxRows, &count); });
  return count;
}

int64_t Product::precompile(nb::handle target, int64_t maxRows) const {
  const char *chip = readText("target", target);
  int64_t count = 0;
  checkUnlocked([&] { return tilegemmPrecompile(&matmul, maxRows, chip, 0, &count); });
  return count;
}

nb::bytes Product::compile(nb::handle target, int emit) const {
  const char *chip = readText("target", target);
  TileGemmBlob *output = nullptr;
  checkUnlocked(
      [&] { return tilegemmCompile(&matmul, chip, static_cast<TileGemmEmit>(emit), &output); });
  return takeBytes(output);
}

size_t Product::workspaceSize(const Device &on, const LoadedKernel *given) const {
  const TileGemmKernel *kernel = given ? given->handle : nullptr;
  if (!kernel)
    checkUnlocked([&] { return tilegemmKernelGet(on.handle, &matmul, &kernel); });
  size_t bytes = 0;
  check(tilegemmWorkspaceSize(kernel, &matmul, &bytes));
  return bytes;
}

size_t Product::bind(const Device &on, const LoadedKernel *given) {
  return call.bind(on, [&](TileGemmCall **bound) {
    return tilegemmBindMatmul(on.handle, given ? given->handle : nullptr, &matmul, bound);
  });
}

bool Product::onlyAdds() const {
  return tilegemmKernelAddsTo(tilegemmCallKernel(call.get()), "out") != 0;
}

Array Product::readWorkspace(nb::handle workspace) const {
  if (workspace.is_none())
    return {};
  Array space = arguments.read("workspace", workspace, Role::Workspace);
  call.verifyWorkspace(space);
  return space;
}

void Product::verifyLaunch(nb::handle workspace) const {
  readWorkspace(workspace);
  if (device() == kHost)
    check(tilegemmCallVerifyHostValues(call.get()));
}

void Product::launch(nb::handle workspace, uintptr_t stream) const {
  call.launch(device(), readWorkspace(workspace), stream);
}

} // namespace tilegemm::python
