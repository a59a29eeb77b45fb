// Other views of the same memory, which let a kernel read transposes and batches in place.
#pragma once

#include "tilegemm-c/Runtime.h"

#include <array>
#include <optional>

namespace tilegemm::python {

/// The number of matrices in a batch, and the rows of each.
using Batch = std::array<int64_t, 2>;

/// Makes one matrix of a tensor that has this batch, if one stride leads through all its rows.
bool joinRows(TileGemmTensor &tensor, const Batch &batch);

/// Joins the rows of a dense layer's activations [B, M, K] and of their scales, if both allow it.
/// Python sees to the other batches, at some cost. The caller must own the tensors.
std::optional<Batch> joinBatch(TileGemmMatmul &matmul);

/// Describes the same product in the layout that its operands have in memory, if there is one.
/// It changes the tensors that `matmul` points to, which the caller must own.
void describeAsStored(TileGemmMatmul &matmul);

} // namespace tilegemm::python
