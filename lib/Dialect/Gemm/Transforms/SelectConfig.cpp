#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_SELECTCONFIGPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

Result<> verifyMeets(const KernelConfig &config, const ConfigRequest &request) {
  if (isBatchInvariantByDefault())
    TILEGEMM_TRY(verifyKeepsOrderOfK("the work split in the IR", config.split));
  if (request.appliedTo(config) == config)
    return {};
  return fail("the config in the IR is ", configName(config),
              "; allowed: one that agrees with the config and work split asked for");
}

LogicalResult configure(MatmulOp op, const Target &target, const ConfigRequest &request) {
  Result<> verdict;
  if (op.getKernel()) {
    // A hand-written kernel answers for its own use of registers and shared memory.
    const FailureOr<gpu::GPUFuncOp> kernel = findKernel(op);
    if (failed(kernel))
      return failure();
    auto config = (*kernel)->getAttrOfType<tile::ConfigAttr>(tile::kConfigAttr);
    verdict = verifyMeets(config.getValue(), request);
  } else if (op.getConfig()) {
    const KernelConfig config = op.getConfigAttr().getValue();
    verdict = verifyMeets(config, request).and_then([&] {
      return verifyConfig(op.getProblem(), config, target);
    });
  } else {
    verdict = rankConfigsFor(op, target, request).map([&](const std::vector<KernelConfig> &ranked) {
      op.setConfigAttr(tile::ConfigAttr::get(op.getContext(), ranked.front()));
    });
  }
  if (!verdict)
    return op.emitError(verdict.error().message);
  return success();
}

struct SelectConfig : impl::SelectConfigPassBase<SelectConfig> {
  using Base::Base;

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target.getValue());
    const Result<ConfigRequest> request =
        parseConfigRequest(config.getValue(), workSplit.getValue());
    if (!chip || !request) {
      emitError(getOperation().getLoc(), (chip ? request.error() : chip.error()).message);
      return signalPassFailure();
    }
    const WalkResult result = getOperation().walk(
        [&](MatmulOp op) { return WalkResult(configure(op, **chip, *request)); });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm
