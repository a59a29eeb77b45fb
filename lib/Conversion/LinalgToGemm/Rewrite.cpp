#include "Rewrite.h"

#include "tilegemm/Ops/Matmul/Tuning/Selection.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"

#include <thread>

using namespace mlir;

namespace tilegemm::fusion {
namespace {

/// The verifier's complaint, if any. Other threads' diagnostics pass by.
Result<> verifyQuietly(Operation *op) {
  std::string complaint;
  const ScopedDiagnosticHandler handler(
      op->getContext(), [&, thread = std::this_thread::get_id()](Diagnostic &diagnostic) {
        if (std::this_thread::get_id() != thread)
          return failure();
        if (complaint.empty())
          complaint = diagnostic.str();
        return success();
      });
  if (failed(verify(op, /*verifyRecursively=*/false)))
    return fail(complaint);
  return {};
}

/// Separate `memref.view`s of one arena count as separate buffers.
Value bufferBehind(Value view) {
  while (auto op = view.getDefiningOp<ViewLikeOpInterface>()) {
    if (isa<memref::ViewOp>(op))
      break;
    view = op.getViewSource();
  }
  return view;
}

/// The first element that a view holds, and the one behind its last, if the type tells.
std::optional<std::pair<int64_t, int64_t>> rangeOf(Value view) {
  const auto type = cast<MemRefType>(view.getType());
  const auto [strides, offset] = type.getStridesAndOffset();
  if (!type.hasStaticShape() || ShapedType::isDynamicShape(strides) ||
      ShapedType::isDynamic(offset))
    return std::nullopt;
  int64_t end = offset + 1;
  for (const auto [extent, stride] : llvm::zip_equal(type.getShape(), strides))
    end += (extent - 1) * stride;
  return std::pair(offset, end);
}

bool mayOverlap(Value first, Value second) {
  if (bufferBehind(first) != bufferBehind(second))
    return false;
  const auto one = rangeOf(first), other = rangeOf(second);
  return !one || !other || (one->first < other->second && other->first < one->second);
}

class MatmulBuilder {
public:
  MatmulBuilder(Trace &trace, const Plan &plan, Value root, Location location)
      : trace(trace), plan(plan), root(root), onBuffers(isa<MemRefType>(root.getType())),
        builder(location, root.getContext()), arranger(builder, onBuffers),
        resultAxes(plan.loops.stacked(plan.loops.m, plan.loops.n)) {
    builder.setInsertionPointToEnd(&built);
  }

  Result<Value> build(Operation *place, TargetCheck &check) {
    gemm::MatmulOp op = buildOp();
    TILEGEMM_TRY(outcome);
    TILEGEMM_TRY(verifyQuietly(op));
    TILEGEMM_TRY(verifyBuffers(op));
    TILEGEMM_TRY(check.verify(op));
    const Result<Value> result = onBuffers ? Value() : arrangeResult(op.getResult(0));
    TILEGEMM_TRY(result);
    arranger.release();
    place->getBlock()->getOperations().splice(place->getIterator(), built.getOperations());
    return result;
  }

private:
  /// Null for an absent part. A failure is kept in `outcome`.
  Value tensorOf(const Part &part) {
    if (!part.node || !outcome)
      return nullptr;
    const Result<Value> tensor = arranger.arrange(part.node, part.axes);
    outcome = tensor.map([](Value) {});
    return tensor.value_or(Value());
  }

  /// Default bufferization leaves every stride of an argument open. The launch checks this one.
  Value withContiguousRows(Value tensor) {
    const auto type = tensor ? dyn_cast<MemRefType>(tensor.getType()) : nullptr;
    if (!type || type.getRank() == 0)
      return tensor;
    auto [strides, offset] = type.getStridesAndOffset();
    if (ShapedType::isStatic(strides.back()))
      return tensor;
    strides.back() = 1;
    const MemRefType stated = MemRefType::Builder(type).setLayout(
        StridedLayoutAttr::get(builder.getContext(), offset, strides));
    return memref::CastOp::create(builder, stated, tensor);
  }

  Value destination() {
    const Type element = getElementTypeOrSelf(root);
    if (!onBuffers && !trace.accumulator)
      return arranger.makeEmpty(resultAxes, element);
    const Value given = onBuffers ? root : trace.accumulator;
    return tensorOf(
        {trace.nodes.add({Node::Kind::Load, element, given, trace.indices}), resultAxes});
  }

  /// A new tensor of MX scales is dense, so the kernel may fetch four at once.
  gemm::ScaleAttr blocksOf(const ScalePart &scale, Value tensor, bool isSwapped) {
    if (!tensor)
      return nullptr;
    const std::optional<ElementType> type = tile::toElementType(scale.node->type);
    const bool liesInWords =
        !onBuffers && !isSwapped && type &&
        allowsWordAlignment({.k = extentOf(plan.loops.k)}, {*type, scale.rowBlock, scale.kBlock});
    return builder.getAttr<gemm::ScaleAttr>(scale.rowBlock, scale.kBlock, liesInWords);
  }

