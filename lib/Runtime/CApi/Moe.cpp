// The calls of tilegemm-c/Runtime.h that take a TileGemmMoe.
#include "Guard.h"

using namespace tilegemm;

namespace {

constexpr size_t kFirstMoeSize = offsetof(TileGemmMoe, kernelCount) + sizeof(int64_t);

Result<Moe> currentVersion(const TileGemmMoe *given) {
  Moe moe{};
  TILEGEMM_TRY(copyStruct("moe", "TileGemmMoe", given, kFirstMoeSize,
                          std::as_writable_bytes(std::span(&moe, 1))));
  return moe;
}

Result<std::unique_ptr<Sequence>> bindLayer(TileGemmDevice &device, const TileGemmMoe *moe) {
  return currentVersion(moe).and_then([&](const Moe &known) { return device.layers.bind(known); });
}

} // namespace

TileGemmStatus tilegemmBindMoe(TileGemmDevice *device, const TileGemmMoe *moe,
                               TileGemmCall **call) {
  return guarded({{"device", device}, {"call", call}},
                 [&] { return deliverCall(bindLayer(*device, moe), call); });
}

TileGemmStatus tilegemmVerifyMoe(const TileGemmMoe *moe) {
  return guarded({}, [&]() -> Result<> {
    TILEGEMM_TRY(currentVersion(moe).and_then([](const Moe &known) { return describe(known); }));
    return {};
  });
}

TileGemmStatus tilegemmMoeWorkspaceSize(TileGemmDevice *device, const TileGemmMoe *moe,
                                        size_t *bytes) {
  return guarded({{"device", device}, {"bytes", bytes}}, [&] {
    return bindLayer(*device, moe).map([&](const auto &call) {
      *bytes = call->plan().workspaceBytes;
    });
  });
}

TileGemmStatus tilegemmPrecompileMoe(const TileGemmMoe *moe, const char *target) {
  return guarded({{"target", target}}, [&]() -> Result<> {
    const Result<const Target *> chip = findTarget(target);
    TILEGEMM_TRY(chip);
    const auto outputs = currentVersion(moe).and_then(
        [&](const Moe &known) { return compileKernels(known, **chip, TileGemmEmitObject); });
    TILEGEMM_TRY(outputs);
    for (const StepOutput &step : *outputs)
      if (step.storeError)
        return tl::unexpected(*step.storeError);
    return {};
  });
}

TileGemmStatus tilegemmWarmUpMoe(TileGemmDevice *device, const TileGemmMoe *moe, int64_t maxTokens,
                                 int64_t *count) {
  return guarded({{"device", device}}, [&] {
    return currentVersion(moe).and_then([&](const Moe &known) {
      return deliverCount(device->layers.warmUp(known, maxTokens), count);
    });
  });
}

TileGemmStatus tilegemmPrecompileMoeUpTo(const TileGemmMoe *moe, int64_t maxTokens,
                                         const char *target, int computeUnits, int64_t *count) {
  return guarded({{"target", target}}, [&]() -> Result<> {
    const Result<const Target *> chip = findChip(target, computeUnits);
    TILEGEMM_TRY(chip);
    return currentVersion(moe).and_then([&](const Moe &known) {
      return deliverCount(precompile(known, maxTokens, **chip, computeUnits), count);
    });
  });
}
