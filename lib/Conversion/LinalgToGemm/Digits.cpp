#include "Digits.h"

#include "tilegemm/Support/Math.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilegemm::fusion {
namespace {

constexpr int64_t kDynamic = ShapedType::kDynamic;

/// Where an extent first appears: as a constant, as a value of type index, or as an axis.
struct Origin {
  int64_t constant = kDynamic;
  Value value;
  int64_t axis = -1;

  bool operator==(const Origin &) const = default;
};

Origin originOf(AxisOf of);

Origin originOf(OpFoldResult extent) {
  if (const std::optional<int64_t> constant = getConstantIntValue(extent))
    return {*constant};
  const auto value = cast<Value>(extent);
  if (auto dim = value.getDefiningOp<tensor::DimOp>();
      dim && dim.getConstantIndex() && dim.getSource().getType().hasRank())
    return originOf(AxisOf{dim.getSource(), *dim.getConstantIndex()});
  // torch keeps sizes as i64.
  if (auto back = value.getDefiningOp<arith::IndexCastOp>();
      back && back.getIn().getType().isInteger(64))
    if (auto there = back.getIn().getDefiningOp<arith::IndexCastOp>())
      return originOf(there.getIn());
  return {.value = value};
}

Origin originOf(AxisOf of) {
  Operation *op = of.tensor.getDefiningOp();
  // A long row of elementwise ops must not deepen the stack.
  for (; of.extent() == kDynamic && op; op = of.tensor.getDefiningOp()) {
    if (auto withDestination = dyn_cast<DestinationStyleOpInterface>(op))
      of.tensor = withDestination.getTiedOpOperand(cast<OpResult>(of.tensor))->get();
    else if ((op->hasTrait<OpTrait::Elementwise>() || isa<tensor::CastOp>(op)) &&
             isa<RankedTensorType>(op->getOperands().back().getType()))
      of.tensor = op->getOperands().back();
    else
      break;
  }
  if (of.extent() != kDynamic)
    return {of.extent()};
  if (auto empty = dyn_cast_or_null<tensor::EmptyOp>(op))
    return originOf(empty.getMixedSizes()[of.axis]);
  if (auto splat = dyn_cast_or_null<tensor::SplatOp>(op))
    return originOf(splat.getDynamicSizes()[splat.getType().getDynamicDimIndex(of.axis)]);
  if (auto expand = dyn_cast_or_null<tensor::ExpandShapeOp>(op))
    return originOf(expand.getMixedOutputShape()[of.axis]);
  if (auto slice = dyn_cast_or_null<tensor::ExtractSliceOp>(op))
    return originOf(slice.getSizes()[slice.getType().getDynamicDimIndex(of.axis)]);
  if (auto collapse = dyn_cast_or_null<tensor::CollapseShapeOp>(op))
    if (const ReassociationIndices axes = collapse.getReassociationIndices()[of.axis];
        axes.size() == 1)
      return originOf(AxisOf{collapse.getSrc(), axes.front()});
  return {.value = of.tensor, .axis = of.axis};
}

Value asValue(ImplicitLocOpBuilder &builder, OpFoldResult extent) {
  if (const std::optional<int64_t> constant = getConstantIntValue(extent))
    return arith::ConstantIndexOp::create(builder, *constant);
  return cast<Value>(extent);
}

OpFoldResult multiply(ImplicitLocOpBuilder &builder, OpFoldResult left, OpFoldResult right) {
  if (isOneInteger(left))
    return right;
  return arith::MulIOp::create(builder, asValue(builder, left), asValue(builder, right))
      .getResult();
}

OpFoldResult buildSize(ImplicitLocOpBuilder &builder, const Digit *digit) {
  if (digit->size != kDynamic)
    return builder.getIndexAttr(digit->size);
  if (digit->source.tensor)
    return buildExtent(builder, digit->source);
  const Value whole = asValue(builder, buildSize(builder, digit->parent));
  const Value divisor = builder.createOrFold<arith::MaxUIOp>(
      asValue(builder, buildSize(builder, digit->parent->minor)),
      asValue(builder, builder.getIndexAttr(1)));
  return arith::CeilDivUIOp::create(builder, whole, divisor).getResult();
}

bool staysTogether(const Digit *parent, const Digits &list) {
  for (size_t index = 0; index <= list.size(); ++index)
    if ((index > 0 && list[index - 1] == parent->major) !=
        (index < list.size() && list[index] == parent->minor))
      return false;
  return true;
}

Digit *findJoinable(ArrayRef<Digits *> lists) {
  for (const Digits *list : lists)
    for (const Digit *digit : *list)
      if (digit->parent && llvm::all_of(lists, [&](const Digits *other) {
            return staysTogether(digit->parent, *other);
          }))
        return digit->parent;
  return nullptr;
}

} // namespace

bool haveSameExtent(AxisOf first, AxisOf second) { return originOf(first) == originOf(second); }

bool hasExtent(AxisOf axis, OpFoldResult extent) { return originOf(axis) == originOf(extent); }