  gemm::MatmulOp buildOp() {
    const Value a = withContiguousRows(tensorOf(plan.a)), b = withContiguousRows(tensorOf(plan.b));
    const Value aScale = tensorOf(plan.aScale), bScale = tensorOf(plan.bScale);
    const Value bias = withContiguousRows(tensorOf(plan.bias));
    SmallVector<Value> named;
    SmallVector<Attribute> names;
    if (plan.globalScale.node) {
      named.push_back(tensorOf(plan.globalScale));
      names.push_back(builder.getStringAttr("global_scale"));
    }
    for (const auto [index, input] : llvm::enumerate(plan.inputs)) {
      named.push_back(withContiguousRows(tensorOf(input.second)));
      names.push_back(builder.getStringAttr(concat("input", index)));
    }
    const Value out = withContiguousRows(destination());
    if (!outcome)
      return nullptr;

    auto op = gemm::MatmulOp::create(
        builder, gemm::tensorTypesOf(out), a, b, out, nullptr, nullptr, nullptr,
        blocksOf(plan.aScale, aScale, plan.layout == Layout::TN), aScale,
        blocksOf(plan.bScale, bScale, plan.layout != Layout::NT), bScale, bias, plan.layout,
        trace.accumulator != nullptr, nullptr, nullptr, nullptr, nullptr, named,
        names.empty() ? nullptr : builder.getArrayAttr(names), nullptr, nullptr, nullptr, nullptr,
        plan.region ? 1 : 0);
    if (!plan.loops.groups.empty())
      op.setKind(GroupKind::Batch);
    if (!plan.activation.empty())
      op.setActivationAttr(
          gemm::ActivationAttr::get(builder.getContext(), *makeActivation(plan.activation)));
    if (plan.activation.empty() || plan.gateUp != GateUpOrder::Halves)
      op.setGateUpOrder(plan.gateUp);
    for (Region &region : op.getEpilogue())
      buildRegion(region);
    return op;
  }

  void buildRegion(Region &region) {
    const OpBuilder::InsertionGuard guard(builder);
    Block *block = builder.createBlock(&region);
    const Type f32 = builder.getF32Type();
    for (int count = plan.gateUp && plan.activation.empty() ? 2 : 1; count > 0; --count)
      block->addArgument(f32, builder.getLoc());
    NodeValues known;
    for (const Node *node : plan.region->all())
      if (node->kind == Node::Kind::Sum)
        known[node] = block->getArgument(node->half);
    DenseMap<const Node *, Value> widened;
    for (const auto &[node, part] : plan.inputs)
      widened[node] = block->addArgument(f32, builder.getLoc());
    for (const Node *node : plan.region->all())
      if (node->is<arith::ExtFOp>() && node->type == f32 && widened.contains(node->operands[0]))
        known[node] = widened[node->operands[0]];
    // Each input was widened exactly, so narrowing gives it back.
    for (const auto &[node, part] : plan.inputs) {
      Value value = widened[node];
      if (node->type.isInteger(1))
        value = arith::FPToUIOp::create(builder, node->type, value);
      else if (node->type != f32)
        value = arith::TruncFOp::create(builder, node->type, value);
      known[node] = value;
    }
    gemm::YieldOp::create(builder, buildScalar(builder, plan.region, known));
    for (Operation &scalar : llvm::make_early_inc_range(llvm::reverse(*block)))
      if (isOpTriviallyDead(&scalar))
        scalar.erase();
  }

  Result<> verifyBuffers(gemm::MatmulOp op) const {
    if (!onBuffers && plan.layout == Layout::TN && ShapedType::isDynamic(extentOf(plan.loops.m)))
      return fail("a has a dynamic M on its contiguous axis; allowed: a multiple of 16 bytes");
    const Sizes sizes = op.getTypicalSizes();
    if (sizes.m > kMaxExtent || sizes.groups > kMaxGroups)
      return fail("it has M = ", sizes.m, " in ", sizes.groups, " group(s); allowed: at most ",
                  kMaxExtent, " in ", kMaxGroups);
    for (const TensorSpec &spec : tensorsOf(op.getProblem())) {
      const Value tensor = op.getTensor(spec.name);
      TILEGEMM_TRY(gemm::verifyBuffer(spec, gemm::bufferTypeOf(tensor)));
      if (onBuffers && spec.access == Access::Read && mayOverlap(tensor, op.getOut()))
        return fail(spec.name, " may overlap out; allowed: another buffer");
    }
    return {};
  }

  Result<Value> arrangeResult(Value result) {
    Indices indices;
    for (const Digits &digits : resultAxes)
      indices.push_back({digits});
    const Node *load = trace.nodes.add({Node::Kind::Load, trace.result->type, result, indices});
    return arranger.arrange(load, axesOf(trace.indices)).map([&](Value arranged) -> Value {
      if (arranged.getType() == root.getType())
        return arranged;
      return tensor::CastOp::create(builder, root.getType(), arranged);
    });
  }

  Trace &trace;
  const Plan &plan;
  Value root;
  bool onBuffers;
  Block built;
  ImplicitLocOpBuilder builder;
  Arranger arranger;
  Axes resultAxes;
  Result<> outcome;
};

} // namespace

Result<> TargetCheck::verify(gemm::MatmulOp op) {
  const Problem problem = op.getProblem();
  const auto [entry, isNew] = verdicts.try_emplace(toJson(problem));
  if (isNew)
    if (const auto configs = candidateConfigs(problem, target, {}); !configs)
      entry->second = fail("on ", target.name, ", ", configs.error().message);
  return entry->second;
}

Result<Value> buildMatmul(Trace &trace, const Plan &plan, Value root, Operation *place,
                          Location location, TargetCheck &check) {
  return MatmulBuilder(trace, plan, root, location).build(place, check);
}

} // namespace tilegemm::fusion
