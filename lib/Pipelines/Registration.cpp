// The passes and pipelines by name. A program that only builds pipelines need not link them all.
#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Dialect/Tile/Transforms/Passes.h"
#include "tilegemm/Host/Passes.h"
#include "tilegemm/Pipelines/Passes.h"
#include "tilegemm/Pipelines/Pipelines.h"
#include "tilegemm/Target/Passes.h"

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
  Option<int64_t> expectedM{*this, "expected-m", llvm::cl::desc("The likely M, if it is dynamic")};
  Option<bool> remarks{*this, "remarks", llvm::cl::desc("Explain each choice of a config")};
  Option<bool> debugInfo{*this, "debug-info", llvm::cl::desc("Add line tables to the kernels")};
  Option<std::string> memory{*this, "memory",
                             llvm::cl::desc("For gemm-host-pipeline: host or device"),
                             llvm::cl::init("host")};
};

void registerPipeline(StringRef name, StringRef description,
                      void (*build)(OpPassManager &, const PipelineOptions &)) {
  PassPipelineRegistration<CommandLineOptions>(
      name, description, [build](OpPassManager &passes, const CommandLineOptions &options) {
        build(passes, {.target = options.target,
                       .config = options.config,
                       .workSplit = options.workSplit,
                       .format = options.format,
                       .expectedM = options.expectedM,
                       .remarks = options.remarks,
                       .debugInfo = options.debugInfo,
                       .memory = options.memory});
      });
}

} // namespace

void registerPasses() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    gemm::registerGemmPasses();
    tile::registerTilePasses();
    registerConversionPasses();
    registerTargetPasses();
    registerHostPasses();
    registerPipelinesPasses();
    registerPipeline("gemm-configure-pipeline", "Attach configs", buildConfigurePipeline);
    registerPipeline("gemm-tile-pipeline", "Create wave-level kernels", buildTilePipeline);
    registerPipeline("gemm-lower-pipeline", "Lower kernels to the LLVM dialect",
                     buildLowerPipeline);
    registerPipeline("gemm-serialize-pipeline", "Make code objects", buildSerializePipeline);
    registerPipeline("gemm-pipeline", "Compile each kernel to a gpu.binary", buildPipeline);
    registerPipeline("gemm-host-pipeline", "Lower a module to a program in the LLVM dialect",
                     buildHostPipeline);
  });
}

} // namespace tilegemm
