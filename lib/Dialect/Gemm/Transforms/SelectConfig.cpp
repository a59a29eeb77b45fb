#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_SELECTCONFIGPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

Result<> verifyMeets(const KernelConfig &config, const ConfigRequest &request) {
  if (isBatchInvariantByDefault())
    TILEGEMM_TRY(verifyKeepsOrderOfK("the work split in the IR", config));
  if (request.appliedTo(config) == config)
    return {};
  return fail("the config in the IR is ", configName(config),
              "; allowed: one that agrees with the config and work split asked for");
}

Result<> verifyCompiledFor(MatmulOp op, const Target &target) {
  auto binary = SymbolTable::lookupNearestSymbolFrom<gpu::BinaryOp>(
      op, op.getKernelAttr().getRootReference());
  if (!binary)
    return {};
  const auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
  const auto amd = dyn_cast<ROCDL::ROCDLTargetAttr>(object.getTarget());
  const auto nvidia = dyn_cast<NVVM::NVVMTargetAttr>(object.getTarget());
  const StringRef chip = amd ? amd.getChip() : nvidia ? nvidia.getChip() : "another chip";
  if (chip == StringRef(target.name))
    return {};
  return fail("the kernel is compiled already, for ", chip.str(), "; allowed: ", target.name,
              ", the target");
}

class Selector {
public:
  Selector(const Target &target, const ConfigRequest &request, bool explains)
      : target(target), request(request), explains(explains) {}

  LogicalResult configure(MatmulOp op) {
    Result<> verdict;
    if (namesLoweredKernel(op)) {
      verdict = verifyCompiledFor(op, target);
      if (verdict && op.getConfig())
        verdict = verifyMeets(op.getConfigAttr().getValue(), request);
    } else if (op.getKernel()) {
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
      verdict = choose(op);
    }
    if (!verdict)
      return op.emitError(verdict.error().message);
    return success();
  }

private:
  Result<> choose(MatmulOp op) {
    std::vector<KernelConfig> &ranked = rankings[choiceKey(op)];
    if (ranked.empty())
      TILEGEMM_TRY(rankConfigsFor(op, target, request).map([&](const auto &all) { ranked = all; }));
    op.setConfigAttr(tile::ConfigAttr::get(op.getContext(), ranked.front()));
    if (explains)
      explainConfig(op, target, request, ranked);
    return {};
  }

  const Target &target;
  const ConfigRequest &request;
  bool explains;
  llvm::StringMap<std::vector<KernelConfig>> rankings;
};

struct SelectConfig : impl::SelectConfigPassBase<SelectConfig> {
  using Base::Base;

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target.getValue());
    Result<ConfigRequest> request = parseConfigRequest(config.getValue(), workSplit.getValue());
    if (expectedM < 0)
      request = fail("expected-m is ", expectedM.getValue(), "; allowed: 1 or more, or 0 for none");
    if (!chip || !request) {
      emitError(getOperation().getLoc(), (chip ? request.error() : chip.error()).message);
      return signalPassFailure();
    }
    Selector selector(**chip, *request, remarks);
    const WalkResult result = getOperation().walk([&](MatmulOp op) {
      assumeRows(op, expectedM);
      return WalkResult(selector.configure(op));
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm
