#include "Placement.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

constexpr int kShuffledScaleRows = 32;
constexpr int kWordBytes = 4;
/// aiter's shuffle takes rows of whole 32 bytes, so weights may have been padded to those. Kernels
/// step over the padding by the row stride, and never read it.
constexpr int kShuffledRowBytes = 32;

bool isShuffledScale(const TensorSpec &spec) {
  return isScaleStorage(spec.storage) && isShuffled(spec.storage) && spec.axes.size() >= 2;
}

/// The rule for `axis` of a tensor, which may lack the signature's first axes.
const Axis &ruleOf(const TensorSpec &spec, const Tensor &view, int axis) {
  return spec.axes[spec.axes.size() - view.rank + axis];
}

/// A shuffled scale has its blocks along K last, whatever order the signature gives its axes.
struct ShuffledScale {
  ShuffledScale(const TensorSpec &spec, const Shapes &shapes)
      : isSwapped(spec.axes.back().stride == Field::RowStride),
        rows(shapes.extent(spec.axes.end()[isSwapped ? -1 : -2])),
        columns(shapes.extent(spec.axes.end()[isSwapped ? -2 : -1])),
        columnMultiple(spec.storage == Storage::N32K8 ? 8 : 4) {}

  bool isSwapped;
  int64_t rows, columns;
  int columnMultiple;
};

Result<> matchShuffledScale(const TensorSpec &spec, Tensor view, Shapes &shapes) {
  const ShuffledScale scale(spec, shapes);
  const Tensor given = view;
  if (view.rank >= 2) {
    int64_t &rows = view.shape[view.rank - 2], &columns = view.shape[view.rank - 1];
    const bool isPadded = rows >= scale.rows && rows % kShuffledScaleRows == 0 &&
                          columns >= scale.columns && columns % scale.columnMultiple == 0;
    rows = scale.isSwapped ? scale.columns : scale.rows;
    columns = scale.isSwapped ? scale.rows : scale.columns;
    if (isPadded && shapes.match(spec, shapeOf(view)))
      return {};
  }
  const int64_t groups = spec.axes.size() > 2 ? shapes.extent(spec.axes.front()) : 1;
  return fail(spec.name, " has shape ", formatShape(shapeOf(given)), "; allowed in the order ",
              nameOf(spec.storage), ": [", groups > 1 ? concat(groups, ", ") : "", scale.rows, ", ",
              scale.columns, "], padded to multiples of ", kShuffledScaleRows, " rows and ",
              scale.columnMultiple, " columns");
}

Result<> matchShuffledWeights(const TensorSpec &spec, Tensor view, Shapes &shapes) {
  const int64_t columns = shapes.extent(spec.axes.back());
  const int64_t multiple = kShuffledRowBytes * 8 / bitWidth(spec.type);
  if (int64_t &found = view.shape[view.rank - 1];
      columns > 0 && found == roundUp(columns, multiple))
    found = columns;
  return shapes.match(spec, shapeOf(view));
}

TileGemmOrder orderOf(Storage storage) {
  switch (storage) {
  case Storage::Tiled16:
    return TileGemmOrderTiled16;
  case Storage::N32K8:
    return TileGemmOrderN32K8;
  case Storage::N32K4:
    return TileGemmOrderN32K4;
  default:
    return TileGemmOrderPlain;
  }
}

Result<> verifyFormat(const TensorSpec &spec, const Tensor &view) {
  TILEGEMM_TRY(verifyTensor(spec.name, view));
  if (typeOf(view) != spec.type)
    return verifyType(spec.name, typeOf(view), std::array{spec.type});
  if (view.order != orderOf(spec.storage))
    return fail(spec.name, " has the order ", nameOf(static_cast<TileGemmOrder>(view.order)),
                "; allowed: ", nameOf(orderOf(spec.storage)));
  return {};
}

Result<> verifyRowLength(const TensorSpec &spec, const Tensor &view, int alignment) {
  const int bits = bitWidth(spec.type);
  if (view.rank == 0 || spec.axes.back().stride ||
      (view.shape[view.rank - 1] * bits & (alignment * 8 - 1)) == 0)
    return {};
  return fail(spec.name, " has ", view.shape[view.rank - 1],
              " elements on its contiguous axis; allowed: a multiple of ", alignment * 8 / bits,
              " (", alignment, " bytes)");
}

