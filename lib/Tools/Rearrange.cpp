#include "Rearrange.h"

#include "tilegemm/Runtime/Matmul/Description.h"

#include <algorithm>
#include <cstring>

namespace tilegemm {
namespace {

// Padding holds NaN, so that a kernel which consumes it cannot get the right result.
constexpr int kPaddingByte = 0xFF;
// Only the start of a long gap is filled, which keeps a large stride cheap.
constexpr int64_t kMaxFilledGap = 256;

int64_t groupCount(const Tensor &tensor) { return tensor.rank == 3 ? tensor.shape[0] : 1; }
int64_t rowCount(const Tensor &tensor) { return tensor.shape[tensor.rank - 2]; }

int64_t groupBytes(const Tensor &tensor) {
  return tensor.rank == 3 ? tensor.strides[0] : spanBytes(tensor);
}

char *groupStart(const HostTensor &tensor, int64_t group) {
  return tensor.data() + group * tensor.view.strides[0];
}

/// Replaces `tensor` by one with the description `view`. `fill(from, to)` fills one group of it.
/// A group that is a hole in the file stays one.
template <typename Fill>
Result<> replace(HostTensor &tensor, const Tensor &view, Fill fill) {
  HostTensor replacement{view};
  if (tensor.memory) {
    TILEGEMM_TRY(replacement.allocate());
    UsedBytes used = tensor.memory->used();
    for (int64_t group = 0; !isEmpty(view) && group < groupCount(view); ++group)
      if (!used.isZero(groupStart(tensor, group), groupBytes(tensor.view)))
        fill(groupStart(tensor, group), groupStart(replacement, group));
  }
  tensor = std::move(replacement);
  return {};
}

Result<> shuffleWeights(HostTensor &weights) {
  Tensor view = weights.view;
  view.order = TileGemmOrderTiled16;
  int64_t stride = rowBytes(view);
  return replace(weights, view, [&](const char *from, char *to) {
    for (int64_t row = 0; row < rowCount(view); ++row)
      for (int64_t column = 0; column < stride; column += 16)
        std::memcpy(to + tiled16Offset(row, column, stride), from + row * stride + column, 16);
  });
}

Result<> shuffleScale(HostTensor &scale, const BoundTensor &bound, int64_t rows,
                      const Description &call, ScaleOrder order) {
  int64_t columns = ceilDiv(call.sizes.k, 32);
  int multiple = order == ScaleOrder::N32K8 ? 8 : 4;
  Tensor view = scale.view;
  view.order = order == ScaleOrder::N32K8 ? TileGemmOrderN32K8 : TileGemmOrderN32K4;
  view.shape[view.rank - 2] = ceilDiv(rows, 32) * 32;
  view.shape[view.rank - 1] = ceilDiv(columns, multiple) * multiple;
  setDenseStrides(view);
  int64_t rowStride = bound.rowStride, kStride = bound.kStride;
  return replace(scale, view, [&](const char *from, char *to) {
    std::memset(to, kPaddingByte, groupBytes(view));
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        to[shuffledScaleOffset(order, row, column, rowBytes(view))] =
            from[row * rowStride + column * kStride];
  });
}

bool isPlainMx(const std::optional<Scale> &scale) {
  return scale && scale->type == ElementType::E8M0 && scale->rowBlock == 1 && scale->kBlock == 32 &&
         scale->order == ScaleOrder::Strided;
}

Result<> preshuffle(HostProblem &problem, const Description &call, const Target &target) {
  TILEGEMM_TRY(preshuffleWeights(problem.tensors, "b", call, target));
  // Gathered rows take their scales one by one, which a shuffle would scatter.
  if (isPlainMx(call.problem.a.scale) && !call.problem.gathers())
    TILEGEMM_TRY(shuffleScale(problem.tensors.at("a_scale"), call.binding["a_scale"], call.sizes.m,
                              call, target.nativeScaleOrder));
  return {};
}

Result<> storeByColumns(HostTensor &scale) {
  Tensor view = scale.view;
  if (view.rank < 2 || view.order != TileGemmOrderPlain)
    return fail("a_scale is ", nameOf(static_cast<TileGemmOrder>(view.order)), " with shape ",
                formatShape(shapeOf(view)), "; allowed by columns: plain, with 2 or 3 axes");
  int64_t unit = unitBytes(view), rows = rowCount(view), columns = view.shape[view.rank - 1];
  view.strides[view.rank - 2] = unit;
  view.strides[view.rank - 1] = unit * rows;
  return replace(scale, view, [&](const char *from, char *to) {
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        std::memcpy(to + (column * rows + row) * unit, from + (row * columns + column) * unit,
                    unit);
  });
}

Result<> spreadRows(const std::string &name, HostTensor &tensor, int64_t stride) {
  Tensor view = tensor.view;
  int64_t bytes = rowBytes(view), rows = rowCount(view);
  if (stride < bytes || stride > kMaxRowStrideBytes)
    return fail(name, " has a row stride of ", stride, " bytes; allowed: ", bytes, " to ",
                kMaxRowStrideBytes);
  view.strides[0] = stride * rows;
  view.strides[view.rank - 2] = stride;
  return replace(tensor, view, [&](const char *from, char *to) {
    for (int64_t row = 0; row < rows; ++row) {
      char *start = to + row * stride;
      std::memcpy(start, from + row * bytes, bytes);
      if (row + 1 < rows)
        std::memset(start + bytes, kPaddingByte, std::min(stride - bytes, kMaxFilledGap));
    }
  });
}

} // namespace

Result<> preshuffleWeights(HostTensors &tensors, const std::string &name, const Description &call,
                           const Target &target) {
  Problem shuffled = call.problem;
  shuffled.b.order = WeightOrder::Tiled16;
  TILEGEMM_TRY(verifyProblem(shuffled));
  if (call.problem.b.order == WeightOrder::Plain)
    TILEGEMM_TRY(shuffleWeights(tensors.at(name)));
  if (isPlainMx(call.problem.b.scale))
    TILEGEMM_TRY(shuffleScale(tensors.at(name + "_scale"), call.binding["b_scale"], call.problem.n,
                              call, target.nativeScaleOrder));
  return {};
}

Result<> rearrange(HostProblem &problem, const ProblemOptions &options, const Target &target) {
  auto call = problem.describe();
  TILEGEMM_TRY(call);
  if (options.preshuffle)
    TILEGEMM_TRY(preshuffle(problem, *call, target));
  if (options.scalesByColumns) {
    if (!problem.tensors.contains("a_scale"))
      return fail("a_scale is to be stored by columns, but the tensor is missing");
    TILEGEMM_TRY(storeByColumns(problem.tensors.at("a_scale")));
  }
  for (const auto &[name, stride] : options.rowStrides)
    if (stride)
      TILEGEMM_TRY(spreadRows(name, problem.tensors.at(name), stride));
  TILEGEMM_TRY(problem.describe());
  return {};
}

} // namespace tilegemm
