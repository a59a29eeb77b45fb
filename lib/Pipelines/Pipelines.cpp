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
#include "mlir/Dialect/UB/IR/UBOps.h"

#include <mutex>

using namespace mlir;

namespace tilegemm {
namespace {

struct CommandLineOptions : PassPipelineOptions<CommandLineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("The chip"), llvm::cl::init("gfx950")};
  Option<std::string> config{*this, "config", llvm::cl::desc("A config's name, whole or in part")};
  Option<std::string> workSplit{
      *this, "work-split",
      llvm::cl::desc("auto, tiles, walk, split-k, stream-k or stream-k-atomic"),
      llvm::cl::init("auto")};
  Option<std::string> format{*this, "format", llvm::cl::desc("object, asm or llvm"),
                             llvm::cl::init("object")};
};

void registerPipeline(StringRef name, StringRef description,
                      void (*build)(OpPassManager &, const PipelineOptions &)) {
  PassPipelineRegistration<CommandLineOptions>(
      name, description, [build](OpPassManager &passes, const CommandLineOptions &options) {
        build(passes, {options.target, options.config, options.workSplit, options.format});
      });
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<gemm::GemmDialect, tile::TileDialect, arith::ArithDialect, func::FuncDialect,
                  gpu::GPUDialect, LLVM::LLVMDialect, memref::MemRefDialect, scf::SCFDialect,
                  vector::VectorDialect, cf::ControlFlowDialect, ROCDL::ROCDLDialect,
                  linalg::LinalgDialect, math::MathDialect, affine::AffineDialect,
                  index::IndexDialect, ub::UBDialect>();
}

void registerPasses() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    gemm::registerGemmPasses();
    tile::registerTilePasses();
    registerConversionPasses();
    registerTargetPasses();
    registerPipelinesPasses();
    registerPipeline("gemm-configure-pipeline", "Attach configs", buildConfigurePipeline);
    registerPipeline("gemm-tile-pipeline", "Create wave-level kernels", buildTilePipeline);
    registerPipeline("gemm-lower-pipeline", "Lower kernels to the LLVM dialect",
                     buildLowerPipeline);
    registerPipeline("gemm-serialize-pipeline", "Make code objects", buildSerializePipeline);
    registerPipeline("gemm-pipeline", "Compile each kernel to a gpu.binary", buildPipeline);
  });
}

void buildConfigurePipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(gemm::createExpandMoePass({options.target}));
  passes.addPass(createAvoidSpillsPass({options.target, options.config, options.workSplit}));
  passes.addPass(gemm::createSelectConfigPass({options.target, options.config, options.workSplit}));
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
  passes.addPass(createSerializePass({options.format}));
  passes.addPass(createCheckResourcesPass());
}

void buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  buildConfigurePipeline(passes, options);
  buildTilePipeline(passes, options);
  buildLowerPipeline(passes, options);
  buildSerializePipeline(passes, options);
}

} // namespace tilegemm
