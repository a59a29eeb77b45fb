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

constexpr size_t kFirstOptionsSize = offsetof(TileGemmPipelineOptions, expectedM);
constexpr size_t kMaxOptionsSize = 4096;

void buildFromLinalg(mlir::OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createConvertLinalgToGemmPass({options.target}));
}

// Indexed by TileGemmStage.
constexpr std::array kStages{buildPipeline,      buildConfigurePipeline, buildTilePipeline,
                             buildLowerPipeline, buildSerializePipeline, buildFromLinalg,
                             buildHostPipeline};

std::optional<PipelineOptions> readOptions(const TileGemmPipelineOptions *given) {
  PipelineOptions options;
  if (!given)
    return options;
  if (given->structSize < kFirstOptionsSize || given->structSize > kMaxOptionsSize)
    return std::nullopt;
  // The caller's header may be older or newer than ours.
  TileGemmPipelineOptions known{};
  const size_t shared = std::min(given->structSize, sizeof known);
  const auto *bytes = reinterpret_cast<const char *>(given);
  if (std::any_of(bytes + shared, bytes + given->structSize, std::identity()))
    return std::nullopt;
  std::memcpy(&known, given, shared);
  auto take = [](std::string &option, const char *text) { option = text ? text : option; };
  take(options.target, known.target);
  take(options.config, known.config);
  take(options.workSplit, known.workSplit);
  take(options.format, known.format);
  take(options.memory, known.memory);
  options.expectedM = known.expectedM;
  options.remarks = known.remarks != 0;
  options.debugInfo = known.debugInfo != 0;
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
