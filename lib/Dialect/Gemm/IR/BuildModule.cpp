// The inverse of MatmulOp::getProblem.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

constexpr int64_t kDynamic = ShapedType::kDynamic;

struct Matrix {
  bool grouped;
  bool transposed;
  int64_t rows;
  int64_t columns;

  MemRefType type(MLIRContext *context, ElementType element, Storage storage) const {
    SmallVector<int64_t> shape{transposed ? columns : rows, transposed ? rows : columns};
    if (grouped)
      shape.insert(shape.begin(), kDynamic);
    MemRefLayoutAttrInterface layout;
    if (storage == Storage::Tiled16 || storage >= Storage::N32K8)
      layout = ShuffledAttr::get(context, storage, static_cast<int>(shape.size()));
    return MemRefType::get(shape, tile::toMlirType(context, element), layout);
  }

  Matrix inBlocks(const Scale &scale) const {
    auto blocks = [](int64_t extent, int size) -> int64_t {
      if (size == kWholeAxis)
        return 1;
      return extent == kDynamic ? kDynamic : llvm::divideCeilSigned(extent, size);
    };
    return {grouped, transposed, blocks(rows, scale.rowBlock), blocks(columns, scale.kBlock)};
  }
};

} // namespace

OwningOpRef<ModuleOp> buildModule(MLIRContext *context, const Problem &problem) {
  context->loadDialect<GemmDialect, func::FuncDialect>();
  ImplicitLocOpBuilder builder(NameLoc::get(StringAttr::get(context, "problem")), context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder);
  builder.setInsertionPointToStart(module->getBody());
  auto function = func::FuncOp::create(builder, "matmul", builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  auto take = [&](Type type) -> Value { return body->addArgument(type, builder.getLoc()); };

  const bool grouped = problem.kind != GroupKind::Dense;
  const bool table = problem.kind == GroupKind::Table;
  const bool stacked = problem.kind == GroupKind::Masked || table;
  const bool alongK = problem.kind == GroupKind::KOffsets;
  const int64_t k = hasLaunchK(problem.kind) ? kDynamic : problem.k;
  const Matrix a{stacked, problem.layout == Layout::TN, kDynamic, k};
  const Matrix b{grouped && !alongK, problem.layout != Layout::NT, problem.n, k};
  const Matrix out{stacked || alongK, false, kDynamic, problem.n};
  const Value aData = take(a.type(context, problem.a.type, Storage::Rows));
  const Value bData = take(b.type(context, problem.b.type, operandStorage(problem, Side::B)));
  const Value outData = take(out.type(context, problem.outType, Storage::Rows));
  auto takeVector = [&](int64_t extent, ElementType type) {
    return take(MemRefType::get(extent, tile::toMlirType(context, type)));
  };
  Value groups;
  if (table)
    groups = take(MemRefType::get({kDynamic, kTableFields}, builder.getI64Type()));
  else if (grouped)
    groups = takeVector(kDynamic, problem.indexType);
  auto takeScale = [&](const Matrix &operand,
                       const std::optional<Scale> &scale) -> std::pair<ScaleAttr, Value> {
    if (!scale)
      return {};
    return {ScaleAttr::get(context, scale->rowBlock, scale->kBlock, scale->wordAligned),
            take(operand.inBlocks(*scale).type(context, scale->type, scaleStorage(*scale)))};
  };
  const auto [aBlock, aScale] = takeScale(a, problem.a.scale);
  const auto [bBlock, bScale] = takeScale(b, problem.b.scale);
  const Value bias = problem.biasType ? takeVector(problem.n, *problem.biasType) : Value();
  function.setType(builder.getFunctionType(body->getArgumentTypes(), {}));

  builder.setInsertionPointToStart(body);
  auto op = MatmulOp::create(builder, aData, bData, outData,
                             grouped ? tile::GroupKindAttr::get(context, problem.kind) : nullptr,
                             groups, aBlock, aScale, bBlock, bScale, bias, problem.layout,
                             problem.accumulate, nullptr, nullptr, nullptr, nullptr);
  if (problem.outAlignment != naturalOutAlignment(problem.n, problem.outType))
    op.setOutAlignmentAttr(builder.getI32IntegerAttr(problem.outAlignment));
  func::ReturnOp::create(builder);
  return module;
}

} // namespace tilegemm::gemm