Result<> verifyRowStride(const TensorSpec &spec, int64_t stride, int64_t rowBytes, int64_t most) {
  if (rowBytes > most)
    return fail(spec.name, " has rows of ", rowBytes, " bytes; allowed: at most ", most);
  if (isShuffled(spec.storage) && stride != rowBytes)
    return fail(spec.name, " has a row stride of ", stride, " bytes; allowed in the order ",
                nameOf(spec.storage), ": dense rows of ", rowBytes);
  if (stride < rowBytes || stride > most)
    return fail(spec.name, " has a row stride of ", stride, " bytes; allowed: ", rowBytes, " to ",
                most);
  return {};
}

/// Goes outwards from the last axis. `dense` is the stride that leaves no gap before the next one.
Result<> placeAxes(const TensorSpec &spec, BoundTensor &tensor) {
  const Tensor &view = tensor.view;
  const bool hasElements = !isEmpty(view);
  int64_t dense = unitBytes(view);
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    const std::optional<Field> field = ruleOf(spec, view, axis).stride;
    const bool isStepped = hasElements && stepCount(view, axis) > 1;
    const int64_t stride = isStepped ? view.strides[axis] : dense;
    if (!field && stride != dense)
      return fail(spec.name, " has a stride of ", stride, " bytes on ",
                  axis == view.rank - 1 ? "its last axis" : concat("axis ", axis),
                  "; allowed: ", dense, " (contiguous)");
    if (field == Field::RowStride && !isScaleStorage(spec.storage))
      TILEGEMM_TRY(verifyRowStride(spec, stride, dense, tensor.mostRowStride));
    if (field && (isStepped || field != Field::GroupStride))
      tensor.stride(*field) = stride;
    dense = saturatingProduct(stride, stepCount(view, axis));
  }
  return {};
}

/// A scale's axes may lie in any order, so what is dense does not follow from their places. A block
/// that covers its whole axis is never stepped past.
void settleScaleStrides(const TensorSpec &spec, BoundTensor &tensor) {
  const Tensor &view = tensor.view;
  auto settle = [&](Field field, int64_t dense) -> int64_t {
    for (int axis = 0; axis < view.rank; ++axis) {
      const Axis &rule = ruleOf(spec, view, axis);
      if (rule.stride != field)
        continue;
      if (view.shape[axis] <= 1 || isEmpty(view))
        tensor.stride(field) = rule.block == kWholeAxis ? 0 : dense;
      return view.shape[axis];
    }
    return 1;
  };
  const int64_t unit = unitBytes(view), columns = settle(Field::KStride, unit);
  settle(Field::RowStride, tensor.kStride == unit ? unit * columns : unit);
}

Result<> verifyScaleStrides(const TensorSpec &spec, const BoundTensor &tensor) {
  if (tensor.rowStride > kMaxScaleRowStrideBytes)
    return fail(spec.name, " has a stride of ", tensor.rowStride,
                " bytes from row to row; allowed: at most ", kMaxScaleRowStrideBytes);
  const int64_t offsets =
      (isEmpty(tensor.view) ? 0 : addressOf(tensor.view)) | tensor.groupStride | tensor.rowStride;
  if (spec.storage == Storage::Words && (tensor.kStride > 1 || offsets % kWordBytes != 0 ||
                                         (tensor.kStride == 0 && spec.axes.back().stride)))
    return fail(spec.name, " is at address ", tensor.view.data, " with strides of ",
                formatShape(std::array{tensor.groupStride, tensor.rowStride, tensor.kStride}),
                " bytes; allowed: contiguous along K, in rows aligned to 4 bytes");
  return {};
}

Result<> placeShuffledScale(const TensorSpec &spec, BoundTensor &tensor) {
  const Tensor &view = tensor.view;
  tensor.kStride = unitBytes(view);
  tensor.rowStride = rowBytes(view);
  if (isEmpty(view))
    return {};
  if (view.strides[view.rank - 1] != tensor.kStride)
    return fail(spec.name, " has a stride of ", view.strides[view.rank - 1],
                " bytes on its last axis; allowed: ", tensor.kStride, " (contiguous)");
  if (view.rank > 2 && view.shape[0] > 1)
    tensor.groupStride = view.strides[0];
  TILEGEMM_TRY(
      verifyRowStride(spec, view.strides[view.rank - 2], tensor.rowStride, tensor.mostRowStride));
  return verifyAlignment(spec.name, view, kChunkBytes, view.rank - 2);
}

