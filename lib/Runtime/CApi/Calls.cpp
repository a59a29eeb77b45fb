// The calls of tilegemm-c/Runtime.h that bind and launch any kernel.
#include "Guard.h"
#include "tilegemm/Runtime/Moe/Stage.h"

#include <algorithm>

using namespace tilegemm;

namespace {

const Call &unwrap(const TileGemmCall *call) { return *reinterpret_cast<const Call *>(call); }

Result<std::vector<BoundTensor>> copyList(const NamedTensor *tensors, int64_t count) {
  TILEGEMM_TRY(verifyNamedList(tensors, count));
  std::vector<BoundTensor> copies;
  copies.reserve(count);
  for (const NamedTensor &entry : std::span(tensors, count))
    copies.push_back({entry.name, *entry.tensor});
  return copies;
}

Result<Tensor> resultNamed(const Signature &signature, std::vector<BoundTensor> given,
                           std::string_view name) {
  std::erase_if(given, [&](const BoundTensor &tensor) { return tensor.name == name; });
  const TensorSpec *spec = signature.tensor(name);
  if (!spec || spec->access == Access::Read)
    return fail("name is '", name, "'; allowed: that of a tensor which the kernel writes");
  return describeResults(signature, std::move(given)).map([&](const auto &results) {
    return std::ranges::find(results, name, &BoundTensor::name)->view;
  });
}

} // namespace

Result<> tilegemm::deliverCall(Result<std::unique_ptr<Call>> bound, TileGemmCall **call) {
  TILEGEMM_TRY(bound);
  TILEGEMM_TRY((*bound)->verifyHasData());
  *call = reinterpret_cast<TileGemmCall *>(bound->release());
  return {};
}

TileGemmStatus tilegemmBind(const TileGemmKernel *kernel, const TileGemmNamedTensor *tensors,
                            int64_t count, TileGemmCall **call) {
  return guarded({{"kernel", kernel}, {"call", call}}, [&]() -> Result<> {
    auto copies = copyList(tensors, count);
    TILEGEMM_TRY(copies);
    return deliverCall(bindByName(unwrap(kernel), std::move(*copies)), call);
  });
}

TileGemmStatus tilegemmBindMoeStage(TileGemmDevice *device, const char *stage,
                                    const TileGemmNamedTensor *tensors, int64_t count,
                                    TileGemmCall **call) {
  return guarded({{"device", device}, {"stage", stage}, {"call", call}}, [&]() -> Result<> {
    auto copies = copyList(tensors, count);
    TILEGEMM_TRY(copies);
    return deliverCall(bindStage(*device, stage, std::move(*copies)), call);
  });
}

TileGemmStatus tilegemmResultShape(const TileGemmKernel *kernel, const TileGemmNamedTensor *tensors,
                                   int64_t count, const char *name, TileGemmTensor *result) {
  return guarded({{"kernel", kernel}, {"name", name}, {"result", result}}, [&]() -> Result<> {
    auto copies = copyList(tensors, count);
    TILEGEMM_TRY(copies);
    return deliverShape(resultNamed(unwrap(kernel).signature(), std::move(*copies), name), result);
  });
}

const TileGemmKernel *tilegemmCallKernel(const TileGemmCall *call) {
  return wrap(&unwrap(call).kernel());
}

size_t tilegemmCallWorkspaceSize(const TileGemmCall *call) {
  return unwrap(call).plan().workspaceBytes;
}

TileGemmStatus tilegemmCallVerifyHostValues(const TileGemmCall *call) {
  return guarded({{"call", call}}, [&] { return unwrap(call).verifyHostValues(); });
}

TileGemmStatus tilegemmCallLaunch(const TileGemmCall *call, void *workspace, size_t workspaceBytes,
                                  void *stream) {
  return guarded({{"call", call}},
                 [&] { return unwrap(call).launch(workspace, workspaceBytes, stream); });
}

TileGemmStatus tilegemmCallRunOnHostTensors(const TileGemmCall *call) {
  return guarded({{"call", call}}, [&] { return unwrap(call).runOnHostTensors(); });
}

void tilegemmCallDestroy(TileGemmCall *call) { delete reinterpret_cast<Call *>(call); }
