#include "Lowering.h"

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Conversion/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTTILETOROCDLPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

using namespace tile;

/// Why the chip cannot run `op`, if it cannot. LLVM would end the process instead.
std::string refusalOf(Operation *op, const Kernel &kernel) {
  const Target &target = kernel.target;
  const bool hasMover = target.copyEngine == CopyEngine::TensorMover;
  auto wait = dyn_cast<WaitCountOp>(op);
  auto barrier = dyn_cast<BarrierOp>(op);
  if ((hasMover ? isa<BufferLoadLdsOp>(op)
                : isa<TensorCopyOp, GatherLdsOp>(op) || (wait && wait.getTensors())) ||
      (barrier && barrier.getScope() >= BarrierScope::Cluster &&
       target.instructions != InstructionSet::Wmma))
    return concat("has no instruction on ", target.name);
  if (auto mma = dyn_cast<ScaledMmaOp>(op)) {
    const bool paired = target.atom.pairs4Bit && mma.getType().getNumElements() == 16;
    if (!paired && mma.getType().getNumElements() != kernel.atomRegisters())
      return concat("has ", mma.getType().getNumElements(), " accumulators a lane; allowed on ",
                    target.name, ": ", kernel.atomRegisters());
    if (target.atom.scalesShareRegister &&
        (mma.getAByte() > 1 || mma.getBByte() > (paired ? 0 : 1)))
      return concat("takes scales from lane groups ", mma.getAByte(), " and ", mma.getBByte(),
                    "; allowed on ", target.name, ": 0 or 1, and 0 for two atoms of b");
  }
  if (isa<SharedReadOp, SharedWriteOp, BufferLoadLdsOp, GatherLdsOp, TensorCopyOp>(op) &&
      declaredSharedBytes(kernel) == 0)
    return "uses shared memory, but the kernel's tile.shared_bytes is 0";
  for (const Type type : op->getResultTypes())
    if (auto vector = dyn_cast<VectorType>(type); vector && vector.isScalable())
      return "makes a scalable vector; allowed: fixed sizes";
  const StringRef dialect = op->getName().getDialectNamespace();
  if (!llvm::is_contained({"tile", "arith", "scf", "vector", "cf", "ub"}, dialect) &&
      !isa<gpu::GPUFuncOp, gpu::ReturnOp, LLVM::BitcastOp>(op))
    return "cannot be in a kernel; allowed: tile, arith, scf, cf, vector and llvm.bitcast";
  return "";
}

KernelSymbols declareSymbols(const Kernel &kernel) {
  tile::Builder builder(kernel.function);
  const std::string name = kernel.function.getName().str();
  KernelSymbols symbols;
  if (const int bytes = declaredSharedBytes(kernel); bytes > 0)
    symbols.sharedMemory = LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes), /*isConstant=*/false,
        LLVM::Linkage::Internal, name + ".shared", Attribute(), kChunkBytes, /*addrSpace=*/3);
  if (auto manifest = kernel.function->getAttrOfType<StringAttr>(kManifestAttr)) {
    const std::string text = manifest.str() + '\0';
    auto global =
        LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()),
                               /*isConstant=*/true, LLVM::Linkage::External, name + ".manifest",
                               builder.getStringAttr(text), 1, /*addrSpace=*/4);
    global.setSection(kManifestSection);
    global.setVisibility_(LLVM::Visibility::Hidden);
  }
  const auto domain = LLVM::AliasScopeDomainAttr::get(builder.getContext());
  symbols.copyScope =
      builder.getArrayAttr(LLVM::AliasScopeAttr::get(domain, builder.getStringAttr("copies")));
  return symbols;
}

