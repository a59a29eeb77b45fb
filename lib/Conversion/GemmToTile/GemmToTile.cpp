#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTGEMMTOTILEPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

using namespace tile;

/// The launch arguments that describe one tensor.
struct TensorArguments {
  Argument base;
  Argument groupStride;
  TableField field;
  SmallVector<Argument, 2> strides;
};

class Skeleton {
public:
  Skeleton(gpu::GPUFuncOp kernel, std::vector<Argument> arguments, const Problem &problem)
      : kernel(kernel), arguments(std::move(arguments)), problem(problem),
        config(kernel->getAttrOfType<ConfigAttr>(kConfigAttr).getValue()),
        builder(kernel.front().getTerminator()) {}

  void build() {
    const Value work = beginWork();
    place = LocateOp::create(builder, work);
    // A constant tells the later passes whether K has a tail.
    k = argument(Argument::K) ? place.getK() : static_cast<Value>(builder.i32(problem.k));
    const Value sum = buildLoop();
    if (config.split == WorkSplit::StreamKAtomic)
      return buildEpilogue(sum);
    auto combine = CombineOp::create(builder, work, sum);
    Block *body = builder.createBlock(&combine.getRegion(), {}, sum.getType(), builder.getLoc());
    buildEpilogue(body->getArgument(0));
  }

private:
  /// Null if the kernel does not take it.
  Value argument(Argument wanted) {
    const auto found = llvm::find(arguments, wanted);
    return found == arguments.end() ? nullptr : kernel.getArgument(found - arguments.begin());
  }

  Type typeOf(ElementType type) { return toMlirType(builder.getContext(), type); }

  Value beginWork() {
    using enum Argument;
    const Value wholeK = argument(K) ? argument(K) : static_cast<Value>(builder.i32(problem.k));
    auto loop = ForEachWorkOp::create(
        builder, problem.kind, argument(M), static_cast<int>(problem.n), wholeK, argument(Groups),
        argument(GroupCount), argument(Groups) ? TypeAttr::get(typeOf(problem.indexType)) : nullptr,
        argument(Workgroups), argument(Counters), argument(Partials), rowAlignment(problem));
    if (problem.kind == GroupKind::KOffsets)
      loop.setKAlignmentAttr(builder.getI32IntegerAttr(kOffsetAlignment(problem)));
    return builder
        .createBlock(&loop.getRegion(), {}, builder.getType<WorkType>(), builder.getLoc())
        ->getArgument(0);
  }

  Value groupOffset(Argument stride, TableField field) {
    if (problem.kind == GroupKind::Table)
      return IndexLoadOp::create(builder, builder.getI64Type(), argument(Argument::Groups),
                                 builder(place.getGroup()) * kTableFields + static_cast<int>(field),
                                 builder.getI64Type());
    return argument(stride) ? builder(place.getGroup()).wide() * builder(argument(stride))
                            : builder.i64(0);
  }

  /// Names the view's tensor map, if the kernel takes one.
  TypedValue<ViewType> mapped(TypedValue<ViewType> view, Argument map, Argument groupStride) {
    if (!argument(map))
      return view;
    auto op = view.getDefiningOp<ViewOp>();
    op.getMapMutable().assign(argument(map));
    op.getPlaneMutable().assign(
        argument(groupStride) ? place.getGroup() : static_cast<Value>(tile::Builder(op).i32(0)));
    return view;
  }

  /// The rows of one operand that this tile needs, or their scales.
  TypedValue<ViewType> viewAlongK(Side side, ViewType type, const TensorArguments &tensor) {
    const bool isA = side == Side::A;
    SmallVector<Value> strides;
    for (const Argument stride : tensor.strides)
      strides.push_back(argument(stride));
    return ViewOp::create(builder, type, argument(tensor.base),
                          groupOffset(tensor.groupStride, tensor.field),
                          isA ? place.getRow() : place.getColumn(), place.getKOrigin(),
                          isA ? place.getRows() : place.getColumns(), k, strides, nullptr);
  }

  TypedValue<ViewType> operandView(Side side) {
    using enum Argument;
    const bool isA = side == Side::A;
    const auto type = builder.getType<ViewType>(typeOf(isA ? problem.a.type : problem.b.type),
                                                operandStorage(problem, side), 1, 1, kChunkBytes);
    const TensorArguments tensor =
        isA ? TensorArguments{A, AGroupStride, TableField::A, {ARowStride}}
            : TensorArguments{B, BGroupStride, TableField::B, {BRowStride}};
    return mapped(viewAlongK(side, type, tensor), isA ? AMap : BMap, tensor.groupStride);
  }

  TypedValue<ViewType> scaleView(Side side) {
    using enum Argument;
    const bool isA = side == Side::A;
    const std::optional<Scale> &scale = isA ? problem.a.scale : problem.b.scale;
    if (!scale)
      return nullptr;
    TensorArguments tensor =
        isA ? TensorArguments{AScale,
                              AScaleGroupStride,
                              TableField::AScale,
                              {AScaleRowStride, AScaleKStride}}
            : TensorArguments{
                  BScale, BScaleGroupStride, TableField::BScale, {BScaleRowStride, BScaleKStride}};
    if (scaleStorage(*scale) != Storage::Strided)
      tensor.strides.pop_back();
    return viewAlongK(side,
                      builder.getType<ViewType>(typeOf(scale->type), scaleStorage(*scale),
                                                scale->rowBlock, scale->kBlock, kChunkBytes),
                      tensor);
  }

