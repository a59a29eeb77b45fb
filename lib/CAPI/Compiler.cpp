#include "tilegemm-c/Compiler.h"

#include "tilegemm/Config/Selection.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"
#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace tilegemm;

struct TileGemmCompilation {
  Result<std::string> output;
};

namespace {

constexpr size_t kMaxAttempts = 8;

/// One context for each compilation, so that threads share nothing.
class Session {
public:
  Session() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
  }

  OwningOpRef<ModuleOp> parse(StringRef source, StringRef name) {
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(source, name), SMLoc());
    return parseSourceFile<ModuleOp>(sources, &context);
  }

  OwningOpRef<ModuleOp> build(const Problem &problem) {
    return gemm::buildModule(&context, problem);
  }

  /// Where the config was left to the cost model and its choice spills, the next best are tried.
  Result<std::string> compile(OwningOpRef<ModuleOp> module, PipelineOptions options,
                              TileGemmEmit emit) {
    if (!module)
      return reported();
    Result<std::string> output = compileCopy(*module, options, emit);
    auto spills = [&] { return !output && StringRef(output.error().message).contains(" spills "); };
    if (!spills())
      return output;
    for (const KernelConfig &config : runnersUp(*module, options)) {
      diagnostics.clear();
      options.config = configName(config);
      options.workSplit = "auto";
      output = compileCopy(*module, options, emit);
      if (!spills())
        break;
    }
    return output;
  }

private:
  /// The best config of each further tile shape and schedule.
  static std::vector<KernelConfig> runnersUp(ModuleOp module, const PipelineOptions &options) {
    gemm::MatmulOp matmul;
    module.walk([&](gemm::MatmulOp op) { matmul = op; });
    const Result<const Target *> target = findTarget(options.target);
    const Result<ConfigRequest> request = parseConfigRequest(options.config, options.workSplit);
    if (!matmul || matmul.getConfig() || matmul.getKernel() || !target || !request)
      return {};
    const Result<std::vector<KernelConfig>> ranked =
        rankConfigs(matmul.getProblem(), **target, matmul.getTypicalSizes(), *request);
    std::vector<KernelConfig> configs;
    for (const KernelConfig &config : ranked.value_or(std::vector<KernelConfig>())) {
      auto isAlike = [&](const KernelConfig &other) {
        return other.tileM == config.tileM && other.tileN == config.tileN &&
               other.tileK == config.tileK && other.schedule == config.schedule;
      };
      if (configs.size() < kMaxAttempts && llvm::none_of(configs, isAlike))
        configs.push_back(config);
    }
    if (!configs.empty())
      configs.erase(configs.begin());
    return configs;
  }

  Result<std::string> compileCopy(ModuleOp source, PipelineOptions options, TileGemmEmit emit) {
    const OwningOpRef<ModuleOp> module = source.clone();
    if (emit < TileGemmEmitObject || emit > TileGemmEmitTile)
      return fail("emit is ", static_cast<int>(emit), "; allowed: a TileGemmEmit");
    const bool serialized =
        emit == TileGemmEmitObject || emit == TileGemmEmitAssembly || emit == TileGemmEmitLlvm;
    options.format = emit == TileGemmEmitObject ? "object"
                     : emit == TileGemmEmitLlvm ? "llvm"
                                                : "asm";
    PassManager passes(&context);
    buildConfigurePipeline(passes, options);
    if (emit != TileGemmEmitGemm)
      buildTilePipeline(passes, options);
    if (serialized || emit == TileGemmEmitMlir)
      buildLowerPipeline(passes, options);
    if (serialized)
      buildSerializePipeline(passes, options);
    if (failed(passes.run(*module)))
      return reported();
    if (serialized)
      return onlyObject(*module);
    std::string text;
    llvm::raw_string_ostream(text) << module.get() << '\n';
    return text;
  }

  static Result<std::string> onlyObject(ModuleOp module) {
    SmallVector<gpu::ObjectAttr> objects;
    module.walk([&](gpu::BinaryOp binary) {
      llvm::append_range(objects, binary.getObjects().getAsRange<gpu::ObjectAttr>());
    });
    if (objects.size() != 1)
      return fail("the input holds ", objects.size(), " kernels; allowed: 1");
    return objects.front().getObject().str();
  }

  /// The caller says that it is an error, and a problem has no place in a file to point at.
  tl::unexpected<Error> reported() const {
    StringRef text = StringRef(diagnostics).rtrim();
    if (sources.getNumBuffers() == 0 && text.contains("error: "))
      text = text.split("error: ").second;
    return fail(text.str());
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  std::string diagnostics;
  llvm::raw_string_ostream stream{diagnostics};
  SourceMgrDiagnosticHandler handler{sources, &context, stream};
};

std::string textOr(const char *text, const char *otherwise) { return text ? text : otherwise; }

Result<std::string> compileProblem(std::string_view json, const PipelineOptions &options,
                                   TileGemmEmit emit) {
  const Result<Problem> problem = parseProblem(json);
  TILEGEMM_TRY(problem);
  TILEGEMM_TRY(verifyProblem(*problem));
  Session session;
  return session.compile(session.build(*problem), options, emit);
}

} // namespace

TileGemmCompilation *tilegemmCompileProblem(const char *problemJson, const char *target,
                                            const char *config, TileGemmEmit emit) {
  return new TileGemmCompilation{compileProblem(
      textOr(problemJson, ""), {.target = textOr(target, ""), .config = textOr(config, "")}, emit)};
}

TileGemmCompilation *tilegemmCompileSource(const char *source, size_t size, const char *name,
                                           const char *target, const char *config,
                                           const char *workSplit, TileGemmEmit emit) {
  Session session;
  return new TileGemmCompilation{
      session.compile(session.parse(StringRef(source, source ? size : 0), textOr(name, "input")),
                      {textOr(target, ""), textOr(config, ""), textOr(workSplit, "auto")}, emit)};
}

const char *tilegemmCompilationError(const TileGemmCompilation *compilation) {
  return compilation->output ? nullptr : compilation->output.error().message.c_str();
}

const char *tilegemmCompilationData(const TileGemmCompilation *compilation) {
  return compilation->output ? compilation->output->data() : nullptr;
}

size_t tilegemmCompilationSize(const TileGemmCompilation *compilation) {
  return compilation->output ? compilation->output->size() : 0;
}

void tilegemmCompilationDestroy(TileGemmCompilation *compilation) { delete compilation; }