void setLaunchAttributes(const Kernel &kernel) {
  tile::Builder builder(kernel.function);
  gpu::GPUFuncOp function = kernel.function;
  function.setKnownBlockSize(ArrayRef{kernel.threads(), 1, 1});
  // The size sets the register budget: MLIR's default of 1 to 256 would halve it on gfx1250.
  function->setAttr("rocdl.flat_work_group_size",
                    builder.getStringAttr(concat(kernel.threads(), ",", kernel.threads())));
  if (kernel.target.maxClusterSize > 1) {
    const int size = kernel.config.clusterSize();
    const std::string shape = size > 1 ? concat(size, ",1,1") : "0,0,0";
    function->setAttr("passthrough", builder.getArrayAttr(
                                         builder.getStrArrayAttr({"amdgpu-cluster-dims", shape})));
  }
  uint64_t bytes = 0;
  SmallVector<Value> loaded;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    const uint64_t size = type.isIntOrFloat() ? std::max(byteSize(type), 4) : 8;
    bytes = llvm::alignTo(bytes, size) + size;
    function.setArgAttrs(index, DictionaryAttr());
    if (std::cmp_less_equal(bytes, kernel.target.preloadedArgumentBytes))
      function.setArgAttr(index, LLVM::LLVMDialect::getInRegAttrName(), builder.getUnitAttr());
    else if (!function.getArgument(index).use_empty() && LLVM::isCompatibleType(type))
      loaded.push_back(function.getArgument(index));
  }
  // LLVM would load each of the others just before its first use, one trip after another.
  builder.setInsertionPointToStart(&function.front());
  if (kernel.isSmall() && !kernel.config.loopsOverWork())
    for (const Value argument : loaded)
      LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr("llvm.fake.use"), argument);
  for (const StringRef name : {kConfigAttr, kSharedBytesAttr, kManifestAttr})
    function->removeAttr(name);
}

LogicalResult lowerKernel(const Kernel &kernel) {
  for (Operation *op : kernel.all<Operation *>())
    if (const std::string refusal = refusalOf(op, kernel); !refusal.empty())
      return op->emitOpError(refusal);
  if (declaredSharedBytes(kernel) > kernel.target.shared.bytes)
    return kernel.function.emitError()
           << "the kernel needs " << declaredSharedBytes(kernel) << " bytes of LDS; "
           << kernel.target.name << " allows " << kernel.target.shared.bytes;

  const KernelSymbols symbols = declareSymbols(kernel);
  if (kernel.target.instructions == InstructionSet::Wmma)
    applyWmmaWorkarounds(kernel);
  for (Operation *op : kernel.all<Operation *>()) {
    if (!isa<TileDialect>(op->getDialect()))
      continue;
    const auto results =
        TypeSwitch<Operation *, std::optional<Lowering::Values>>(op)
            .Case<BufferOp, BufferLoadOp, BufferStoreOp, BufferLoadLdsOp, GatherLdsOp, TensorCopyOp,
                  SharedReadOp, SharedWriteOp, IndexLoadOp, WaitCountOp, BarrierOp, FenceOp,
                  PriorityOp, ArriveOp, LaneIdOp, WaveIdOp, WorkgroupIdOp, LaneSwapOp, PrefixSumOp,
                  FirstLaneOp, ReadLaneOp, PinOp, AnchorOp, ScaledMmaOp>(
                [&](auto waveOp) { return Lowering(op, kernel, symbols).lower(waveOp); })
            .Default(std::nullopt);
    if (!results)
      return op->emitOpError("is not at the wave level; run the tile passes first");
    op->replaceAllUsesWith(*results);
    op->erase();
  }
  setLaunchAttributes(kernel);
  return success();
}

LogicalResult lowerUpstreamOps(gpu::GPUModuleOp module, const Target &chip) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  converter.addConversion([&](BufferType) { return LLVM::LLVMPointerType::get(context, 8); });
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  populateGpuToROCDLConversionPatterns(
      converter, patterns, gpu::amd::Runtime::Unknown,
      amdgpu::Chipset::parse(chip.name).value_or(amdgpu::Chipset()));
  LLVMConversionTarget target(*context);
  target.addLegalDialect<ROCDL::ROCDLDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

struct ConvertTileToROCDL : impl::ConvertTileToROCDLPassBase<ConvertTileToROCDL> {
  void runOnOperation() override {
    const Target *target = targetOf(getOperation());
    if (target && (failed(forEachKernel(getOperation(), lowerKernel)) ||
                   failed(lowerUpstreamOps(getOperation(), *target))))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
