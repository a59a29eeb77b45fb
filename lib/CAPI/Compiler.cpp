#include "tilegemm-c/Compiler.h"

#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Ops/Matmul/Tuning/Spills.h"
#include "tilegemm/Pipelines/Nesting.h"
#include "tilegemm/Pipelines/Pipelines.h"
#include "tilegemm/Target/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace tilegemm;

struct TileGemmCompilation {
  Compiled<std::string> output;
};

namespace {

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
    if (const Result<> verdict = verifyNesting(*sources.getMemoryBuffer(sources.getMainFileID()),
                                               context.getDialectRegistry());
        !verdict) {
      diagnostics = verdict.error().message;
      return nullptr;
    }
    return parseSourceFile<ModuleOp>(sources, &context);
  }

  OwningOpRef<ModuleOp> build(const auto &problem) { return gemm::buildModule(&context, problem); }

  Compiled<std::string> compile(OwningOpRef<ModuleOp> module, PipelineOptions options,
                                TileGemmEmit emit) {
    if (!module)
      return reported();
    if (emit < TileGemmEmitObject || emit > TileGemmEmitTile)
      return fail("emit is ", static_cast<int>(emit), "; allowed: a TileGemmEmit");
    if (!holdsMatmul(*module) && (!options.config.empty() || !isOpen(options.workSplit)))
      return fail("a config or a work split is asked for, but the input holds no gemm.matmul");
    options.format = emit == TileGemmEmitObject ? "object"
                     : emit == TileGemmEmitLlvm ? "llvm"
                                                : "asm";
    options.launcherZeroes = true;
    // Machine code shows a spill by itself, and spills are rare, so it first does without trials.
    const bool showsSpills = emit == TileGemmEmitObject || emit == TileGemmEmitAssembly;
    const Compiled<std::string> output = compileCopy(*module, options, emit, !showsSpills);
    return spills(output) && leavesConfigOpen(options) ? compileCopy(*module, options, emit, true)
                                                       : output;
  }

private:
  static bool holdsMatmul(ModuleOp module) {
    return module.walk([](gemm::MatmulOp) { return WalkResult::interrupt(); }).wasInterrupted();
  }

  static bool isOpen(std::string_view workSplit) {
    return workSplit.empty() || workSplit == "auto";
  }

  static bool leavesConfigOpen(const PipelineOptions &options) {
    const Result<ConfigRequest> request = parseConfigRequest(options.config, options.workSplit);
    return request && !request->complete();
  }

  Compiled<std::string> compileCopy(ModuleOp source, const PipelineOptions &options,
                                    TileGemmEmit emit, bool avoidsSpills) {
    diagnostics.clear();
    const OwningOpRef<ModuleOp> module = source.clone();
    const bool serialized =
        emit == TileGemmEmitObject || emit == TileGemmEmitAssembly || emit == TileGemmEmitLlvm;
    PassManager passes(&context);
    passes.addPass(gemm::createExpandMoePass({options.target}));
    if (avoidsSpills)
      buildConfigurePipeline(passes, options);
    else
      passes.addPass(
          gemm::createSelectConfigPass({options.target, options.config, options.workSplit}));
    if (emit != TileGemmEmitGemm)
      buildTilePipeline(passes, options);
    if (serialized || emit == TileGemmEmitMlir)
      buildLowerPipeline(passes, options);
    if (serialized)
      buildSerializePipeline(passes, options);
    bool isSpill = false;
    const ScopedDiagnosticHandler watcher(&context, [&](Diagnostic &diagnostic) {
      isSpill |= reportsSpill(diagnostic);
      return failure(); // It goes on to `handler`.
    });
    if (failed(passes.run(*module)))
      return tl::unexpected(CompileError(reported().value(), isSpill));
    if (serialized)
      return onlyObject(*module);
    std::string text;
    llvm::raw_string_ostream(text) << module.get() << '\n';
    return text;
  }

  static Compiled<std::string> onlyObject(ModuleOp module) {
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

Compiled<std::string> compileProblem(std::string_view json, const PipelineOptions &options,
                                     TileGemmEmit emit) {
  const Result<Problem> problem = parseProblem(json);
  TILEGEMM_TRY(problem);
  TILEGEMM_TRY(verifyProblem(*problem));
  TILEGEMM_TRY(verifyTextNesting({problem->epilogue.region, "the epilogue"}));
  Session session;
  return session.compile(session.build(*problem), options, emit);
}

Compiled<std::string> compileOp(std::string_view op, std::string_view json,
                                const PipelineOptions &options, TileGemmEmit emit) {
  auto compile = [&](const auto &kernel) -> Compiled<std::string> {
    TILEGEMM_TRY(kernel);
    Session session;
    return session.compile(session.build(*kernel), options, emit);
  };
  if (op == kQuantizeOp)
    return compile(parseQuantizeKernel(json));
  if (op == kMoeStageOp)
    return compile(parseStageKernel(json));
  return fail("op is '", op, "'; allowed: ", kQuantizeOp, ", ", kMoeStageOp);
}

} // namespace

TileGemmCompilation *tilegemmCompileOp(const char *op, const char *json, const char *target,
                                       TileGemmEmit emit) {
  return new TileGemmCompilation{
      compileOp(textOr(op, ""), textOr(json, ""), {.target = textOr(target, "")}, emit)};
}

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

int tilegemmCompilationSpills(const TileGemmCompilation *compilation) {
  return spills(compilation->output);
}

const char *tilegemmCompilationData(const TileGemmCompilation *compilation) {
  return compilation->output ? compilation->output->data() : nullptr;
}

size_t tilegemmCompilationSize(const TileGemmCompilation *compilation) {
  return compilation->output ? compilation->output->size() : 0;
}

void tilegemmCompilationDestroy(TileGemmCompilation *compilation) { delete compilation; }
