#include "Views.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace tilegemm::python {
namespace {

using Tensors = std::span<TileGemmTensor>;

struct Operand {
  Tensors data, scales;
  const char *scaling;
  bool isSwapped; ///< K is the second axis from the end.
};

Tensors owned(const TileGemmTensor *first, const TileGemmMatmul &matmul) {
  const size_t count = first ? std::max<int64_t>(matmul.groupCount, 1) : 0;
  return {const_cast<TileGemmTensor *>(first), count}; // NOLINT(*-const-cast)
}

bool canJoinRows(const TileGemmTensor &tensor, const Batch &batch) {
  const auto [matrices, rows] = batch;
  return tensor.rank == 3 && tensor.order == TileGemmOrderPlain && tensor.shape[0] == matrices &&
         tensor.shape[1] == rows &&
         (matrices == 1 || rows == 1 || tensor.strides[0] == rows * tensor.strides[1]);
}

/// Elements to a step along the last axis.
int64_t packing(const TileGemmTensor &tensor) { return tensor.type == TileGemmTypeE2M1 ? 2 : 1; }

bool isEmpty(const TileGemmTensor &tensor) {
  return std::count(tensor.shape, tensor.shape + tensor.rank, 0) > 0;
}

bool isPlainMatrix(const TileGemmTensor &tensor) {
  return tensor.rank >= 2 && tensor.order == TileGemmOrderPlain;
}

bool isTransposed(const TileGemmTensor &tensor) {
  const int last = tensor.rank - 1;
  return isPlainMatrix(tensor) && tensor.strides[last - 1] == 1 && tensor.shape[last - 1] > 1 &&
         (tensor.strides[last] != 1 || tensor.shape[last] == packing(tensor));
}

/// Under k_offsets, a scale of the operand's rank may also be [G, rows], in every layout.
bool mayBePerGroup(const Operand &operand, const TileGemmMatmul &matmul) {
  if (matmul.kind != TileGemmKindKOffsets || operand.scales.empty())
    return false;
  const TileGemmTensor &scale = operand.scales[0];
  return scale.rank == 2 && scale.shape[0] == matmul.groups->shape[0] - 1 &&
         scale.shape[1] == operand.data[0].shape[operand.isSwapped];
}

bool isView(const Operand &operand, const TileGemmMatmul &matmul) {
  auto agrees = [](const TileGemmTensor &tensor) {
    return isTransposed(tensor) || (isPlainMatrix(tensor) && isEmpty(tensor));
  };
  return std::ranges::all_of(operand.data, agrees) && !std::ranges::all_of(operand.data, isEmpty) &&
         !mayBePerGroup(operand, matmul);
}

void transpose(TileGemmTensor &tensor) {
  const int last = tensor.rank - 1;
  const int64_t rows = tensor.shape[last - 1];
  tensor.shape[last - 1] = tensor.shape[last] / packing(tensor);
  tensor.shape[last] = rows * packing(tensor);
  std::swap(tensor.strides[last - 1], tensor.strides[last]);
}

/// [G, N] is the same in every layout. With blocks stated, one matrix instead serves every group.
bool followsLayout(const TileGemmTensor &scale, const Operand &operand) {
  const std::string_view scaling = operand.scaling ? operand.scaling : "row";
  return isPlainMatrix(scale) && (scale.rank >= operand.data[0].rank || scaling != "row");
}

void transpose(const Operand &operand) {
  for (TileGemmTensor &tensor : operand.data)
    transpose(tensor);
  for (TileGemmTensor &scale : operand.scales)
    if (followsLayout(scale, operand))
      transpose(scale);
}

} // namespace

bool joinRows(TileGemmTensor &tensor, const Batch &batch) {
  if (!canJoinRows(tensor, batch))
    return false;
  const auto [matrices, rows] = batch;
  tensor = {.data = tensor.data,
            .type = tensor.type,
            .rank = 2,
            .shape = {matrices * rows, tensor.shape[2]},
            .strides = {tensor.strides[rows > 1 ? 1 : 0], tensor.strides[2]}};
  return true;
}

std::optional<Batch> joinBatch(TileGemmMatmul &matmul) {
  const Batch batch{matmul.a->shape[0], matmul.a->shape[1]};
  const bool isLayer =
      matmul.kind == TileGemmKindDense && matmul.layout != TileGemmLayoutTN && matmul.b->rank == 2;
  if (!isLayer || !canJoinRows(*matmul.a, batch))
    return std::nullopt;
  for (TileGemmTensor &scale : owned(matmul.aScale, matmul))
    if (scale.rank > 1 && !joinRows(scale, batch))
      return std::nullopt;
  joinRows(owned(matmul.a, matmul)[0], batch);
  // An input that cannot be joined may still broadcast. If not, the runtime refuses it.
  for (const TileGemmNamedTensor &input : std::span(matmul.tensors, matmul.tensorCount))
    joinRows(owned(input.tensor, matmul)[0], batch);
  return batch;
}

void describeAsStored(TileGemmMatmul &matmul) {
  const Operand a{owned(matmul.a, matmul), owned(matmul.aScale, matmul), matmul.aScaling,
                  matmul.layout == TileGemmLayoutTN};
  const Operand b{owned(matmul.b, matmul), owned(matmul.bScale, matmul), matmul.bScaling,
                  matmul.layout != TileGemmLayoutNT};
  const bool turnsA = isView(a, matmul), turnsB = isView(b, matmul);
  const bool swapsA = a.isSwapped != turnsA, swapsB = b.isSwapped != turnsB;
  if (swapsA && !swapsB)
    return; // No layout has K first in `a` alone.
  if (turnsA)
    transpose(a);
  if (turnsB)
    transpose(b);
  matmul.layout = swapsA ? TileGemmLayoutTN : (swapsB ? TileGemmLayoutNN : TileGemmLayoutNT);
}

} // namespace tilegemm::python
