#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Legality.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// In a workgroup, on every chip.
constexpr int kMaxThreads = 1024;

std::optional<BlockSize> knownBlockSize(Operation *function) {
  // Upstream's conversion to an llvm.func keeps the attribute under the second name.
  for (const StringRef name : {"known_block_size", "gpu.known_block_size"})
    if (auto size = function->getAttrOfType<DenseI32ArrayAttr>(name); size && size.size() == 3)
      return BlockSize{size[0], size[1], size[2]};
  return std::nullopt;
}

std::optional<int> statedWaves(Operation *function) {
  if (auto waves = function->getAttrOfType<IntegerAttr>(kWavesAttr))
    return waves.getInt();
  if (auto config = function->getAttrOfType<ConfigAttr>(kConfigAttr))
    return launchedWaves(config.getValue());
  return std::nullopt;
}

int wavesOf(Operation *function, const Target &target) {
  const std::optional<BlockSize> size = blockSizeOf(function, target);
  return static_cast<int>(llvm::divideCeil(size ? threadsIn(*size) : kMaxThreads, target.waveSize));
}

LogicalResult verifyConfig(gpu::GPUFuncOp function, const KernelConfig &config,
                           const Target &target) {
  if (const Result<> verdict = verifyConfigShape(config, target); !verdict)
    return function.emitError(verdict.error().message);
  if (function.getNumWorkgroupAttributions() + function.getNumPrivateAttributions() != 0)
    return function.emitOpError(
        "has memory attributions; allowed: tile.ring, or tile.shared_bytes");
  return success();
}

LogicalResult verifyLaunch(gpu::GPUFuncOp function, int leastWaves, const Target &target) {
  const std::optional<BlockSize> known = knownBlockSize(function);
  if (known && (llvm::any_of(*known, [](int size) { return size < 1 || size > kMaxThreads; }) ||
                threadsIn(*known) > kMaxThreads))
    return function.emitOpError() << "has a known_block_size of [" << ArrayRef(*known)
                                  << "]; allowed: 1 to " << kMaxThreads << " threads";
  if (!function->hasAttr(kWavesAttr))
    return success();
  const int waves = statedWaves(function).value(), mostWaves = kMaxThreads / target.waveSize;
  if (waves < leastWaves || waves > mostWaves)
    return function.emitOpError() << "has " << kWavesAttr << " = " << waves << "; allowed on "
                                  << target.name << ": " << leastWaves << " to " << mostWaves;
  if (known && threadsIn(*known) != int64_t{waves} * target.waveSize)
    return function.emitOpError() << "has a known_block_size of " << threadsIn(*known)
                                  << " threads; allowed with " << kWavesAttr << " = " << waves
                                  << " on " << target.name << ": " << waves * target.waveSize;
  return success();
}

Operand operandOf(TypedValue<FragType> data, TypedValue<FragType> scale) {
  auto typeOf = [](TypedValue<FragType> value) {
    return toElementType(value.getType().getElementType()).value_or(ElementType::F32);
  };
  Operand operand{typeOf(data)};
  if (scale)
    operand.scale = {typeOf(scale), scale.getType().getRowBlock(),
                     scale.getType().getColumnBlock()};
  return operand;
}

/// How a ring's scales are read depends on the widened type, so a kernel has only one.
LogicalResult findWidenedType(Kernel &kernel) {
  for (auto [index, mma] : llvm::enumerate(kernel.all<MmaOp>())) {
    const WidenedType own = widenedType(operandOf(mma.getA(), mma.getAScale()),
                                        operandOf(mma.getB(), mma.getBScale()), kernel.target);
    if (index > 0 && own != kernel.widened)
      return mma.emitOpError() << "widens its operands to " << (own ? nameOf(*own) : "nothing")
                               << "; allowed: as the kernel's first tile.mma does";
    kernel.widened = own;
  }
  return success();
}

LogicalResult visitKernels(gpu::GPUModuleOp module, bool needsConfig, KernelVisitor visit) {
  const Target *target = targetOf(module);
  if (!target)
    return success();
  for (auto function : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    auto config = function->getAttrOfType<ConfigAttr>(kConfigAttr);
    if (!config && needsConfig)
      continue;
    Kernel kernel{function, *target, configOf(function, *target)};
    if ((config && failed(verifyConfig(function, config.getValue(), *target))) ||
        failed(verifyLaunch(function, config ? config.getValue().waves() : 1, *target)) ||
        failed(findWidenedType(kernel)) || failed(visit(kernel)))
      return failure();
  }
  return success();
}

} // namespace

int Kernel::launchedWaves() const { return wavesOf(function, target); }

const Target *targetOf(gpu::GPUModuleOp module) {
  auto name = module->getAttrOfType<StringAttr>(kTargetAttr);
  return name ? findTarget(name.getValue()).value_or(nullptr) : nullptr;
}

std::optional<BlockSize> blockSizeOf(Operation *function, const Target &target) {
  const std::optional<BlockSize> known = knownBlockSize(function);
  const std::optional<int> waves = statedWaves(function);
  // Beside tile.waves, a known size gives the shape. A GEMM's workgroups are always flat.
  if (!waves || (known && !function->hasAttr(kConfigAttr)))
    return known;
  return BlockSize{*waves * target.waveSize, 1, 1};
}

KernelConfig configOf(Operation *function, const Target &target) {
  auto config = function->getAttrOfType<ConfigAttr>(kConfigAttr);
  return config ? config.getValue() : KernelConfig{.wavesM = wavesOf(function, target)};
}

LogicalResult forEachKernel(gpu::GPUModuleOp module, KernelVisitor visit) {
  return visitKernels(module, /*needsConfig=*/true, visit);
}

const Target *targetOf(gpu::GPUModuleOp module, Vendor vendor) {
  const Target *target = targetOf(module);
  return target && target->vendor == vendor ? target : nullptr;
}

LogicalResult forEachKernel(gpu::GPUModuleOp module, Vendor vendor, KernelVisitor visit) {
  return targetOf(module, vendor) ? forEachKernel(module, visit) : success();
}

LogicalResult forEachWaveKernel(gpu::GPUModuleOp module, KernelVisitor visit) {
  return visitKernels(module, /*needsConfig=*/false, visit);
}

int declaredSharedBytes(const Kernel &kernel) {
  return declaredSharedBytes(kernel.function.getOperation());
}

int declaredSharedBytes(Operation *function) {
  auto bytes = function->getAttrOfType<IntegerAttr>(kSharedBytesAttr);
  return bytes ? static_cast<int>(bytes.getInt()) : 0;
}

int ringAddressOf(Value ring) { return ring.getDefiningOp<RingOp>().getAddress().value_or(0); }

ScalePlace placeOf(FragType scales, const Target &target, WidenedType widened) {
  return placeScale(toElementType(scales.getElementType()).value_or(ElementType::F32),
                    scales.getColumnBlock(), target, widened);
}

} // namespace tilegemm::tile
