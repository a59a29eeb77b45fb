// The calls of tilegemm-c/Runtime.h that take a TileGemmQuantize.
#include "Guard.h"

using namespace tilegemm;

namespace {

constexpr size_t kFirstQuantizeSize = offsetof(TileGemmQuantize, tiling) + sizeof(const char *);

Result<Quantize> currentVersion(const TileGemmQuantize *given) {
  Quantize quantize{};
  TILEGEMM_TRY(copyStruct("quantize", "TileGemmQuantize", given, kFirstQuantizeSize,
                          std::as_writable_bytes(std::span(&quantize, 1))));
  return quantize;
}

} // namespace

TileGemmStatus tilegemmBindQuantize(TileGemmDevice *device, const TileGemmQuantize *quantize,
                                    TileGemmCall **call) {
  return guarded({{"device", device}, {"call", call}}, [&] {
    return currentVersion(quantize).and_then(
        [&](const Quantize &known) { return deliverCall(device->quantizers.bind(known), call); });
  });
}

TileGemmStatus tilegemmPrecompileQuantize(const TileGemmQuantize *quantize, const char *target) {
  return guarded({{"target", target}}, [&]() -> Result<> {
    const Result<const Target *> chip = findTarget(target);
    TILEGEMM_TRY(chip);
    return currentVersion(quantize).and_then(
        [&](const Quantize &known) { return precompile(known, **chip); });
  });
}
