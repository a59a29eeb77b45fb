#include "tilegemm/Runtime/Moe/Stage.h"

#include "tilegemm/Ops/Moe/Stage.h"
#include "tilegemm/Runtime/CompilerLibrary.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

Result<StageKernel> kernelFor(MoeStage stage, const std::vector<BoundTensor> &tensors) {
  MoeProblem problem;
  for (const BoundTensor &tensor : tensors) {
    TILEGEMM_TRY(verifyTensor(tensor.name, tensor.view));
    const ElementType type = typeOf(tensor.view);
    const int64_t columns = tensor.view.rank > 0 ? tensor.view.shape[tensor.view.rank - 1] : 0;
    problem.tensors[tensor.name] =
        tensor.name == "x_quantised_scale" ? activationScale(type) : MoeTensor{type};
    if (tensor.name == "x_quantised")
      problem.aType = type;
    if (tensor.name == "x" || tensor.name == "out")
      problem.hidden = columns;
    if (tensor.name == "route_places")
      problem.topK = static_cast<int>(std::min(columns, kMaxExtent));
  }
  StageKernel kernel{stage, problem};
  TILEGEMM_TRY(verifyKernel(kernel));
  if (const auto ids = std::ranges::find(tensors, "topk_ids", &BoundTensor::name);
      ids != tensors.end()) {
    const int bytes = bitWidth(typeOf(ids->view)) / 8;
    kernel.problem.idAlignment =
        std::max(rowAlignmentOf(ids->view, std::gcd(problem.topK * bytes, kChunkBytes)), bytes);
  }
  return kernel;
}

Result<> verifyRouteSizes(const Shapes &shapes, int topK) {
  if (const int64_t routes = shapes.size("tokens") * topK; shapes.size("routes") != routes)
    return fail("route_tokens has ", shapes.size("routes"), " entries; allowed: T*k = ", routes);
  if (shapes.size("routes") > kMaxScatteredBytes / 4)
    return fail("there are ", shapes.size("routes"), " routes; allowed: at most ",
                kMaxScatteredBytes / 4);
  if (const int64_t experts = shapes.size("experts"); experts < 1 || experts > kMaxGroups)
    return fail("offsets has ", experts + 1, " entries; allowed: 2 to ", kMaxGroups + 1);
  return {};
}

} // namespace

Result<std::unique_ptr<Call>> bindStage(Device &device, std::string_view name,
                                        std::vector<BoundTensor> tensors) {
  const Result<MoeStage> stage = parseName<MoeStage>(name, "stage");
  if (stage != MoeStage::Route && stage != MoeStage::Combine)
    return fail("stage is '", name, "'; allowed: route, combine");
  const Result<StageKernel> wanted = kernelFor(*stage, tensors);
  TILEGEMM_TRY(wanted);
  const Target &target = *device.driver()->info().target;
  Result<Binding> binding = bindTensors(signatureOf(*wanted, target), std::move(tensors));
  TILEGEMM_TRY(binding);
  if (stage == MoeStage::Route)
    TILEGEMM_TRY(verifyRouteSizes(binding->shapes, wanted->problem.topK));
  const CacheKey key{&target, std::string(kMoeStageOp), toJson(*wanted)};
  const Compiled<const Kernel *> kernel =
      device.load(key, [&] { return compileOp(key.op, key.text, target); });
  TILEGEMM_TRY(kernel);
  auto call = std::make_unique<Call>(**kernel, std::move(*binding));
  TILEGEMM_TRY(call->prepare());
  return call;
}

} // namespace tilegemm
