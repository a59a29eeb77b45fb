// Small questions about the C API's tensor description.
#pragma once

#include "tilegemm-c/Runtime.h"
#include "tilegemm/Config/Names.h"

#include <span>
#include <string>

namespace tilegemm {

using Tensor = TileGemmTensor;
using Matmul = TileGemmMatmul;

template <>
struct Names<TileGemmOrder> {
  static constexpr std::array all{"plain", "tiled16", "n32k8", "n32k4"};
};

struct TensorField {
  const char *name;
  const Tensor *Matmul::*member;
};

constexpr std::array<TensorField, 7> kTensorFields{{{"a", &Matmul::a},
                                                    {"b", &Matmul::b},
                                                    {"out", &Matmul::out},
                                                    {"a_scale", &Matmul::aScale},
                                                    {"b_scale", &Matmul::bScale},
                                                    {"bias", &Matmul::bias},
                                                    {"the index tensor", &Matmul::groups}}};

/// What a field of a checked `matmul` points to: no tensor, one, or one for each group of a table.
inline std::span<const Tensor> tensorsOf(const Matmul &matmul, const TensorField &field) {
  const bool perGroup = matmul.kind == TileGemmKindGroupTable && field.member != &Matmul::groups;
  const Tensor *first = matmul.*field.member;
  return {first, static_cast<size_t>(!first ? 0 : (perGroup ? matmul.groupCount : 1))};
}

constexpr int64_t divideRoundingUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

inline ElementType typeOf(const Tensor &tensor) { return static_cast<ElementType>(tensor.type); }

inline std::span<const int64_t> shapeOf(const Tensor &tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.rank)};
}

/// The last stride of a dense tensor: 1 for E2M1.
inline int64_t unitBytes(const Tensor &tensor) { return (bitWidth(typeOf(tensor)) + 7) / 8; }

/// The bytes of the last axis when it is contiguous.
int64_t rowBytes(const Tensor &tensor);

bool isEmpty(const Tensor &tensor);

/// From the first byte to just past the last.
int64_t spanBytes(const Tensor &tensor);

void setDenseStrides(Tensor &tensor);

/// For example `[2, 16]`.
std::string formatShape(std::span<const int64_t> shape);

/// Refuses unknown enumerators, negative strides and sizes that could overflow.
Result<> verifyTensor(std::string_view name, const Tensor &tensor);

/// Refuses a null address for a tensor that has elements.
Result<> verifyHasData(const Matmul &matmul);

/// Refuses an address, or a stride of the first `axes` axes, that is not a multiple of `bytes`.
/// Strides of axes with one element are never used, so they may be anything.
Result<> verifyAlignment(std::string_view name, const Tensor &tensor, int64_t bytes, int axes);

} // namespace tilegemm
