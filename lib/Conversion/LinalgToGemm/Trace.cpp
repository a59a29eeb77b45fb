#include "Trace.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilegemm::fusion {
namespace {

using enum Node::Kind;

/// Beyond this many traced elements, tensors are read as they are.
constexpr int kMostElements = 1024;

/// The scalars whose product a sum's body adds: one, or the two of a `math.fma`.
SmallVector<Value, 2> addedBy(linalg::LinalgOp op) {
  const Value previous = op.getRegionOutputArgs().front();
  Operation *sum = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  if (!sum || !previous.hasOneUse() || *previous.user_begin() != sum)
    return {};
  if (isa<arith::AddFOp>(sum))
    return {sum->getOperand(sum->getOperand(0) == previous ? 1 : 0)};
  if (isa<math::FmaOp>(sum) && sum->getOperand(2) == previous)
    return {sum->getOperand(0), sum->getOperand(1)};
  return {};
}

bool hasSeveralReaders(Value tensor) {
  SmallPtrSet<Operation *, 2> readers;
  for (OpOperand &use : tensor.getUses())
    if (readsElements(use))
      readers.insert(use.getOwner());
  return readers.size() > 1;
}

bool isZero(const Node *node) {
  while (node->is<arith::ExtFOp>() || node->is<arith::TruncFOp>())
    node = node->operands.front();
  return node->isConstant(0);
}

class Tracer {
public:
  Tracer(const Scope &scope, Trace &trace)
      : scope(scope), product(scope.product), chain(scope.chain), trace(trace), nodes(trace.nodes) {
  }

  Result<> run(Value root, bool mayAccumulate) {
    for (int64_t axis = 0; axis < cast<ShapedType>(root.getType()).getRank(); ++axis)
      trace.indices.push_back(trace.digits.along({root, axis}));
    accumulates = mayAccumulate && (chain.empty() ? scope.run.size() == 1 : root == chain.front());
    trace.result =
        chain.empty() ? writtenBy(scope.run.back(), trace.indices) : element(root, trace.indices);
    if (!trace.sum && refusal.empty())
      refusal = "its result is not used";
    return refusal.empty() ? Result<>() : fail(refusal);
  }

private:
  /// One iteration of a structured op.
  struct Iteration {
    linalg::LinalgOp op;
    Indices loops;
    DenseMap<Value, const Node *> scalars = DenseMap<Value, const Node *>();
  };

  const Node *refuse(StringRef why) {
    refusal = refusal.empty() ? why.str() : refusal;
    return nullptr;
  }

  const Node *element(Value tensor, const Indices &indices) {
    for (const auto &[known, node] : elements[tensor])
      if (known == indices)
        return node;
    const Node *node = nullptr;
    if (DenseFPElementsAttr splat;
        matchPattern(tensor, m_Constant(&splat)) && splat.isSplat() && !isNarrow(tensor.getType()))
      node = nodes.constant(splat.getSplatValue<FloatAttr>());
    else if (DenseIntElementsAttr splat;
             matchPattern(tensor, m_Constant(&splat)) && splat.isSplat())
      node = nodes.constant(splat.getSplatValue<IntegerAttr>());
    else if (tensor.getDefiningOp() == product)
      node = sumAt(indices);
    else if (++count < kMostElements && isWorthTracing(tensor))
      node = resultOf(tensor.getDefiningOp(), indices);
    if (!node && chain.contains(tensor))
      refuse("an op behind it has indices that are no plain reshape, slice or broadcast");
    if (!node)
      node = nodes.add({Load, getElementTypeOrSelf(tensor), tensor, indices});
    elements[tensor].emplace_back(indices, node);
    return node;
  }

  /// The same for what an op of the run leaves in its memref.
  const Node *writtenBy(Operation *op, const Indices &indices) {
    for (const auto &[known, node] : written[op])
      if (known == indices)
        return node;
    const Node *node = op == product             ? sumAt(indices)
                       : ++count < kMostElements ? resultOf(op, indices)
                                                 : nullptr;
    written[op].emplace_back(indices, node);
    return node ? node : refuse("an op behind it has indices that are no plain broadcast");
  }

