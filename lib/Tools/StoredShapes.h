// Shapes in which files store weights and scales with more axes than the matrices that they are.
#pragma once

#include "Safetensors.h"

namespace tilegemm {

/// gpt-oss stores each row of FP4 as blocks of 16 bytes, one for each scale. Joins them.
void mergeBlocks(StoredTensor &weights, size_t matrixRank);

/// Python's `shuffle_weight` and `shuffle_scale` add two axes, which are one tile and tell the
/// order. Gives such a tensor its matrix's shape and that order, and leaves any other as it is.
void mergeTiles(std::string_view name, StoredTensor &tensor);

/// ModelOpt stores block scales as [N / 128, 1, K / 128, 1].
void dropBlockAxes(StoredTensor &scale);

} // namespace tilegemm
