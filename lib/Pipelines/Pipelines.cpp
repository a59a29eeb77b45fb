#include "tilegemm/Pipelines/Pipelines.h"

#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Dialect/Tile/Transforms/Passes.h"
#include "tilegemm/Pipelines/Passes.h"
#include "tilegemm/Target/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilegemm {

void registerDialects(DialectRegistry &registry) {
  registry.insert<gemm::GemmDialect, tile::TileDialect, arith::ArithDialect, func::FuncDialect,
                  gpu::GPUDialect, LLVM::LLVMDialect, memref::MemRefDialect, scf::SCFDialect,
                  vector::VectorDialect, cf::ControlFlowDialect, ROCDL::ROCDLDialect,
                  linalg::LinalgDialect, math::MathDialect, affine::AffineDialect,
                  index::IndexDialect, ub::UBDialect, tensor::TensorDialect>();
  gemm::registerBufferizableOpInterfaceExternalModels(registry);
}

void buildConfigurePipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(gemm::createExpandMoePass({options.target}));
  passes.addPass(createAvoidSpillsPass(
      {options.target, options.config, options.workSplit, options.expectedM, options.remarks}));
  passes.addPass(gemm::createSelectConfigPass(
      {options.target, options.config, options.workSplit, options.expectedM, options.remarks}));
}

void buildTilePipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(gemm::createOutlineKernelsPass({options.launcherZeroes}));
  passes.addPass(createConvertGemmToTilePass());
  passes.addPass(createConvertQuantizeToTilePass({options.target}));
  passes.addPass(createConvertMoeToTilePass({options.target}));

  OpPassManager &workgroup = passes.nest<gpu::GPUModuleOp>();
  workgroup.addPass(tile::createAttachTargetPass({options.target}));
  workgroup.addPass(tile::createPlaceScalesPass());
  workgroup.addPass(tile::createCutProductsPass());
  workgroup.addPass(tile::createStageOperandsPass());
  // Each back end's passes skip the other's modules.
  workgroup.addPass(tile::createAssignRolesPass());
  workgroup.addPass(tile::createPipelinePass());
  workgroup.addPass(tile::createJoinCopiesPass());
  workgroup.addPass(tile::createInsertWaitsPass());
  workgroup.addPass(tile::createLowerWorkPass());
  workgroup.addPass(tile::createAllocateSharedPass());
  passes.addPass(gemm::createAttachManifestPass());

  OpPassManager &wave = passes.nest<gpu::GPUModuleOp>();
  wave.addPass(tile::createDistributePass());
  wave.addPass(tile::createDistributeGroupsPass());
  wave.addPass(tile::createUnrollStepsPass());
  wave.addPass(tile::createTidyPass());
  wave.addPass(tile::createInterleavePass());
}

void buildLowerPipeline(OpPassManager &passes, const PipelineOptions &) {
  OpPassManager &kernels = passes.nest<gpu::GPUModuleOp>();
  kernels.addPass(tile::createExpandIndexingPass());
  kernels.addPass(tile::createTidyPass());
  kernels.addPass(tile::createOverlapStepsPass());
  kernels.addPass(createConvertTileToNVVMPass());
  kernels.addPass(createConvertTileToROCDLPass());
}

void buildSerializePipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createSerializePass({options.format, options.debugInfo}));
  passes.addPass(createCheckResourcesPass());
}

void buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  buildConfigurePipeline(passes, options);
  buildTilePipeline(passes, options);
  buildLowerPipeline(passes, options);
  buildSerializePipeline(passes, options);
}

} // namespace tilegemm