  /// A tensor beside the chain is read as it is, if it has to exist in any case.
  bool isWorthTracing(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    if (chain.contains(tensor) || !isElementwise(op))
      return chain.contains(tensor);
    if (isNarrow(tensor.getType()))
      return onlyMoves(op) && llvm::any_of(op->getOpOperands(), [](OpOperand &operand) {
               return isa<TensorType>(operand.get().getType()) && readsElements(operand);
             });
    if (followsWaitingProduct(tensor))
      return false;
    return onlyMoves(op) || !hasSeveralReaders(tensor) || stemsFromNarrow(tensor, isElementwise);
  }

  /// Such a tensor belongs in the other product's epilogue. Narrow ones are operands, not that.
  bool followsWaitingProduct(Value tensor) {
    SetVector<Value> reached;
    reached.insert(tensor);
    for (size_t index = 0; index < std::min<size_t>(reached.size(), kMostElements); ++index) {
      Operation *op = reached[index].getDefiningOp();
      if (op && op != product && scope.waiting.contains(op))
        return true;
      if (isElementwise(op) && !isNarrow(reached[index].getType()))
        for (OpOperand &operand : op->getOpOperands())
          if (readsElements(operand))
            reached.insert(operand.get());
    }
    return false;
  }

  /// Null if the op's indices cannot be followed.
  const Node *resultOf(Operation *op, const Indices &indices) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      Iteration iteration{structured, loopsOf(structured, indices)};
      return scalarIn(iteration, structured.getBlock()->getTerminator()->getOperand(0));
    }
    if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
      return beforeCollapse(collapse, indices);
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
      return beforeExpand(expand, indices);
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      return beforeSlice(slice, indices);
    auto operandAt = [&](Value operand) {
      return isa<TensorType>(operand.getType()) ? element(operand, indices) : outerScalar(operand);
    };
    if (isa<tensor::CastOp, tensor::SplatOp>(op))
      return operandAt(op->getOperand(0));
    return applied(op, llvm::map_to_vector<2>(op->getOperands(), operandAt));
  }

  const Node *applied(Operation *op, SmallVector<const Node *, 2> operands) {
    if (llvm::is_contained(operands, nullptr))
      return nullptr;
    return nodes.add({.kind = Apply,
                      .type = getElementTypeOrSelf(op->getResult(0)),
                      .name = op->getName(),
                      .attributes = op->getAttrDictionary(),
                      .operands = std::move(operands)});
  }

  const Node *outerScalar(Value value) {
    if (TypedAttr constant; matchPattern(value, m_Constant(&constant)))
      return nodes.constant(constant);
    if (auto extract = value.getDefiningOp<tensor::ExtractOp>();
        extract && extract.getIndices().empty() && !chain.contains(extract.getTensor()))
      return element(extract.getTensor(), {});
    const Node *&node = outerScalars[value];
    return node = node ? node : nodes.add({Scalar, value.getType(), value});
  }

  const Node *scalarIn(Iteration &iteration, Value value) {
    if (value.getParentBlock() != iteration.op.getBlock() || matchPattern(value, m_Constant()))
      return outerScalar(value);
    if (const auto known = iteration.scalars.find(value); known != iteration.scalars.end())
      return known->second;
    const Node *node = nullptr;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      node = operandIn(iteration, iteration.op.getMatchingOpOperand(argument));
    } else if (Operation *op = value.getDefiningOp();
               op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1) {
      node = applied(op, llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) {
                       return scalarIn(iteration, operand);
                     }));
    }
    return iteration.scalars[value] = node;
  }

  const Node *operandIn(const Iteration &iteration, OpOperand *operand) {
    if (!isa<ShapedType>(operand->get().getType()))
      return outerScalar(operand->get());
    Indices indices;
    linalg::LinalgOp op = iteration.op;
    for (const AffineExpr expression : op.getMatchingIndexingMap(operand).getResults()) {
      const std::optional<Index> index = evaluate(expression, iteration.loops);
      if (!index)
        return nullptr;
      indices.push_back(*index);
    }
    if (const linalg::LinalgOp writer = writerOf(*operand, scope.run))
      return writtenBy(writer, indices);
    return element(operand->get(), indices);
  }

  std::optional<Index> evaluate(AffineExpr expression, const Indices &loops) {
    if (auto loop = dyn_cast<AffineDimExpr>(expression))
      return loops[loop.getPosition()];
    if (auto constant = dyn_cast<AffineConstantExpr>(expression))
      return Index{.offset = constant.getValue()};
    const bool isQuotient = expression.getKind() == AffineExprKind::FloorDiv;
    if (!isQuotient && expression.getKind() != AffineExprKind::Mod)
      return std::nullopt;
    const auto division = cast<AffineBinaryOpExpr>(expression);
    const auto divisor = dyn_cast<AffineConstantExpr>(division.getRHS());
    const std::optional<Index> number = evaluate(division.getLHS(), loops);
    const auto parts = number && divisor ? divide(*number, divisor.getValue()) : std::nullopt;
    return parts ? std::optional(isQuotient ? parts->first : parts->second) : std::nullopt;
  }

  std::optional<std::pair<Index, Index>> divide(const Index &number, int64_t divisor) {
    if (divisor < 1)
      return std::nullopt;
    if (divisor == 1)
      return std::pair(number, Index());
    if (number.digits.empty())
      return std::pair(Index{.offset = number.offset / divisor},
                       Index{.offset = number.offset % divisor});
    if (number.stride != 1 || number.offset % divisor != 0)
      return std::nullopt;
    const std::optional<Cut> cut = trace.digits.cut(number.digits, divisor);
    if (!cut)
      return std::nullopt;
    return std::pair(Index{cut->major, number.offset / divisor}, Index{cut->minor});
  }

  std::optional<std::pair<Index, Index>> divide(const Index &number, AxisOf divisor) {
    if (ShapedType::isStatic(divisor.extent()))
      return divide(number, divisor.extent());
    const std::optional<Cut> cut = number.offset == 0 && number.stride == 1
                                       ? trace.digits.cut(number.digits, divisor)
                                       : std::nullopt;
    return cut ? std::optional(std::pair(Index{cut->major}, Index{cut->minor})) : std::nullopt;
  }

  /// The parallel loops, from the indices of the result.
  static Indices loopsOf(linalg::LinalgOp op, const Indices &indices) {
    Indices loops(op.getNumLoops());
    const AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
    for (const auto [expression, index] : llvm::zip_equal(map.getResults(), indices))
      if (auto loop = dyn_cast<AffineDimExpr>(expression))
        loops[loop.getPosition()] = index;
    return loops;
  }

  const Node *beforeCollapse(tensor::CollapseShapeOp op, const Indices &indices) {
    Indices parts(op.getSrcType().getRank());
    for (const auto [axes, index] : llvm::zip(op.getReassociationIndices(), indices)) {
      ArrayRef<int64_t> rest = axes;
      while (rest.size() > 1 && op.getSrcType().getDimSize(rest.front()) == 1)
        rest = rest.drop_front();
      parts[rest.front()] = index;
      for (const int64_t axis : llvm::reverse(rest.drop_front())) {
        const auto divided = divide(parts[rest.front()], AxisOf{op.getSrc(), axis});
        if (!divided)
          return nullptr;
        std::tie(parts[rest.front()], parts[axis]) = *divided;
      }
    }
    return element(op.getSrc(), parts);
  }

  const Node *beforeExpand(tensor::ExpandShapeOp op, const Indices &indices) {
    Indices joined;
    for (const ReassociationIndices &axes : op.getReassociationIndices()) {
      Index whole;
      for (const int64_t axis : axes) {
        const Index &part = indices[axis];
        const AxisOf along{op.getResult(), axis};
        const bool isStatic = ShapedType::isStatic(along.extent());
        if (along.extent() == 1)
          continue;
        if (whole.digits.empty() && (isStatic || whole.offset == 0)) {
          const int64_t before = isStatic ? whole.offset * along.extent() : 0;
          whole = {part.digits, before + part.offset, part.stride};
        } else if (whole.stride == 1 && part.covers(along) && (isStatic || whole.offset == 0)) {
          whole.digits.append(part.digits);
          whole.offset *= isStatic ? along.extent() : 0;
        } else {
          return nullptr;
        }
      }
      joined.push_back(whole);
    }
    return element(op.getSrc(), joined);
  }

  const Node *beforeSlice(tensor::ExtractSliceOp op, const Indices &indices) {
    const llvm::SmallBitVector dropped = op.getDroppedDims();
    const Index *next = indices.begin();
    Indices moved;
    std::optional<int> half;
    for (int64_t axis = 0; axis < op.getSourceType().getRank(); ++axis) {
      Index &index = moved.emplace_back(dropped[axis] ? Index() : *next++);
      const AxisOf source{op.getSource(), axis};
      const int64_t offset = op.getStaticOffsets()[axis], size = op.getStaticSizes()[axis],
                    stride = op.getStaticStrides()[axis];
      if (offset == 0 && stride == 1 && hasExtent(source, op.getMixedSizes()[axis]))
        continue;
      if (ShapedType::isDynamicShape({offset, size, stride, source.extent()}) || stride < 1 ||
          ShapedType::isDynamic(extentOf(index.digits)))
        return nullptr;
      const bool isHalf = chain.contains(op.getResult()) && !half && 2 * size == source.extent() &&
                          index.offset == 0 && index.stride == 1 &&
                          extentOf(index.digits) == size && hasSeveralReaders(op.getSource());
      if (isHalf && stride == 1 && offset % size == 0) {
        half = offset / size;
        index.digits.insert(index.digits.begin(), pairDigit());
      } else if (isHalf && stride == 2) {
        half = offset;
        index.digits.push_back(pairDigit());
      } else {
        index = {index.digits, offset + stride * index.offset, stride * index.stride};
      }
    }
    const Node *node = element(op.getSource(), moved);
    return half ? nodes.add({.kind = Half, .type = node->type, .operands = {node}, .half = *half})
                : node;
  }

  Digit *pairDigit() { return trace.pair = trace.pair ? trace.pair : trace.digits.make(2); }

  const Node *sumAt(const Indices &indices) {
    if (trace.sum)
      return refuse("an element behind it needs several of its sums");
    OpOperand *init = product.getDpsInitOperand(0);
    const Type type = getElementTypeOrSelf(init->get()), f32 = Float32Type::get(type.getContext());
    if (!isWideFloat(type))
      return refuse("its sum is in another type; allowed: f32, bf16 or f16");
    Iteration iteration{product, loopsOf(product, indices)};
    if (!addReductionLoops(iteration.loops))
      return refuse("its loops are not those of a matrix product");
    for (const Value added : addedBy(product)) {
      const Node *factor = scalarIn(iteration, added);
      if (!factor)
        return refuse("its operands are not indexed as those of a matrix product");
      trace.term = trace.term ? nodes.apply<arith::MulFOp>(type, {trace.term, factor}) : factor;
    }

    const Node *sum = trace.sum = nodes.add({Sum, f32});
    const Node *start = scope.startsAtZero ? nodes.constant(FloatAttr::get(f32, 0.0))
                                           : element(init->get(), indices);
    if (accumulates && start->value == init->get())
      trace.accumulator = init->get();
    else if (!isZero(start))
      sum = nodes.apply<arith::AddFOp>(f32, {sum, nodes.convert(start, f32)});
    return nodes.convert(sum, type);
  }

  bool addReductionLoops(Indices &loops) {
    OpOperand *init = product.getDpsInitOperand(0);
    const AffineMap map = product.getMatchingIndexingMap(init);
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return false;
    for (const auto [index, extent] : llvm::zip(map.getResults(), product.getShape(init)))
      if (index == 0 && extent != 1)
        return false;
    for (const auto [loop, kind] : llvm::enumerate(product.getIteratorTypesArray())) {
      if (map.isFunctionOfDim(loop) != (kind == utils::IteratorType::parallel))
        return false;
      if (kind == utils::IteratorType::parallel)
        continue;
      SmallVector<std::pair<Value, unsigned>> axes;
      product.mapIterationSpaceDimToAllOperandDims(loop, axes);
      if (axes.empty())
        return false;
      // The dynamic extent is the lowest.
      const auto [tensor, axis] = *std::ranges::max_element(
          axes, {}, [](const auto &of) { return AxisOf{of.first, of.second}.extent(); });
      loops[loop] = trace.digits.along({tensor, axis});
      trace.k.append(loops[loop].digits);
    }
    return true;
  }

  using Elements = SmallVector<std::pair<Indices, const Node *>, 1>;

  const Scope &scope;
  linalg::LinalgOp product;
  const SetVector<Value> &chain;
  Trace &trace;
  NodePool &nodes;
  DenseMap<Value, Elements> elements;
  DenseMap<Operation *, Elements> written;
  DenseMap<Value, const Node *> outerScalars;
  int count = 0;
  bool accumulates = false;
  std::string refusal;
};

} // namespace

bool isSum(linalg::LinalgOp op) {
  return op.getNumDpsInits() == 1 && op.getNumReductionLoops() != 0 &&
         op.getRegionOutputArgs().size() == 1 && !addedBy(op).empty();
}

Result<> traceProduct(const Scope &scope, Value root, bool mayAccumulate, Trace &trace) {
  return Tracer(scope, trace).run(root, mayAccumulate);
}

} // namespace tilegemm::fusion
