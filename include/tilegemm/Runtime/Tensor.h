// Small questions about the C API's tensor description.
#pragma once

#include "tilegemm-c/Runtime.h"
#include "tilegemm/Ops/Matmul/Problem.h" // For the limits, which hold for every kernel.
#include "tilegemm/Support/Math.h"

#include <span>
#include <string>

namespace tilegemm {

using Tensor = TileGemmTensor;
using NamedTensor = TileGemmNamedTensor;

template <>
struct Names<TileGemmOrder> {
  static constexpr std::array all{"plain", "tiled16", "n32k8", "n32k4"};
};

constexpr int64_t roundUp(int64_t value, int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}

inline ElementType typeOf(const Tensor &tensor) { return static_cast<ElementType>(tensor.type); }

inline int64_t addressOf(const Tensor &tensor) { return reinterpret_cast<intptr_t>(tensor.data); }

inline std::span<const int64_t> shapeOf(const Tensor &tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.rank)};
}

/// The last stride of a dense tensor: 1 for E2M1.
inline int64_t unitBytes(const Tensor &tensor) { return (bitWidth(typeOf(tensor)) + 7) / 8; }

/// The extent in steps of the axis's stride. Along the last axis, a step of E2M1 is a pair.
inline int64_t stepCount(const Tensor &tensor, int axis) {
  const bool isPacked = axis == tensor.rank - 1 && typeOf(tensor) == ElementType::E2M1;
  return isPacked ? ceilDiv(tensor.shape[axis], 2) : tensor.shape[axis];
}

inline bool isEmpty(const Tensor &tensor) {
  for (int axis = 0; axis < tensor.rank; ++axis)
    if (tensor.shape[axis] == 0)
      return true;
  return false;
}

/// The bytes of the last axis when it is contiguous.
int64_t rowBytes(const Tensor &tensor);

/// From the first byte to just past the last.
int64_t spanBytes(const Tensor &tensor);

void setDenseStrides(Tensor &tensor);

/// It has no data.
Tensor denseTensor(ElementType type, std::span<const int64_t> shape);

/// The largest power of two up to `most`, itself one, that divides the address of every row.
int rowAlignmentOf(const Tensor &tensor, int most);

/// For example `[2, 16]`.
std::string formatShape(std::span<const int64_t> shape);

/// Refuses unknown enumerators, negative strides and sizes that could overflow.
Result<> verifyTensor(std::string_view name, const Tensor &tensor);

/// Refuses a list with a null pointer in it, or a tensor that `verifyTensor` refuses.
Result<> verifyNamedList(const NamedTensor *tensors, int64_t count);

/// Refuses an address, or a stride of the first `axes` axes, that is not a multiple of `bytes`.
/// Strides of axes with one element are never used, so they may be anything.
Result<> verifyAlignment(std::string_view name, const Tensor &tensor, int64_t bytes, int axes);

/// Whether two tensors may have a byte in common. Columns side by side in one matrix have none, and
/// nor has a tensor without data.
bool overlap(const Tensor &first, const Tensor &second);

/// Refuses a workspace of `bytes` bytes that overlaps the tensor `name`.
Result<> verifyWorkspaceIsApart(void *workspace, int64_t bytes, std::string_view name,
                                const Tensor &tensor);

} // namespace tilegemm
