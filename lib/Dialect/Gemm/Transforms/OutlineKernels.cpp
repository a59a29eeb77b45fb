#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

/// Keeps the op's meaning under a kernel that can only add to `out`.
LogicalResult zeroThenAccumulate(MatmulOp op) {
  const GroupKind kind = op.getProblem().kind;
  if (kind != GroupKind::Dense && kind != GroupKind::KOffsets)
    return op.emitOpError() << "overwrites the rows of its " << nameOf(kind)
                            << " groups, but stream-k-atomic only adds; allowed: another work "
                               "split, or `accumulate` after zeroing those rows";
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  const Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(getElementTypeOrSelf(op.getOut())));
  linalg::FillOp::create(builder, zero, static_cast<Value>(op.getOut()));
  op.setAccumulate(true);
  return success();
}

/// Workgroups add to `out` at different times, so none could tell what it held at first.
LogicalResult verifyAtomic(MatmulOp op) {
  for (const auto &[name, tensor] : op.getTensors())
    if (name != "out" && tensor == op.getOut())
      return op.emitOpError() << "reads out as " << name
                              << "; allowed with stream-k-atomic: another tensor, or `accumulate`";
  return success();
}

LogicalResult outline(MatmulOp op, bool launcherZeroes) {
  if (op.getKernel())
    return success();
  if (!op.getConfig())
    return op.emitOpError("has no config; run gemm-select-config first");
  const KernelConfig config = op.getConfigAttr().getValue();
  if (config.split == WorkSplit::StreamKAtomic && failed(verifyAtomic(op)))
    return failure();
  if (config.split == WorkSplit::StreamKAtomic && !op.getAccumulate() && !launcherZeroes &&
      failed(zeroThenAccumulate(op)))
    return failure();
  gpu::GPUFuncOp kernel =
      declareKernel(op, kernelName(config), signatureOf(op.getProblem(), config).arguments);
  kernel->setAttr(tile::kConfigAttr, op.getConfigAttr());
  op.setKernelAttr(referenceTo(kernel));
  return success();
}

struct OutlineKernels : impl::OutlineKernelsPassBase<OutlineKernels> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<gpu::GPUDialect>();
    if (!launcherZeroes) // Loading linalg would slow down the runtime's compilations.
      registry.insert<arith::ArithDialect, linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    if (getOperation()
            .walk([&](MatmulOp op) { return WalkResult(outline(op, launcherZeroes)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm
