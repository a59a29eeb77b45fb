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
  if (hasIndexTensor(kind) && kind != GroupKind::KOffsets)
    return op.emitOpError() << "overwrites the rows of its " << nameOf(kind)
                            << " groups, but stream-k-atomic only adds; allowed: another work "
                               "split, or `accumulate` after zeroing those rows";
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  const Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(getElementTypeOrSelf(op.getOut())));
  auto fill = linalg::FillOp::create(builder, zero, static_cast<Value>(op.getOut()));
  if (op.getNumResults() != 0)
    op.getOutMutable().set(fill.getResult(0));
  op.setAccumulate(true);
  return success();
}

/// Workgroups add to `out` at different times, so none could tell what it held at first.
LogicalResult verifyAtomic(MatmulOp op) {
  for (const auto &[name, tensor] : op.getTensors())
    if (name != "out" && tensor == op.getOut() && op.getNumResults() == 0)
      return op.emitOpError() << "reads out as " << name
                              << "; allowed with stream-k-atomic: another tensor, or `accumulate`";
  return success();
}

/// By the symbol table that holds them, and by all that goes into a kernel and its manifest.
using Kernels = std::map<std::pair<Operation *, std::string>, SymbolRefAttr>;

LogicalResult outline(MatmulOp op, bool launcherZeroes, Kernels &kernels) {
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
  const Problem problem = op.getProblem();
  SymbolRefAttr &shared =
      kernels[{SymbolTable::getNearestSymbolTable(op),
               concat(configName(config), toJson(problem), op.getSource().value_or("").str())}];
  if (!shared) {
    gpu::GPUFuncOp kernel =
        declareKernel(op, kernelName(config), signatureOf(problem, config).arguments);
    kernel->setAttr(tile::kConfigAttr, op.getConfigAttr());
    shared = referenceTo(kernel);
  }
  op.setKernelAttr(shared);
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
    Kernels kernels;
    if (getOperation()
            .walk([&](MatmulOp op) { return WalkResult(outline(op, launcherZeroes, kernels)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm
