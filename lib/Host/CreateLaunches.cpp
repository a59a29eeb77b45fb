#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Host/Passes.h"
#include "tilegemm/Ops/Matmul/LaunchPlan.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CREATELAUNCHESPASS
#include "tilegemm/Host/Passes.h.inc"

namespace {

/// Dynamic where it depends on the launch or on the device's compute units.
Result<int64_t> workspaceBytes(gemm::MatmulOp op, const Target &target) {
  const Problem problem = op.getProblem();
  for (const TensorSpec &spec : tensorsOf(problem))
    TILEGEMM_TRY(gemm::verifyBuffer(spec, gemm::bufferTypeOf(op.getTensor(spec.name))));
  if (!op.getConfig()) // A hand-written kernel has it.
    return ShapedType::kDynamic;
  const KernelConfig config = op.getConfigAttr().getValue();
  if (!config.needsWorkspace())
    return 0;
  if (config.isPersistent() || !op.getA().getType().hasStaticShape() ||
      !op.getB().getType().hasStaticShape() || !op.getOut().getType().hasStaticShape())
    return ShapedType::kDynamic;
  return planLaunch({problem, config, rowAlignment(problem)}, config.waves() * target.waveSize,
                    op.getTypicalSizes(), target.computeUnits)
      .map([](const LaunchPlan &plan) { return plan.workspaceBytes; });
}

Result<int64_t> workspaceBytes(Operation *, const Target &) { return 0; }

LogicalResult createLaunch(auto op, const Target &target, SymbolTableCollection &symbols) {
  if (op->getNumResults() != 0)
    return op.emitOpError("works on tensors; allowed here: memrefs, as after gemm-bufferize");
  const SymbolRefAttr kernel = op.getKernelAttr();
  if (!kernel || !symbols.lookupNearestSymbolFrom<gpu::BinaryOp>(op, kernel.getRootReference()))
    return op.emitOpError("names no gpu.binary; run gemm-pipeline first");
  const Result<int64_t> bytes = workspaceBytes(op, target);
  if (!bytes)
    return op.emitOpError() << "cannot be launched: " << bytes.error().message;

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  const auto binary = FlatSymbolRefAttr::get(kernel.getRootReference());
  const ArrayAttr names =
      builder.getStrArrayAttr(llvm::to_vector(llvm::make_first_range(op.getTensors())));
  Value workspace;
  if (*bytes != 0) {
    SmallVector<Value> asked;
    if (ShapedType::isDynamic(*bytes))
      asked.push_back(gemm::WorkspaceSizeOp::create(builder, builder.getIndexType(), binary,
                                                    op->getOperands(), names));
    workspace = memref::AllocOp::create(builder, MemRefType::get(*bytes, builder.getI8Type()),
                                        asked, builder.getI64IntegerAttr(kChunkBytes));
  }
  gemm::LaunchOp::create(builder, binary, op->getOperands(), names, workspace, Value());
  if (workspace)
    memref::DeallocOp::create(builder, workspace);
  op.erase();
  return success();
}

struct CreateLaunches : impl::CreateLaunchesPassBase<CreateLaunches> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<gemm::GemmDialect, memref::MemRefDialect>();
  }

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target.getValue());
    if (!chip) {
      emitError(getOperation().getLoc(), chip.error().message);
      return signalPassFailure();
    }
    SymbolTableCollection symbols;
    auto visit = [&](Operation *op) -> WalkResult {
      return TypeSwitch<Operation *, LogicalResult>(op)
          .Case<gemm::MatmulOp, gemm::QuantizeOp, gemm::MoeStageOp>(
              [&](auto known) { return createLaunch(known, **chip, symbols); })
          .Case([](gemm::FusedMoeOp layer) {
            return layer.emitOpError("has no kernels; run gemm-pipeline first");
          })
          .Default(success());
    };
    if (getOperation().walk(visit).wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
