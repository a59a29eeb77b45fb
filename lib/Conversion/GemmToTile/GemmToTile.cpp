// The one loop nest that every matmul starts as.
#include "Epilogue.h"
#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Ops/Matmul/Legality.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTGEMMTOTILEPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

using namespace tile;

class Skeleton {
public:
  Skeleton(gemm::MatmulOp op, gpu::GPUFuncOp kernel, const KernelArguments &arguments,
           const Problem &problem)
      : op(op), arguments(arguments), problem(problem),
        config(kernel->getAttrOfType<ConfigAttr>(kConfigAttr).getValue()),
        builder(kernel.front().getTerminator()) {}

  LogicalResult build() {
    Value scratch;
    if (const int bytes = reductionBytes(problem, config))
      scratch = ScratchOp::create(builder, bytes, nullptr);
    const Value work = beginWork();
    auto place = LocateOp::create(builder, work);
    Views views(builder, arguments, problem, config, place);
    Value sums = buildLoop(views, place), isFirstPart;
    if (config.split == WorkSplit::StreamKAtomic) {
      isFirstPart = builder(place.getBegin()).equals(0);
    } else {
      auto combine = CombineOp::create(builder, work, sums);
      sums = builder.createBlock(&combine.getRegion(), {}, sums.getType(), builder.getLoc())
                 ->getArgument(0);
    }
    return buildEpilogue({builder, views, op, problem, config, isFirstPart, scratch}, sums);
  }

private:
  Value beginWork() {
    const Value launchK = arguments("k", Field::Size), groups = arguments("groups", Field::Address);
    const Value wholeK = launchK ? launchK : static_cast<Value>(builder.i32(problem.k));
    auto loop = ForEachWorkOp::create(
        builder, problem.kind, arguments("m", Field::Size), static_cast<int>(problem.n), wholeK,
        groups, arguments("group_count", Field::Size),
        groups ? TypeAttr::get(toMlirType(builder.getContext(), problem.indexType)) : nullptr,
        arguments(Field::Workgroups), arguments(Field::Counters), arguments(Field::Partials),
        rowAlignment(problem));
    if (problem.kind == GroupKind::KOffsets)
      loop.setKAlignmentAttr(builder.getI32IntegerAttr(kOffsetAlignment(problem)));
    return builder
        .createBlock(&loop.getRegion(), {}, builder.getType<WorkType>(), builder.getLoc())
        ->getArgument(0);
  }

  Value buildLoop(Views &views, LocateOp place) {
    const View a = views.operand(Side::A), b = views.operand(Side::B);
    const View aScale = views.scale(Side::A), bScale = views.scale(Side::B);
    const Value zero = ZeroOp::create(
        builder, FragType::get(Role::Acc, config.tileM, config.tileN, builder.getF32Type()));
    auto loop = scf::ForOp::create(builder, place.getBegin(), place.getEnd(), builder.i32(1), zero);

    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    auto loadScale = [&](View view, Role role, int rows) -> Value {
      if (!view)
        return nullptr;
      if (view.getType().getColumnBlock() != kWholeAxis)
        return views.load(view, role, rows, loop.getInductionVar());
      const OpBuilder::InsertionGuard inLoop(builder);
      builder.setInsertionPoint(loop);
      return views.load(view, role, rows, nullptr);
    };
    const Value aTile = views.load(a, Role::A, config.tileM, loop.getInductionVar());
    const Value aScales = loadScale(aScale, Role::PerRow, config.tileM);
    const Value bTile = views.load(b, Role::B, config.tileN, loop.getInductionVar());
    const Value bScales = loadScale(bScale, Role::PerColumn, config.tileN);
    const Value sum =
        MmaOp::create(builder, aTile, bTile, loop.getRegionIterArg(0), aScales, bScales, nullptr);
    scf::YieldOp::create(builder, sum);
    return loop.getResult(0);
  }

  gemm::MatmulOp op;
  const KernelArguments &arguments;
  const Problem &problem;
  KernelConfig config;
  tile::Builder builder;
};

LogicalResult convert(gemm::MatmulOp op) {
  if (gemm::namesLoweredKernel(op))
    return success();
  FailureOr<gpu::GPUFuncOp> kernel = gemm::findKernel(op);
  if (failed(kernel))
    return failure();
  if (!isa<gpu::ReturnOp>(kernel->front().front()))
    return success();
  const Problem problem = op.getProblem();
  const KernelConfig config = (*kernel)->getAttrOfType<ConfigAttr>(kConfigAttr).getValue();
  FailureOr<std::vector<KernelArgument>> declared = gemm::declaredArguments(*kernel);
  if (failed(declared))
    return failure();
  const KernelArguments arguments(*kernel, std::move(*declared));
  if (const Result<> verdict = verifyEpilogueFits(problem, config); !verdict)
    return op.emitError(verdict.error().message);
  for (const KernelArgument &needed : signatureOf(problem, config).arguments)
    if (!arguments(needed.subject, needed.field))
      return kernel->emitOpError() << "lacks the argument " << needed.name();
  auto checked = [&](Role role, int rows) {
    return FragType::getChecked([&] { return kernel->emitOpError("has an illegal tile: "); },
                                op.getContext(), role, rows, config.tileK,
                                toMlirType(op.getContext(), problem.b.type), 1, 1, 0);
  };
  if (!checked(Role::A, config.tileM) || !checked(Role::B, config.tileN))
    return failure();
  return Skeleton(op, *kernel, arguments, problem).build();
}

struct ConvertGemmToTile : impl::ConvertGemmToTilePassBase<ConvertGemmToTile> {
  void runOnOperation() override {
    if (getOperation()
            .walk([](gemm::MatmulOp op) { return WalkResult(convert(op)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