OpFoldResult buildExtent(ImplicitLocOpBuilder &builder, AxisOf axis) {
  if (axis.extent() != kDynamic)
    return builder.getIndexAttr(axis.extent());
  const Origin origin = originOf(axis);
  if (!origin.value)
    return asValue(builder, builder.getIndexAttr(origin.constant));
  if (origin.axis < 0)
    return origin.value;
  if (isa<MemRefType>(origin.value.getType()))
    return memref::DimOp::create(builder, origin.value, origin.axis).getResult();
  auto collapse = origin.value.getDefiningOp<tensor::CollapseShapeOp>();
  if (!collapse)
    return tensor::DimOp::create(builder, origin.value, origin.axis).getResult();
  OpFoldResult product = builder.getIndexAttr(1);
  const ReassociationIndices parts = collapse.getReassociationIndices()[origin.axis];
  for (const int64_t part : parts)
    product = multiply(builder, product, buildExtent(builder, AxisOf{collapse.getSrc(), part}));
  return product;
}

bool Index::covers(AxisOf axis) const {
  const bool countsBlocks = !digits.empty() && digits.front()->size == kDynamic &&
                            digits.front()->parent && digits.front()->parent->isRagged;
  return offset == 0 && stride == 1 && extentOf(digits) == axis.extent() && !countsBlocks;
}

bool Index::operator==(const Index &other) const {
  return offset == other.offset && stride == other.stride &&
         flatten(digits) == flatten(other.digits);
}

Digits flatten(ArrayRef<Digit *> digits) {
  Digits flat;
  for (Digit *digit : digits)
    flat.append(digit->major ? flatten(Digits{digit->major, digit->minor}) : Digits{digit});
  return flat;
}

Digits flatten(const Indices &indices) {
  Digits flat;
  for (const Index &index : indices)
    flat.append(flatten(index.digits));
  return flat;
}

Digits join(ArrayRef<Digits> lists) {
  Digits joined;
  for (const Digits &list : lists)
    joined.append(list);
  return joined;
}

void coarsen(ArrayRef<Digits *> lists) {
  for (Digits *list : lists)
    *list = flatten(*list);
  while (Digit *parent = findJoinable(lists)) {
    for (Digits *list : lists) {
      llvm::erase(*list, parent->minor);
      llvm::replace(*list, parent->major, parent);
    }
  }
}

int64_t extentOf(Digits digits) {
  coarsen(&digits);
  int64_t extent = 1;
  for (const Digit *digit : digits) {
    if (digit->size == kDynamic)
      return kDynamic;
    extent = saturatingProduct(extent, digit->size);
  }
  return extent;
}

OpFoldResult buildExtent(ImplicitLocOpBuilder &builder, Digits digits) {
  if (const int64_t extent = extentOf(digits); extent != kDynamic)
    return builder.getIndexAttr(extent);
  coarsen(&digits);
  OpFoldResult product = builder.getIndexAttr(1);
  for (const Digit *digit : digits)
    product = multiply(builder, product, buildSize(builder, digit));
  return product;
}

Index DigitPool::along(AxisOf axis) {
  if (axis.extent() == 1)
    return {};
  return {{&digits.emplace_back(Digit{axis.extent(), axis})}};
}

void DigitPool::split(Digit *digit, Digit minor, bool isRagged) {
  digit->isRagged = isRagged;
  digit->minor = &digits.emplace_back(minor);
  digit->major = make(digit->size == kDynamic ? kDynamic : ceilDiv(digit->size, minor.size));
  digit->major->parent = digit->minor->parent = digit;
}

std::optional<Cut> DigitPool::cut(Digits number, int64_t divisor) {
  if (divisor < 1)
    return std::nullopt;
  coarsen(&number);
  Digits minor;
  while (divisor > 1 && !number.empty()) {
    Digit *last = number.pop_back_val();
    // Only the first digit may stop short of a whole block, since none before it counts its values.
    const bool isFirst = number.empty(), isStatic = last->size != kDynamic;
    if (last->size == 0)
      return std::nullopt;
    if (isStatic && (divisor % last->size == 0 || (isFirst && last->size < divisor))) {
      minor.insert(minor.begin(), last);
      divisor /= last->size;
      continue;
    }
    const bool isExact = isStatic && last->size % divisor == 0;
    if (!isFirst && (last->major ? last->isRagged : !isExact))
      return std::nullopt;
    if (!last->major)
      split(last, {divisor}, !isExact);
    number.append({last->major, last->minor});
  }
  return Cut{number, minor};
}

std::optional<Cut> DigitPool::cut(Digits number, AxisOf divisor) {
  if (divisor.extent() != kDynamic)
    return cut(number, divisor.extent());
  coarsen(&number);
  while (!number.empty()) {
    Digit *last = number.pop_back_val();
    if (last->size == kDynamic && last->source.tensor && haveSameExtent(last->source, divisor))
      return Cut{number, {last}};
    if (last->major ? last->isRagged : last->size != kDynamic || !number.empty())
      break;
    if (!last->major)
      split(last, {kDynamic, divisor}, /*isRagged=*/false);
    number.append({last->major, last->minor});
  }
  return std::nullopt;
}

} // namespace tilegemm::fusion
