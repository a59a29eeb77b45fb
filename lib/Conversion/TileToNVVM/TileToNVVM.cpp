// The pass, the patterns, and what concerns a kernel as a whole.
#include "Lowering.h"

#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Conversion/Patterns.h"
#include "tilegemm/Dialect/Tile/Utils/Products.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

/// The driver's CUtensorMap.
constexpr int kTensorMapBytes = 128;
constexpr int kTensorMapAlignment = 64;
constexpr int kMostStaticSharedBytes = 48 * 1024;

bool hasInstruction(Operation *op) {
  if (auto barrier = dyn_cast<BarrierOp>(op))
    return llvm::is_contained(
        {BarrierScope::Workgroup, BarrierScope::Multipliers, BarrierScope::Cluster},
        barrier.getScope());
  if (auto read = dyn_cast<SharedReadOp>(op))
    return !read.getTransposed();
  if (auto gather = dyn_cast<GatherLdsOp>(op))
    return gather.getSize() != 1;
  return !isa<BufferLoadLdsOp, TensorCopyOp, ScaledMmaOp, PriorityOp>(op);
}

/// Replaces all of the kernel's `Op`s by one at its entry.
template <typename Op>
void readAtEntry(const Kernel &kernel) {
  const SmallVector<Op> ops = kernel.all<Op>();
  if (ops.empty())
    return;
  Builder builder(&kernel.function.front().front());
  const Value id = Op::create(builder);
  for (Op op : ops) {
    op.replaceAllUsesWith(id);
    op.erase();
  }
}

void setLaunchAttributes(const Kernel &kernel) {
  Builder builder(kernel.function);
  gpu::GPUFuncOp function = kernel.function;
  if (const std::optional<BlockSize> size = blockSizeOf(function, kernel.target))
    function.setKnownBlockSize(*size);
  // A GEMM's workgroups have their SM to themselves, and may use all the registers.
  if (kernel.hasConfig())
    function->setAttr("nvvm.minctasm",
                      builder.getI32IntegerAttr(workgroupsOnUnit(kernel.config, kernel.target,
                                                                 declaredSharedBytes(kernel))));
  if (const int size = kernel.config.clusterSize() * kernel.config.clusterK; size > 1)
    function->setAttr("nvvm.cluster_dim", builder.getDenseI32ArrayAttr({size, 1, 1}));
  // PTX has no sections, so tile-serialize writes the manifest as a comment.
  if (const Attribute manifest = function->getAttr(kManifestAttr))
    function->getParentOp()->setAttr(kManifestAttr, manifest);
}

LogicalResult prepare(const Kernel &kernel) {
  gpu::GPUFuncOp function = kernel.function;
  if (!isOwnKernel(function) && declaredSharedBytes(kernel) > kMostStaticSharedBytes)
    return function.emitOpError() << "has " << kSharedBytesAttr << " = "
                                  << declaredSharedBytes(kernel)
                                  << "; allowed: " << kMostStaticSharedBytes
                                  << ", or more with tile.waves if the launch passes the size";
  splitProducts(kernel);
  readAtEntry<WaveIdOp>(kernel);
  readAtEntry<WorkgroupIdOp>(kernel);
  if (!function.isKernel())
    return success();
  if (kernel.all<PipeOp>().empty() && kernel.all<AwaitPreviousKernelOp>().empty())
    Lowering(&function.front().front(), kernel.target).awaitPreviousKernel();
  setLaunchAttributes(kernel);
  return success();
}

void populateGpuPatterns(LLVMTypeConverter &converter, RewritePatternSet &patterns,
                         const Target &) {
  configureGpuToNVVMTypeConverter(converter);
  // These include calls of libdevice for some of arith, which must lose to LLVM's own ops.
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
}

constexpr LoweringBackend kBackend{
    .vendor = Vendor::Nvidia,
    .dialect = NVVM::NVVMDialect::getDialectNamespace(),
    .estimates = {.exp2 = "llvm.nvvm.ex2.approx.ftz",
                  .log2 = "llvm.nvvm.lg2.approx.ftz.f",
                  .reciprocal = "llvm.nvvm.rcp.approx.ftz.f",
                  .rsqrt = "llvm.nvvm.rsqrt.approx.ftz.f",
                  .sqrt = "llvm.nvvm.sqrt.approx.ftz.f"},
    .refusalOf = [](Operation *op,
                    const Target &target) { return Lowering(op, target).refusalOf(op); },
    .prepare = prepare,
    .populateTilePatterns = populateTileToNVVMConversionPatterns,
    .populateGpuPatterns = populateGpuPatterns};

/// A kernel's argument, by the kernel's name and the argument's number.
using MapArgument = std::pair<StringAttr, unsigned>;

