// The pass, the patterns, and what concerns a kernel as a whole.
#include "Lowering.h"

#include "tilegemm/Abi/Manifest.h"
#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Conversion/Patterns.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

bool hasInstruction(Operation *op, const Target &target) {
  const bool hasTdm = target.copyEngine == CopyEngine::TensorMover;
  if (auto wait = dyn_cast<WaitCountOp>(op))
    return hasTdm || !wait.getTensors();
  if (auto barrier = dyn_cast<BarrierOp>(op))
    return target.instructions == InstructionSet::Wmma ||
           !llvm::is_contained({BarrierScope::Cluster, BarrierScope::Signal, BarrierScope::Wait},
                               barrier.getScope());
  if (isa<PipeOp, RegistersOp, BoxLoadOp, BoxStoreOp, GroupMmaOp, GroupMmaStartOp, MatrixWriteOp,
          TransposeOp, RegisterMmaStartOp, ProxyFenceOp, PickBytesOp, BoxPrefetchOp, GatherWordOp,
          StartNextKernelOp, WarpMmaOp>(op))
    return false;
  if (auto widen = dyn_cast<WidenOp>(op))
    return widen.getTo().getIntOrFloatBitWidth() == 16;
  if (auto mma = dyn_cast<ScaledMmaOp>(op))
    return !mma.getBlockFormat() || target.atom.takes(*mma.getBlockFormat());
  return hasTdm ? !isa<BufferLoadLdsOp>(op) : !isa<TensorCopyOp, GatherLdsOp>(op);
}

std::string refusalOfProduct(ScaledMmaOp mma, const Kernel &kernel) {
  const Target &target = kernel.target;
  const bool paired = target.atom.pairs4Bit && mma.getType().getNumElements() == 16;
  if (!paired && mma.getType().getNumElements() != kernel.atomRegisters())
    return concat("has ", mma.getType().getNumElements(), " accumulators a lane; allowed on ",
                  target.name, ": ", kernel.atomRegisters());
  if (target.atom.scalesShareRegister && (mma.getAByte() > 1 || mma.getBByte() > (paired ? 0 : 1)))
    return concat("takes scales from lane groups ", mma.getAByte(), " and ", mma.getBByte(),
                  "; allowed on ", target.name, ": 0 or 1, and 0 for two atoms of b");
  return "";
}

void embedManifest(gpu::GPUFuncOp function) {
  auto manifest = function->getAttrOfType<StringAttr>(kManifestAttr);
  if (!manifest)
    return;
  Builder builder(function);
  const std::string text = manifest.str() + '\0';
  auto global = LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()), /*isConstant=*/true,
      LLVM::Linkage::External, function.getName().str() + ".manifest", builder.getStringAttr(text),
      1, kConstantSpace);
  global.setSection(kManifestSection);
  global.setVisibility_(LLVM::Visibility::Hidden);
}

void setWorkgroupSize(gpu::GPUFuncOp function, BlockSize size) {
  function.setKnownBlockSize(size);
  // The size sets the register budget: MLIR's default of 1 to 256 would halve it on gfx1250.
  function->setAttr(
      "rocdl.flat_work_group_size",
      StringAttr::get(function.getContext(), concat(threadsIn(size), ",", threadsIn(size))));
}

/// Without this, LLVM finds out at run time whether the workgroup is in a cluster.
void setClusterSize(const Kernel &kernel) {
  Builder builder(kernel.function);
  const int size = kernel.config.clusterSize();
  const std::string shape = size > 1 ? concat(size, ",1,1") : "0,0,0";
  kernel.function->setAttr(
      "passthrough", builder.getArrayAttr(builder.getStrArrayAttr({"amdgpu-cluster-dims", shape})));
}

/// The hardware puts the first arguments, those marked `inreg`, in scalar registers.
void preloadArguments(const Kernel &kernel) {
  gpu::GPUFuncOp function = kernel.function;
  Builder builder(&function.front().front());
  uint64_t bytes = 0;
  for (const BlockArgument argument : function.getArguments()) {
    const Type type = argument.getType();
    if (isa<BaseMemRefType, VectorType>(type))
      return;
    const uint64_t size = type.isIntOrFloat() ? std::max(byteSize(type), 4) : 8;
    bytes = llvm::alignTo(bytes, size) + size;
    if (kernel.hasConfig())
      function.setArgAttrs(argument.getArgNumber(), DictionaryAttr());
    if (std::cmp_less_equal(bytes, kernel.target.preloadedArgumentBytes))
      function.setArgAttr(argument.getArgNumber(), LLVM::LLVMDialect::getInRegAttrName(),
                          builder.getUnitAttr());
    // LLVM would load each of the others just before its first use, one trip after another.
    else if (kernel.isSmall() && !kernel.config.loopsOverWork() && !argument.use_empty() &&
             LLVM::isCompatibleType(type))
      LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr("llvm.fake.use"), argument);
  }
}

