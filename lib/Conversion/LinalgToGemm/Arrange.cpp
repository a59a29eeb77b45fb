#include "Arrange.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilegemm::fusion {
namespace {

constexpr const char *kNoView = "a tensor would need a copy; allowed on memrefs: a view";

ShapedType typeOf(Value tensor) { return cast<ShapedType>(tensor.getType()); }

SmallVector<int64_t> shapeOf(const Axes &axes) {
  return llvm::to_vector_of<int64_t>(llvm::map_range(axes, extentOf));
}

void coarsenTogether(ArrayRef<Axes *> tensors) {
  SmallVector<Digits *> lists;
  for (Axes *axes : tensors)
    llvm::append_range(lists, llvm::make_pointer_range(*axes));
  coarsen(lists);
}

Axes oneAxisForEach(const Digits &digits) {
  return llvm::map_to_vector<4>(digits, [](Digit *digit) { return Digits{digit}; });
}

/// The runs of axes that have the same digits on both sides of a reshape. A unit axis joins the run
/// before it.
std::array<SmallVector<ReassociationIndices>, 2> commonRuns(const Axes &from, const Axes &to) {
  std::array<SmallVector<ReassociationIndices>, 2> runs;
  const std::array sides{&from, &to};
  std::array<size_t, 2> axis{}, digits{};
  auto take = [&](int side) {
    digits[side] += (*sides[side])[axis[side]].size();
    runs[side].back().push_back(static_cast<int64_t>(axis[side]++));
  };
  for (const size_t all = join(from).size(); digits[0] < all;) {
    const size_t before = digits[0];
    runs[0].emplace_back();
    runs[1].emplace_back();
    while (digits[0] == before || digits[0] != digits[1])
      take(digits[1] < digits[0] ? 1 : 0);
    for (const int side : {0, 1})
      while (axis[side] < sides[side]->size() && (*sides[side])[axis[side]].empty())
        take(side);
  }
  return runs;
}

} // namespace

Axes axesOf(const Indices &indices) {
  return llvm::map_to_vector<4>(indices, [](const Index &index) { return flatten(index.digits); });
}

Result<Value> Arranger::arrange(const Node *node, Axes axes) {
  if (axes.empty() && (node->kind == Node::Kind::Scalar || node->kind == Node::Kind::Constant))
    return hold(node);
  if (node->kind == Node::Kind::Load && flatten(node->indices) == flatten(join(axes)))
    return reshape(slice(node), axesOf(node->indices), axes);
  if (!onBuffers)
    return compute(node, axes);
  return node->kind == Node::Kind::Load ? transposeView(node, axes) : fail(kNoView);
}

Value Arranger::makeEmpty(const Axes &axes, Type element) {
  SmallVector<OpFoldResult> shape;
  for (const Digits &digits : axes)
    shape.push_back(buildExtent(builder, digits));
  return tensor::EmptyOp::create(builder, shape, element);
}

void Arranger::release() {
  for (const Value buffer : allocated)
    memref::DeallocOp::create(builder, buffer);
}

Value Arranger::hold(const Node *scalar) {
  const auto type = RankedTensorType::get({}, scalar->type);
  if (!onBuffers && scalar->constant)
    return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, scalar->constant));
  if (!onBuffers)
    return tensor::FromElementsOp::create(builder, type, scalar->value);
  NodeValues known;
  const Value buffer =
      allocated.emplace_back(memref::AllocOp::create(builder, MemRefType::get({}, scalar->type)));
  memref::StoreOp::create(builder, buildScalar(builder, scalar, known), buffer);
  return buffer;
}

/// The part of its tensor that a load reads.
Value Arranger::slice(const Node *load) {
  auto isWhole = [&](size_t axis) {
    const Index &index = load->indices[axis];
    const int64_t extent = extentOf(index.digits);
    return index.offset == 0 && index.stride == 1 &&
           (ShapedType::isDynamic(extent) || extent == typeOf(load->value).getDimSize(axis));
  };
  if (llvm::all_of(llvm::seq(load->indices.size()), isWhole))
    return load->value;
  SmallVector<OpFoldResult> offsets, sizes, strides;
  for (const Index &index : load->indices) {
    offsets.push_back(builder.getIndexAttr(index.offset));
    sizes.push_back(buildExtent(builder, index.digits));
    strides.push_back(builder.getIndexAttr(index.stride));
  }
  if (onBuffers)
    return memref::SubViewOp::create(builder, load->value, offsets, sizes, strides);
  return tensor::ExtractSliceOp::create(builder, load->value, offsets, sizes, strides);
}

Result<Value> Arranger::reshape(Value tensor, Axes from, Axes to) {
  coarsenTogether({&from, &to});
  if (from == to && succeeded(verifyCompatibleShape(typeOf(tensor).getShape(), shapeOf(to))))
    return tensor;
  const auto [sourceRuns, resultRuns] = commonRuns(from, to);
  const Result<Value> joined = castTo(tensor, shapeOf(from)).and_then([&](Value source) {
    return collapse(source, sourceRuns);
  });
  return joined.and_then([&](Value source) { return expand(source, resultRuns, to); });
}

