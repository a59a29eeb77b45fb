// The calls of tilegemm-c/Runtime.h that take a TileGemmMatmul.
#include "../Matmul/GroupTable.h"
#include "Guard.h"

#include <algorithm>

using namespace tilegemm;

namespace {

// The size of TileGemmMatmul in the first release. Fields that a caller's header lacks are zero.
constexpr size_t kFirstMatmulSize = offsetof(TileGemmMatmul, workSplit) + sizeof(const char *);

/// The caller's struct in this version's size.
Result<Matmul> currentVersion(const TileGemmMatmul *given) {
  Matmul matmul{};
  TILEGEMM_TRY(copyStruct("matmul", "TileGemmMatmul", given, kFirstMatmulSize,
                          std::as_writable_bytes(std::span(&matmul, 1))));
  return matmul;
}

template <typename Body>
TileGemmStatus withMatmul(const TileGemmMatmul *given, std::initializer_list<Required> required,
                          Body body) noexcept {
  return guarded(required, [&]() -> Result<> {
    auto matmul = currentVersion(given);
    TILEGEMM_TRY(matmul);
    return body(*matmul);
  });
}

/// Binds the matmul to the kernel, and gives the call to `body`.
template <typename Body>
TileGemmStatus withCall(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                        std::initializer_list<Required> required, Body body) noexcept {
  return withMatmul(given, required, [&](const Matmul &matmul) -> Result<> {
    const auto call = MatmulCall::bind(unwrap(kernel), matmul);
    TILEGEMM_TRY(call);
    return body(**call);
  });
}

} // namespace

TileGemmStatus tilegemmMatmulResultShape(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                                         const char *name, TileGemmTensor *result) {
  return withMatmul(given, {{"name", name}, {"result", result}},
                    [&](const Matmul &matmul) -> Result<> {
                      TILEGEMM_TRY(verifyTensor(name, Tensor{.type = result->type}));
                      const MatmulKernel *compiled = kernel ? unwrap(kernel).matmul() : nullptr;
                      return deliverShape(describeResult(matmul, name, typeOf(*result),
                                                         compiled ? &compiled->problem : nullptr),
                                          result);
                    });
}

TileGemmStatus tilegemmOutputShape(const TileGemmMatmul *given, TileGemmTensor *out) {
  return tilegemmMatmulResultShape(nullptr, given, "out", out);
}

TileGemmStatus tilegemmFillGroupTable(const TileGemmMatmul *given, int64_t *table) {
  return withMatmul(given, {{"table", table}}, [&](const Matmul &matmul) -> Result<> {
    if (matmul.kind != TileGemmKindGroupTable)
      return fail("kind is ", matmul.kind, "; allowed: TileGemmKindGroupTable");
    return describe(matmul).map([&](const Description &description) {
      std::ranges::copy(tableEntries(description.groups), table);
    });
  });
}

TileGemmStatus tilegemmVerify(const TileGemmMatmul *given) {
  return withMatmul(given, {}, [&](const Matmul &matmul) -> Result<> {
    TILEGEMM_TRY(describe(matmul).map(&Description::giveWarnings));
    return verifyHints(matmul);
  });
}

TileGemmStatus tilegemmSelectConfig(const TileGemmMatmul *given, const char *target,
                                    TileGemmBlob **name) {
  return withMatmul(given, {{"target", target}, {"name", name}},
                    [&](const Matmul &matmul) -> Result<> {
                      auto chip = findTarget(target);
                      TILEGEMM_TRY(chip);
                      auto choice = selectKernel(matmul, **chip);
                      TILEGEMM_TRY(choice);
                      return deliverBlob(configName(choice->config), name);
                    });
}

TileGemmStatus tilegemmDeviceSelectConfig(const TileGemmDevice *device, const TileGemmMatmul *given,
                                          TileGemmBlob **name) {
  return withMatmul(given, {{"device", device}, {"name", name}}, [&](const Matmul &matmul) {
    const DeviceInfo &info = device->driver()->info();
    return selectKernel(matmul, *info.target, info.computeUnits)
        .and_then(
            [&](const Choice &choice) { return deliverBlob(configName(choice.config), name); });
  });
}

TileGemmStatus tilegemmPrecompile(const TileGemmMatmul *given, int64_t maxRows, const char *target,
                                  int computeUnits, int64_t *count) {
  return withMatmul(given, {{"target", target}}, [&](const Matmul &matmul) {
    return findChip(target, computeUnits).and_then([&](const Target *chip) {
      return deliverCount(precompile(matmul, maxRows, *chip, computeUnits), count);
    });
  });
}

TileGemmStatus tilegemmWarmUp(TileGemmDevice *device, const TileGemmMatmul *given, int64_t maxRows,
                              int64_t *count) {
  return withMatmul(given, {{"device", device}}, [&](const Matmul &matmul) {
    return deliverCount(device->matmuls.warmUp(matmul, maxRows), count);
  });
}

TileGemmStatus tilegemmCompile(const TileGemmMatmul *given, const char *target, TileGemmEmit emit,
                               TileGemmBlob **output) {
  return withMatmul(given, {{"target", target}, {"output", output}},
                    [&](const Matmul &matmul) -> Result<> {
                      auto chip = findTarget(target);
                      TILEGEMM_TRY(chip);
                      TILEGEMM_TRY(describe(matmul).map(&Description::giveWarnings));
                      if (emit != TileGemmEmitObject)
                        return deliverBlob(compileKernel(matmul, **chip, emit), output);
                      auto obtained = obtainKernel(matmul, **chip);
                      TILEGEMM_TRY(obtained);
                      return deliverBlob(std::move(obtained->image), output);
                    });
}

TileGemmStatus tilegemmKernelGet(TileGemmDevice *device, const TileGemmMatmul *given,
                                 const TileGemmKernel **kernel) {
  return withMatmul(given, {{"device", device}, {"kernel", kernel}}, [&](const Matmul &matmul) {
    Description description;
    return deliver(device->matmuls.find(matmul, description).map(wrap), kernel);
  });
}

TileGemmStatus tilegemmBindMatmul(TileGemmDevice *device, const TileGemmKernel *kernel,
                                  const TileGemmMatmul *given, TileGemmCall **call) {
  return withMatmul(given, {{"device", device}, {"call", call}}, [&](const Matmul &matmul) {
    return deliverCall(
        kernel ? MatmulCall::bind(unwrap(kernel), matmul) : device->matmuls.bind(matmul), call);
  });
}

TileGemmStatus tilegemmWorkspaceSize(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                                     size_t *bytes) {
  return withCall(kernel, given, {{"kernel", kernel}, {"bytes", bytes}}, [&](const Call &call) {
    *bytes = call.plan().workspaceBytes;
    return Result<>();
  });
}

TileGemmStatus tilegemmVerifyTensors(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                                     int areOnHost) {
  return withCall(kernel, given, {{"kernel", kernel}}, [&](const Call &call) -> Result<> {
    TILEGEMM_TRY(call.verifyHasData());
    return areOnHost ? call.verifyHostValues() : Result<>();
  });
}

TileGemmStatus tilegemmLaunch(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                              void *workspace, size_t workspaceBytes, void *stream) {
  return withCall(kernel, given, {{"kernel", kernel}},
                  [&](const Call &call) { return call.launch(workspace, workspaceBytes, stream); });
}

TileGemmStatus tilegemmRunOnHostTensors(const TileGemmKernel *kernel, const TileGemmMatmul *given) {
  return withCall(kernel, given, {{"kernel", kernel}},
                  [](const Call &call) { return call.runOnHostTensors(); });
}
