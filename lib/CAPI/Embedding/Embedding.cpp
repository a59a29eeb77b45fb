#include "tilegemm-c/Embedding.h"

#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"
#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"

using namespace tilegemm;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Gemm, gemm, gemm::GemmDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Tile, tile, tile::TileDialect)

namespace {

constexpr size_t kMaxOptionsSize = 4096;

void buildFromLinalg(mlir::OpPassManager &passes, const PipelineOptions &) {
  passes.addPass(createConvertLinalgToGemmPass());
}

// Indexed by TileGemmStage.
constexpr std::array kStages{buildPipeline,      buildConfigurePipeline, buildTilePipeline,
                             buildLowerPipeline, buildSerializePipeline, buildFromLinalg};

std::optional<PipelineOptions> readOptions(const TileGemmPipelineOptions *given) {
  PipelineOptions options;
  if (!given)
    return options;
  const auto *bytes = reinterpret_cast<const char *>(given);
  if (given->structSize < sizeof *given || given->structSize > kMaxOptionsSize ||
      std::any_of(bytes + sizeof *given, bytes + given->structSize, std::identity()))
    return std::nullopt;
  auto take = [](std::string &option, const char *text) { option = text ? text : option; };
  take(options.target, given->target);
  take(options.config, given->config);
  take(options.workSplit, given->workSplit);
  take(options.format, given->format);
  return options;
}

} // namespace

void tilegemmRegisterDialects(MlirDialectRegistry registry) { registerDialects(*unwrap(registry)); }

void tilegemmRegisterPasses(void) { registerPasses(); }

MlirLogicalResult tilegemmBuildPipeline(MlirOpPassManager passes, TileGemmStage stage,
                                        const TileGemmPipelineOptions *given) {
  const std::optional<PipelineOptions> options = readOptions(given);
  if (!passes.ptr || !options || static_cast<size_t>(stage) >= kStages.size())
    return mlirLogicalResultFailure();
  // MLIR aborts when a pass is added to a manager for another op.
  const llvm::StringRef module = mlir::ModuleOp::getOperationName();
  if (unwrap(passes)->getOpName().value_or(module) != module)
    return mlirLogicalResultFailure();
  kStages[stage](*unwrap(passes), *options);
  return mlirLogicalResultSuccess();
}
