// Checks tensors against a kernel's signature, and gives their places in the terms of its
// arguments.
#pragma once

#include "tilegemm/Abi/Shapes.h"
#include "tilegemm/Runtime/Tensor.h"

namespace tilegemm {

struct BoundTensor {
  std::string name;
  Tensor view{};
  /// In bytes. Where an axis has one entry, the group stride is 0 and the others are dense.
  int64_t groupStride = 0, rowStride = 0, kStride = 0;
  /// Whoever knows that the kernel's offsets hold more may raise this before binding.
  int64_t mostRowStride = kMaxRowStrideBytes;

  int64_t &stride(Field field);
  int64_t stride(Field field) const { return const_cast<BoundTensor *>(this)->stride(field); }

  template <typename T = char>
  T *data() const {
    return static_cast<T *>(view.data);
  }
};

struct Binding {
  std::vector<BoundTensor> tensors; ///< In the signature's order.
  Shapes shapes{{}};

  /// An absent tensor has a null address and strides of 0.
  const BoundTensor &operator[](std::string_view name) const;
};

/// Takes the names and views of `tensors`, in any order. Reads no data, and lets addresses be null.
Result<Binding> bindTensors(const Signature &signature, std::vector<BoundTensor> tensors);

/// A blocked axis cannot be checked until its size is known. For a signature that does not list
/// its tensors in such an order, this checks the shapes again, and that each size was found.
Result<> verifySizesAreSettled(const Signature &signature, Binding &binding);

/// A dense tensor without data for each one that the kernel writes and `given` lacks.
Result<std::vector<BoundTensor>> describeResults(const Signature &signature,
                                                 std::vector<BoundTensor> given);

/// Whether more than one entry lies along the axis that `stride` steps along.
bool stepsAlong(const TensorSpec &spec, const Tensor &view, Field stride);

/// Refuses a null address for a tensor that has elements.
Result<> verifyHasData(const Binding &binding);

} // namespace tilegemm