/// Blocks that count further than their axis make shapes differ.
Result<Value> Arranger::castTo(Value tensor, ArrayRef<int64_t> shape) {
  if (typeOf(tensor).getShape() == shape)
    return tensor;
  if (failed(verifyCompatibleShape(typeOf(tensor).getShape(), shape)))
    return fail("a tensor has blocks that do not divide its axis");
  if (onBuffers)
    return memref::CastOp::create(builder, typeOf(tensor).clone(shape), tensor).getResult();
  return tensor::CastOp::create(builder, typeOf(tensor).clone(shape), tensor).getResult();
}

Result<Value> Arranger::collapse(Value tensor, ArrayRef<ReassociationIndices> axes) {
  if (typeOf(tensor).getRank() == std::ssize(axes))
    return tensor;
  if (!onBuffers)
    return tensor::CollapseShapeOp::create(builder, tensor, axes).getResult();
  if (!memref::CollapseShapeOp::isGuaranteedCollapsible(cast<MemRefType>(tensor.getType()), axes))
    return fail(kNoView);
  return memref::CollapseShapeOp::create(builder, tensor, axes).getResult();
}

Result<Value> Arranger::expand(Value tensor, ArrayRef<ReassociationIndices> axes, const Axes &to) {
  const SmallVector<int64_t> shape = shapeOf(to);
  SmallVector<int64_t> joined;
  for (const ReassociationIndices &run : axes) {
    const ArrayRef<int64_t> parts = ArrayRef(shape).slice(run.front(), run.size());
    joined.push_back(ShapedType::isDynamicShape(parts) ? ShapedType::kDynamic
                                                       : ShapedType::getNumElements(parts));
  }
  const Result<Value> source = castTo(tensor, joined);
  if (!source || axes.size() == to.size())
    return source;
  SmallVector<OpFoldResult> extents;
  for (const Digits &digits : to)
    extents.push_back(buildExtent(builder, digits));
  if (!onBuffers)
    return tensor::ExpandShapeOp::create(builder, typeOf(tensor).clone(shape), *source, axes,
                                         extents)
        .getResult();
  const FailureOr<MemRefType> type =
      memref::ExpandShapeOp::computeExpandedType(cast<MemRefType>(source->getType()), shape, axes);
  if (failed(type))
    return fail(kNoView);
  return memref::ExpandShapeOp::create(builder, *type, *source, axes, extents).getResult();
}

Result<Value> Arranger::transposeView(const Node *load, Axes axes) {
  Axes stored = axesOf(load->indices);
  coarsenTogether({&stored, &axes});
  const Digits from = join(stored), to = join(axes);
  if (!std::ranges::is_permutation(from, to))
    return fail(kNoView);
  const Result<Value> parted = reshape(slice(load), stored, oneAxisForEach(from));
  TILEGEMM_TRY(parted);
  SmallVector<unsigned> order;
  for (Digit *digit : to)
    order.push_back(llvm::find(from, digit) - from.begin());
  const auto map = AffineMapAttr::get(AffineMap::getPermutationMap(order, builder.getContext()));
  return reshape(memref::TransposeOp::create(builder, *parted, map), oneAxisForEach(to), axes);
}

/// With one loop for each digit, every load is a plain transpose or broadcast.
Result<Value> Arranger::compute(const Node *node, Axes axes) {
  const SmallVector<const Node *> loads = llvm::filter_to_vector(
      node->all(), [](const Node *part) { return part->kind == Node::Kind::Load; });
  SmallVector<Axes, 2> stored;
  for (const Node *load : loads)
    stored.push_back(axesOf(load->indices));
  SmallVector<Axes *> tensors(llvm::make_pointer_range(stored));
  tensors.push_back(&axes);
  coarsenTogether(tensors);

  const Digits loops = join(axes);
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (const auto [load, own] : llvm::zip_equal(loads, stored)) {
    SmallVector<AffineExpr> indices;
    for (Digit *digit : join(own)) {
      if (!llvm::is_contained(loops, digit))
        return fail("a tensor varies along a loop that its place in gemm.matmul has no axis for");
      indices.push_back(builder.getAffineDimExpr(llvm::find(loops, digit) - loops.begin()));
    }
    const Result<Value> input = reshape(slice(load), own, oneAxisForEach(join(own)));
    TILEGEMM_TRY(input);
    inputs.push_back(*input);
    maps.push_back(AffineMap::get(loops.size(), 0, indices, builder.getContext()));
  }
  maps.push_back(builder.getMultiDimIdentityMap(loops.size()));
  const Value empty = makeEmpty(oneAxisForEach(loops), node->type);
  auto generic = linalg::GenericOp::create(
      builder, empty.getType(), inputs, empty, maps,
      SmallVector<utils::IteratorType>(loops.size(), utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location place, ValueRange scalars) {
        ImplicitLocOpBuilder body(place, inner);
        NodeValues known;
        for (const auto [load, scalar] : llvm::zip(loads, scalars))
          known[load] = scalar;
        linalg::YieldOp::create(body, buildScalar(body, node, known));
      });
  return reshape(generic.getResult(0), oneAxisForEach(loops), axes);
}

} // namespace tilegemm::fusion
