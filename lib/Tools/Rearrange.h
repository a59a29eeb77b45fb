// Stores a problem's tensors in other orders and with other strides. The product stays the same.
#pragma once

#include "ProblemFile.h"

namespace tilegemm {

/// Where byte `column` of row `row` lies, in a matrix whose unshuffled rows are `stride` apart.
constexpr int64_t tiled16Offset(int64_t row, int64_t column, int64_t stride) {
  return row / 16 * 16 * stride + column / 16 * 256 + row % 16 * 16 + column % 16;
}

/// Likewise for a shuffled scale.
constexpr int64_t shuffledScaleOffset(ScaleOrder order, int64_t row, int64_t column,
                                      int64_t stride) {
  int64_t band = row / 32 * 32 * stride;
  if (order == ScaleOrder::N32K4)
    return band + column / 4 * 128 + row % 32 * 4 + column % 4;
  return band + column / 8 * 256 + column % 4 * 64 + row % 16 * 4 + column / 4 % 2 * 2 +
         row / 16 % 2;
}

/// Shuffles the tensor `name`, which is the b of `call`, and its scale if that is an MX scale.
Result<> preshuffleWeights(HostTensors &tensors, const std::string &name, const Description &call,
                           const Target &target);

/// Applies --preshuffle, --scales-by-columns and the row strides to dense tensors, with or without
/// data. Refuses a problem that is not valid.
Result<> rearrange(HostProblem &problem, const ProblemOptions &options, const Target &target);

} // namespace tilegemm
