#include "tilegemm/Pipelines/Passes.h"

#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Ops/Matmul/Tuning/Spills.h"
#include "tilegemm/Pipelines/Pipelines.h"
#include "tilegemm/Target/Passes.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_AVOIDSPILLSPASS
#include "tilegemm/Pipelines/Passes.h.inc"

namespace {

/// Fails only on a spill: the real compilation reports any other error. The trial has a context of
/// its own, so that the caller's handlers and threads see nothing of it.
Compiled<> compileOnTrial(const Problem &problem, const KernelConfig &config,
                          const Target &target) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Compiled<> outcome;
  const ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (reportsSpill(diagnostic))
      outcome = tl::unexpected(CompileError({diagnostic.str()}, /*isSpill=*/true));
  });
  const OwningOpRef<ModuleOp> module = gemm::buildModule(&context, problem);
  if (!module)
    return outcome;
  PassManager passes(&context);
  buildPipeline(
      passes,
      {.target = std::string(target.name), .config = configName(config), .launcherZeroes = true});
  (void)passes.run(*module);
  return outcome;
}

class Trials {
public:
  Trials(const Target &target, const ConfigRequest &request, bool explains)
      : target(target), request(request), explains(explains) {}

  void configure(gemm::MatmulOp op) {
    const auto [entry, isNew] = rankings.try_emplace(gemm::choiceKey(op));
    std::vector<KernelConfig> &ranked = entry->second;
    if (isNew)
      ranked = gemm::rankConfigsFor(op, target, request).value_or(ranked);
    if (ranked.size() <= 1)
      return;
    const Problem problem = op.getProblem();
    auto attempt = [&](const KernelConfig &config) { return compileOnce(problem, config); };
    KernelConfig config = ranked.front();
    if (const Compiled<> first = attempt(config); !first)
      config = retryAfterSpill(first.error(), ranked, attempt).value_or(config);
    op.setConfigAttr(tile::ConfigAttr::get(op.getContext(), config));
    if (explains)
      gemm::explainConfig(op, target, request, ranked);
  }

private:
  Compiled<> compileOnce(const Problem &problem, const KernelConfig &config) {
    const auto [entry, isNew] = outcomes.try_emplace(configName(config) + toJson(problem));
    if (isNew)
      entry->second = compileOnTrial(problem, config, target);
    return entry->second;
  }

  const Target &target;
  const ConfigRequest &request;
  bool explains;
  llvm::StringMap<std::vector<KernelConfig>> rankings;
  llvm::StringMap<Compiled<>> outcomes;
};

struct AvoidSpills : impl::AvoidSpillsPassBase<AvoidSpills> {
  using Base::Base;

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target.getValue());
    const Result<ConfigRequest> request =
        parseConfigRequest(config.getValue(), workSplit.getValue());
    // gemm-select-config reports bad options, and PTX gets its registers only in the driver.
    if (!chip || !request || request->complete() || (*chip)->hasVirtualIsa)
      return;
    Trials trials(**chip, *request, remarks);
    getOperation().walk([&](gemm::MatmulOp op) {
      gemm::assumeRows(op, expectedM);
      if (!op.getConfig() && !op.getKernel())
        trials.configure(op);
    });
  }
};

} // namespace
} // namespace tilegemm
