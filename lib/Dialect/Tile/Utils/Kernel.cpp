#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

#include "tilegemm/Config/Legality.h"

using namespace mlir;

namespace tilegemm::tile {

const Target *targetOf(gpu::GPUModuleOp module) {
  auto name = module->getAttrOfType<StringAttr>(kTargetAttr);
  return name ? findTarget(name.getValue()).value_or(nullptr) : nullptr;
}

LogicalResult forEachKernel(gpu::GPUModuleOp module,
                            function_ref<LogicalResult(const Kernel &)> visit) {
  const Target *target = targetOf(module);
  if (!target)
    return success();
  for (auto function : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    auto config = function->getAttrOfType<ConfigAttr>(kConfigAttr);
    if (!config)
      continue;
    if (const Result<> verdict = verifyConfigShape(config.getValue(), *target); !verdict)
      return function.emitError(verdict.error().message);
    if (function.getNumWorkgroupAttributions() + function.getNumPrivateAttributions() != 0)
      return function.emitOpError(
          "has memory attributions; allowed: tile.ring, or tile.shared_bytes");
    if (failed(visit({function, *target, config.getValue()})))
      return failure();
  }
  return success();
}

int declaredSharedBytes(const Kernel &kernel) {
  auto bytes = kernel.function->getAttrOfType<IntegerAttr>(kSharedBytesAttr);
  return bytes ? static_cast<int>(bytes.getInt()) : 0;
}

int ringAddressOf(Value ring) { return ring.getDefiningOp<RingOp>().getAddress().value_or(0); }

ScalePlace placeOf(FragType scales, const Target &target) {
  return placeScale(toElementType(scales.getElementType()).value_or(ElementType::F32),
                    scales.getColumnBlock(), target);
}

} // namespace tilegemm::tile