  Value load(TypedValue<ViewType> view, Role role, Value step) {
    const ViewType type = view.getType();
    const int rows = role == Role::A || role == Role::PerRow ? config.tileM : config.tileN;
    return LoadOp::create(builder,
                          builder.getType<FragType>(role, rows, config.tileK, type.getElementType(),
                                                    type.getRowBlock(), type.getColumnBlock(), 0),
                          view, 0, 0, step);
  }

  Value buildLoop() {
    const TypedValue<ViewType> a = operandView(Side::A), b = operandView(Side::B);
    const TypedValue<ViewType> aScale = scaleView(Side::A), bScale = scaleView(Side::B);
    const Value zero = ZeroOp::create(
        builder, FragType::get(Role::Acc, config.tileM, config.tileN, builder.getF32Type()));
    auto loop = scf::ForOp::create(builder, place.getBegin(), place.getEnd(), builder.i32(1), zero);

    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    auto loadScale = [&](TypedValue<ViewType> view, Role role) -> Value {
      if (!view)
        return nullptr;
      if (view.getType().getColumnBlock() != kWholeAxis)
        return load(view, role, loop.getInductionVar());
      const OpBuilder::InsertionGuard inLoop(builder);
      builder.setInsertionPoint(loop);
      return load(view, role, nullptr);
    };
    const Value aTile = load(a, Role::A, loop.getInductionVar());
    const Value aScales = loadScale(aScale, Role::PerRow);
    const Value bTile = load(b, Role::B, loop.getInductionVar());
    const Value bScales = loadScale(bScale, Role::PerColumn);
    const Value sum =
        MmaOp::create(builder, aTile, bTile, loop.getRegionIterArg(0), aScales, bScales, nullptr);
    scf::YieldOp::create(builder, sum);
    return loop.getResult(0);
  }

  Value loadBias(ElementType type) {
    Int columns = builder(place.getColumns());
    // Atomic parts each run the epilogue, and only the first may add the bias.
    if (config.split == WorkSplit::StreamKAtomic)
      columns = builder(place.getBegin()).equals(0).select(columns, 0);
    const Value offset = groupOffset(Argument::BiasGroupStride, TableField::Bias);
    const Value zero = builder.i32(0), stride = builder.i32(bitWidth(type) / 8);
    return load(ViewOp::create(builder,
                               builder.getType<ViewType>(typeOf(type), Storage::Strided, 1,
                                                         kWholeAxis, kChunkBytes),
                               argument(Argument::Bias), offset, place.getColumn(), zero, columns,
                               k, ValueRange{stride, zero}, nullptr),
                Role::PerColumn, nullptr);
  }

  void buildEpilogue(Value sum) {
    if (problem.biasType)
      sum = AddOp::create(builder, sum, loadBias(*problem.biasType));
    const TypedValue<ViewType> out = ViewOp::create(
        builder,
        builder.getType<ViewType>(typeOf(problem.outType), Storage::Rows, 1, 1,
                                  problem.outAlignment),
        argument(Argument::Out), groupOffset(Argument::OutGroupStride, TableField::Out),
        place.getRow(), place.getColumn(), place.getRows(), place.getColumns(),
        argument(Argument::OutRowStride), rowAlignment(problem) > 1 ? place.getSkip() : nullptr);
    const StoreMode plain = problem.accumulate ? StoreMode::Accumulate : StoreMode::Overwrite;
    StoreOp::create(builder, config.split == WorkSplit::StreamKAtomic ? StoreMode::Atomic : plain,
                    sum, mapped(out, Argument::OutMap, Argument::OutGroupStride), 0, 0);
  }

  gpu::GPUFuncOp kernel;
  std::vector<Argument> arguments;
  const Problem &problem;
  KernelConfig config;
  tile::Builder builder;
  LocateOp place;
  Value k;
};

LogicalResult convert(gemm::MatmulOp op) {
  FailureOr<gpu::GPUFuncOp> kernel = gemm::findKernel(op);
  if (failed(kernel))
    return failure();
  if (!isa<gpu::ReturnOp>(kernel->front().front()))
    return success();
  const Problem problem = op.getProblem();
  const KernelConfig config = (*kernel)->getAttrOfType<ConfigAttr>(kConfigAttr).getValue();
  FailureOr<std::vector<Argument>> arguments = gemm::argumentsOf(*kernel);
  if (failed(arguments))
    return failure();
  for (const Argument needed : kernelArguments(problem, config))
    if (!llvm::is_contained(*arguments, needed))
      return kernel->emitOpError() << "lacks the argument " << nameOf(needed);
  auto checked = [&](Role role, int rows) {
    return FragType::getChecked([&] { return kernel->emitOpError("has an illegal tile: "); },
                                op.getContext(), role, rows, config.tileK,
                                toMlirType(op.getContext(), problem.a.type), 1, 1, 0);
  };
  if (!checked(Role::A, config.tileM) || !checked(Role::B, config.tileN))
    return failure();
  Skeleton(*kernel, std::move(*arguments), problem).build();
  return success();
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