/// Upstream makes each a pointer, and would drop the attributes that `passByValue` sets. With
/// `tileOpsOnly`, and beside a memref, which becomes several arguments, they cannot be set later.
FailureOr<SmallVector<MapArgument>> findTensorMaps(gpu::GPUModuleOp module, bool tileOpsOnly) {
  SmallVector<MapArgument> maps;
  for (auto function : module.getOps<gpu::GPUFuncOp>()) {
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
      if (!function.isKernel() || !isa<TensorMapType>(type))
        continue;
      if (tileOpsOnly || llvm::any_of(function.getArgumentTypes().take_front(index),
                                      llvm::IsaPred<BaseMemRefType>))
        return function.emitOpError() << "has a tensor map as argument " << index
                                      << "; allowed: before any memref, and without tile-ops-only";
      maps.emplace_back(function.getNameAttr(), index);
    }
  }
  return maps;
}

/// The map itself lies in the argument block, and the TMA reads it there.
void passByValue(LLVM::LLVMFuncOp function, unsigned index) {
  Builder builder(function);
  function.setArgAttr(
      index, LLVM::LLVMDialect::getByValAttrName(),
      TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI8Type(), kTensorMapBytes)));
  function.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                      builder.getI64IntegerAttr(kTensorMapAlignment));
  function.setArgAttr(index, "nvvm.grid_constant", builder.getUnitAttr());
}

LogicalResult convert(gpu::GPUModuleOp module, bool tileOpsOnly) {
  const Target *chip = targetOf(module);
  if (!chip || chip->vendor != kBackend.vendor)
    return success();
  const FailureOr<SmallVector<MapArgument>> maps = findTensorMaps(module, tileOpsOnly);
  if (failed(maps) || failed(convertModule(module, kBackend, tileOpsOnly)))
    return failure();
  for (const auto &[name, index] : *maps)
    passByValue(module.lookupSymbol<LLVM::LLVMFuncOp>(name), index);
  MLIRContext *context = module.getContext();
  if (!tileOpsOnly)
    module.setTargetsAttr(
        ArrayAttr::get(context, NVVM::NVVMTargetAttr::get(context, 3, "nvptx64-nvidia-cuda",
                                                          chip->name, chip->features)));
  return success();
}

} // namespace

std::string Lowering::refusalOf(Operation *op) const {
  if (!hasInstruction(op))
    return concat("has no instruction on ", target.name);
  if (auto pipe = dyn_cast<PipeOp>(op); pipe && !kernel.hasConfig())
    return "is in a kernel that has no config; allowed: beside a tile.config, which gives its "
           "slots";
  if (auto pipe = dyn_cast<PipeOp>(op); pipe && !pipe.getAddress())
    return "has no address; run tile-allocate-shared first";
  if (!kernel.hasConfig() && declaredSharedBytes(function) == 0 &&
      isa<SharedReadOp, SharedWriteOp, GatherLdsOp, GatherWordOp, MatrixWriteOp, BoxStoreOp,
          GroupMmaOp, GroupMmaStartOp, RegisterMmaStartOp>(op))
    return "uses shared memory, but the kernel's tile.shared_bytes is 0";
  return WaveLowering::refusalOf(op);
}

} // namespace tilegemm::tile::nvvm

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTTILETONVVMPASS
#include "tilegemm/Conversion/Passes.h.inc"

using namespace tile;

void populateTileToNVVMConversionPatterns(LLVMTypeConverter &converter, RewritePatternSet &patterns,
                                          const Target &target) {
  converter.addConversion(
      [](BufferType type) { return nvvm::loweredBufferType(type.getContext()); });
  converter.addConversion([](Type type) -> std::optional<Type> {
    if (!isa<PipeType, TensorMapType>(type))
      return std::nullopt;
    return LLVM::LLVMPointerType::get(type.getContext());
  });
  addLowerings<nvvm::Lowering, BufferOp, BufferLoadOp, BufferStoreOp, ZerosOp, GatherLdsOp,
               SharedReadOp, SharedWriteOp, IndexLoadOp, MatrixWriteOp, BoxLoadOp, BoxStoreOp,
               GroupMmaOp, GroupMmaStartOp, GroupMmaWaitOp, PipeOp, AcquireOp, CommitOp, AwaitOp,
               ReleaseOp, WaitFullOp, CurrentSlotOp, NextSlotOp, ReleasePreviousOp, InboxWriteOp,
               InboxWaitOp, WaitCountOp, BarrierOp, FenceOp, AwaitPreviousKernelOp, RegistersOp,
               ArriveOp, LaneIdOp, WaveIdOp, WorkgroupIdOp, ShuffleOp, LaneSwapOp, PrefixSumOp,
               FirstLaneOp, ReadLaneOp, TransposeOp, PinOp, AnchorOp, PackOp, UnpackOp, WidenOp,
               PickBytesOp, RegisterMmaStartOp, ProxyFenceOp, GatherWordOp, BoxPrefetchOp,
               ExpectBytesOp, ExpectGathersOp, StartNextKernelOp, WarpMmaOp>(patterns, target);
}

namespace {

struct ConvertTileToNVVM : impl::ConvertTileToNVVMPassBase<ConvertTileToNVVM> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertCommonDialects(registry);
    registry.insert<NVVM::NVVMDialect>();
  }

  void runOnOperation() override {
    if (failed(nvvm::convert(getOperation(), tileOpsOnly)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