LogicalResult prepare(const Kernel &kernel) {
  gpu::GPUFuncOp function = kernel.function;
  if (declaredSharedBytes(kernel) > 0)
    Lowering(function, kernel.target).sharedMemory();
  embedManifest(function);
  if (kernel.target.instructions == InstructionSet::Wmma)
    applyWmmaWorkarounds(kernel);
  if (const std::optional<BlockSize> size = blockSizeOf(function, kernel.target))
    setWorkgroupSize(function, *size);
  if (!function.isKernel() || !isOwnKernel(function))
    return success();
  if (kernel.target.maxClusterSize > 1)
    setClusterSize(kernel);
  preloadArguments(kernel);
  return success();
}

void populateGpuPatterns(LLVMTypeConverter &converter, RewritePatternSet &patterns,
                         const Target &target) {
  const auto chipset = amdgpu::Chipset::parse(target.name).value_or(amdgpu::Chipset());
  amdgpu::populateCommonGPUTypeAndAttributeConversions(converter);
  populateAMDGPUToROCDLConversionPatterns(converter, patterns, chipset);
  populateGpuToROCDLConversionPatterns(converter, patterns, gpu::amd::Runtime::Unknown, chipset);
  addLowerings<Lowering, gpu::BlockDimOp, gpu::GridDimOp>(patterns, target, /*benefit=*/2);
}

constexpr LoweringBackend kBackend{
    .vendor = Vendor::Amd,
    .dialect = ROCDL::ROCDLDialect::getDialectNamespace(),
    .estimates = {.exp2 = "llvm.amdgcn.exp2",
                  .log2 = "llvm.amdgcn.log",
                  .reciprocal = "llvm.amdgcn.rcp",
                  .rsqrt = "llvm.amdgcn.rsq",
                  .sqrt = "llvm.amdgcn.sqrt"},
    .refusalOf = [](Operation *op,
                    const Target &target) { return Lowering(op, target).refusalOf(op); },
    .prepare = prepare,
    .populateTilePatterns = populateTileToROCDLConversionPatterns,
    .populateGpuPatterns = populateGpuPatterns};

} // namespace

std::string Lowering::refusalOf(Operation *op) const {
  if (!hasInstruction(op, target))
    return concat("has no instruction on ", target.name);
  if (auto mma = dyn_cast<ScaledMmaOp>(op))
    if (std::string refusal = refusalOfProduct(mma, kernel); !refusal.empty())
      return refusal;
  if (isa<SharedReadOp, SharedWriteOp, BufferLoadLdsOp, GatherLdsOp, TensorCopyOp>(op) &&
      declaredSharedBytes(function) == 0)
    return "uses shared memory, but the kernel's tile.shared_bytes is 0";
  if (auto barrier = dyn_cast<BarrierOp>(op);
      barrier && !blockSize &&
      llvm::is_contained({BarrierScope::EarlyHalf, BarrierScope::LateHalf}, barrier.getScope()))
    return "is for half of an unknown number of waves; allowed: in a kernel with tile.waves";
  return WaveLowering::refusalOf(op);
}

} // namespace tilegemm::tile::rocdl

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTTILETOROCDLPASS
#include "tilegemm/Conversion/Passes.h.inc"

using namespace tile;

void populateTileToROCDLConversionPatterns(LLVMTypeConverter &converter,
                                           RewritePatternSet &patterns, const Target &target) {
  converter.addConversion([](BufferType type) {
    return LLVM::LLVMPointerType::get(type.getContext(), rocdl::kResourceSpace);
  });
  addLowerings<rocdl::Lowering, BufferOp, BufferLoadOp, BufferStoreOp, BufferLoadLdsOp, ZerosOp,
               GatherLdsOp, TensorCopyOp, SharedReadOp, SharedWriteOp, IndexLoadOp, WaitCountOp,
               BarrierOp, FenceOp, AwaitPreviousKernelOp, PriorityOp, ArriveOp, LaneIdOp, WaveIdOp,
               WorkgroupIdOp, ShuffleOp, LaneSwapOp, PrefixSumOp, FirstLaneOp, ReadLaneOp, PinOp,
               AnchorOp, ScaledMmaOp, PackOp, UnpackOp, WidenOp>(patterns, target);
}

namespace {

struct ConvertTileToROCDL : impl::ConvertTileToROCDLPassBase<ConvertTileToROCDL> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertCommonDialects(registry);
    registry.insert<ROCDL::ROCDLDialect>();
  }

  void runOnOperation() override {
    if (failed(convertModule(getOperation(), rocdl::kBackend, tileOpsOnly)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
