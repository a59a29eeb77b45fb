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
  if (module)
    (void)passes.run(*module);
  return outcome;
}

void avoidSpills(gemm::MatmulOp op, const Target &target, const ConfigRequest &request) {
  const Result<std::vector<KernelConfig>> ranked = gemm::rankConfigsFor(op, target, request);
  if (!ranked || ranked->size() == 1)
    return;
  auto attempt = [&](const KernelConfig &config) {
    return compileOnTrial(op.getProblem(), config, target);
  };
  KernelConfig config = ranked->front();
  if (const Compiled<> first = attempt(config); !first)
    config = retryAfterSpill(first.error(), *ranked, attempt).value_or(config);
  op.setConfigAttr(tile::ConfigAttr::get(op.getContext(), config));
}

struct AvoidSpills : impl::AvoidSpillsPassBase<AvoidSpills> {
  using Base::Base;

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target.getValue());
    const Result<ConfigRequest> request =
        parseConfigRequest(config.getValue(), workSplit.getValue());
    // gemm-select-config reports bad options, and PTX gets its registers only in the driver.
    if (!chip || !request || request->complete() || (*chip)->hasVirtualIsa)
      return;
    getOperation().walk([&](gemm::MatmulOp op) {
      if (!op.getConfig() && !op.getKernel())
        avoidSpills(op, **chip, *request);
    });
  }
};

} // namespace
} // namespace tilegemm
