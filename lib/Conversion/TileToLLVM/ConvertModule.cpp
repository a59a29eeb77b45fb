#include "ConvertModule.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

bool isTileOp(Operation *op) { return isa_and_nonnull<TileDialect>(op->getDialect()); }

/// A kernel with a config is scheduled instruction by instruction, and an intrinsic that the chip
/// lacks would end the process. Any other function may hold whatever has a pattern.
bool isForeignToGemm(Operation *op) {
  auto function = op->getParentOfType<gpu::GPUFuncOp>();
  return function && function->hasAttr(kConfigAttr) &&
         !llvm::is_contained({"tile", "arith", "math", "scf", "vector", "cf", "ub"},
                             op->getName().getDialectNamespace()) &&
         !isa<gpu::ReturnOp, LLVM::BitcastOp, LLVM::PtrToIntOp, LLVM::IntToPtrOp>(op);
}

/// Integer arithmetic goes straight to LLVM, which takes any width.
bool needsChecking(Operation *op) {
  auto isFloat = [](Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); };
  return computesOnValues(op->getName()) && (isa<math::MathDialect>(op->getDialect()) ||
                                             llvm::any_of(op->getOperandTypes(), isFloat) ||
                                             llvm::any_of(op->getResultTypes(), isFloat));
}

LogicalResult verifyOp(Operation *op, const LoweringBackend &backend, const Target &target,
                       bool tileOpsOnly) {
  if (tileOpsOnly && !isTileOp(op))
    return success();
  if (const std::string refusal = backend.refusalOf(op, target); !refusal.empty())
    return op->emitOpError(refusal);
  if (isa<memref::AllocOp, memref::DeallocOp, memref::CopyOp>(op))
    return op->emitOpError("would call the host's library; allowed: workgroup and private memory, "
                           "and loads and stores");
  if (isForeignToGemm(op))
    return op->emitOpError("cannot be in a kernel that has a config; allowed: tile, arith, math, "
                           "scf, cf, vector and LLVM's casts");
  return needsChecking(op) ? verifyElementwiseOp(op) : success();
}

LogicalResult verifySharedBytes(const Kernel &kernel) {
  if (declaredSharedBytes(kernel) <= kernel.target.shared.bytes)
    return success();
  return kernel.function.emitError()
         << "the kernel needs " << declaredSharedBytes(kernel) << " bytes of LDS; "
         << kernel.target.name << " allows " << kernel.target.shared.bytes;
}

/// The first tile op that no pattern takes.
Operation *firstUnknownOp(gpu::GPUModuleOp module, const FrozenRewritePatternSet &patterns) {
  Operation *unknown = nullptr;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!unknown && isTileOp(op) && !patterns.getOpSpecificNativePatterns().contains(op->getName()))
      unknown = op;
  });
  return unknown;
}

void reconcileCasts(gpu::GPUModuleOp module) {
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
}

/// These go before everything else, since some look at the `scf` loop around them.
LogicalResult convertTileOps(gpu::GPUModuleOp module, const LoweringBackend &backend,
                             const Target &chip) {
  LLVMTypeConverter converter(module.getContext());
  RewritePatternSet patterns(module.getContext());
  backend.populateTilePatterns(converter, patterns, chip);
  const FrozenRewritePatternSet frozen(std::move(patterns));
  if (Operation *unknown = firstUnknownOp(module, frozen))
    return unknown->emitOpError("is not at the wave level; run the tile passes first");
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *op) { return !isTileOp(op); });
  return applyFullConversion(module, target, frozen);
}

void populateUpstreamPatterns(LLVMTypeConverter &converter, RewritePatternSet &patterns) {
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  populateGpuRewritePatterns(patterns);
  memref::populateExpandStridedMetadataPatterns(patterns);
  vector::populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  vector::populateVectorBroadcastLoweringPatterns(patterns, /*benefit=*/0);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
}

LogicalResult convertOtherOps(gpu::GPUModuleOp module, const LoweringBackend &backend,
                              const Target &chip) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateScalarPatterns(converter, patterns, backend.estimates);
  populateUpstreamPatterns(converter, patterns);
  // A cast to or from FP8 becomes a tile.pack or a tile.unpack.
  backend.populateTilePatterns(converter, patterns, chip);
  backend.populateGpuPatterns(converter, patterns, chip);
  LLVMConversionTarget target(*context);
  target.addLegalDialect(backend.dialect);
  target.addLegalOp<gpu::GPUModuleOp>();
  return applyFullConversion(module, target, std::move(patterns));
}

} // namespace

bool isOwnKernel(Operation *function) {
  return function->hasAttr(kConfigAttr) || function->hasAttr(kWavesAttr) ||
         function->hasAttr(kManifestAttr);
}

void insertCommonDialects(DialectRegistry &registry) {
  registry.insert<TileDialect, affine::AffineDialect, arith::ArithDialect, cf::ControlFlowDialect,
                  index::IndexDialect, LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
                  scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
}

LogicalResult convertModule(gpu::GPUModuleOp module, const LoweringBackend &backend,
                            bool tileOpsOnly) {
  const Target *target = targetOf(module, backend.vendor);
  if (!target)
    return success();
  auto verify = [&](Operation *op) -> WalkResult {
    return verifyOp(op, backend, *target, tileOpsOnly);
  };
  if (failed(forEachWaveKernel(module, verifySharedBytes)) ||
      module.walk<WalkOrder::PreOrder>(verify).wasInterrupted() ||
      failed(forEachWaveKernel(module, backend.prepare)) ||
      failed(convertTileOps(module, backend, *target)))
    return failure();
  for (auto function : module.getOps<gpu::GPUFuncOp>())
    for (const StringRef name : {kConfigAttr, kWavesAttr, kSharedBytesAttr, kManifestAttr})
      function->removeAttr(name);
  if (!tileOpsOnly && failed(convertOtherOps(module, backend, *target)))
    return failure();
  reconcileCasts(module);
  return success();
}

} // namespace tilegemm::tile