Result<> placePlainOrTiled(const TensorSpec &spec, BoundTensor &tensor) {
  const Tensor &view = tensor.view;
  const int alignment = std::max(spec.alignment, static_cast<int>(unitBytes(view)));
  TILEGEMM_TRY(verifyRowLength(spec, view, alignment));
  TILEGEMM_TRY(placeAxes(spec, tensor));
  const bool hasContiguousRows = view.rank > 0 && !spec.axes.back().stride;
  if (isScaleStorage(spec.storage) && !hasContiguousRows)
    settleScaleStrides(spec, tensor);
  return verifyAlignment(spec.name, view, alignment, view.rank - (hasContiguousRows ? 1 : 0));
}

/// Taken from the smallest stride up, each axis must step over all that the ones before it span.
Result<> verifyNoOverlap(const TensorSpec &spec, const Tensor &view) {
  if (isEmpty(view))
    return {};
  std::array<int, TILEGEMM_MAX_RANK> order{};
  const std::span axes = std::span(order).first(view.rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::sort(axes, {}, [&](int axis) { return std::pair(view.strides[axis], -axis); });
  int64_t spanned = unitBytes(view);
  for (const int axis : axes) {
    if (stepCount(view, axis) == 1)
      continue;
    if (view.strides[axis] < spanned)
      return fail(spec.name, " has a stride of ", view.strides[axis], " bytes on axis ", axis,
                  ", so its elements overlap; allowed for a tensor that is written: at least ",
                  spanned);
    spanned += (stepCount(view, axis) - 1) * view.strides[axis];
  }
  return {};
}

} // namespace

Result<> matchShape(const TensorSpec &spec, const Tensor &view, Shapes &shapes) {
  if (isShuffledScale(spec))
    return matchShuffledScale(spec, view, shapes);
  if (spec.storage == Storage::Tiled16 && view.rank > 0 && !spec.axes.empty())
    return matchShuffledWeights(spec, view, shapes);
  return shapes.match(spec, shapeOf(view));
}

Result<> placeTensor(const TensorSpec &spec, Shapes &shapes, BoundTensor &tensor) {
  TILEGEMM_TRY(verifyFormat(spec, tensor.view));
  TILEGEMM_TRY(matchShape(spec, tensor.view, shapes));
  tensor.groupStride = tensor.rowStride = tensor.kStride = 0;
  TILEGEMM_TRY(isShuffledScale(spec) ? placeShuffledScale(spec, tensor)
                                     : placePlainOrTiled(spec, tensor));
  if (tensor.kStride > kMaxScaleKStrideBytes)
    return fail(spec.name, " has a stride of ", tensor.kStride, " bytes along K; allowed: at most ",
                kMaxScaleKStrideBytes);
  if (isScaleStorage(spec.storage))
    TILEGEMM_TRY(verifyScaleStrides(spec, tensor));
  return spec.access == Access::Read ? Result<>() : verifyNoOverlap(spec, tensor.view);
}

Result<Tensor> denseTensorFor(const TensorSpec &spec, const Shapes &shapes) {
  std::vector<int64_t> shape = shapes.shapeOf(spec);
  if (const auto unknown = std::ranges::find(shape, kUnknownExtent); unknown != shape.end())
    return fail("the tensor ", spec.name, " is missing, and no other tensor gives its size ",
                spec.axes[unknown - shape.begin()].size);
  if (isShuffledScale(spec)) {
    const ShuffledScale scale(spec, shapes);
    shape.end()[-2] = roundUp(scale.rows, kShuffledScaleRows);
    shape.back() = roundUp(scale.columns, scale.columnMultiple);
  }
  Tensor tensor = denseTensor(spec.type, shape);
  tensor.order = orderOf(spec.storage);
  return tensor;
}

bool stepsAlong(const TensorSpec &spec, const Tensor &view, Field stride) {
  for (int axis = 0; axis < view.rank; ++axis)
    if (ruleOf(spec, view, axis).stride == stride)
      return view.shape[axis] > 1 && !isEmpty(view);
  return false;
}

} // namespace tilegemm
