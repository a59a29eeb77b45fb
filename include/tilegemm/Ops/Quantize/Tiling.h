// How a quantise kernel deals the elements of `x` to its threads. It is the same on every chip.
#pragma once

#include "tilegemm/Ops/Quantize/Problem.h"

namespace tilegemm {

/// A workgroup holds one tile of `x` in its registers. Its threads form a grid of `down` by
/// `across`, and each holds `rows` consecutive rows of `runs` runs of `run` consecutive columns.
/// With threads 2x2, rows 2 and runs 2x4, these threads hold the tile's elements:
///
///     0000 1111 0000 1111
///     0000 1111 0000 1111
///     2222 3333 2222 3333
///     2222 3333 2222 3333
struct QuantizeTiling {
  int down = 1, across = 1;
  int rows = 1;
  int runs = 1, run = 8;

  int threads() const { return down * across; }
  int tileRows() const { return down * rows; }
  int tileColumns() const { return runs * across * run; }

  auto operator<=>(const QuantizeTiling &) const = default;
};

/// For example `threads8x32_rows2_runs1x16`.
std::string tilingName(const QuantizeTiling &tiling);
Result<QuantizeTiling> parseTiling(std::string_view name);

/// Refuses a tiling whose tile does not hold whole blocks of the problem.
Result<> verifyTiling(const QuantizeTiling &tiling, const QuantizeProblem &problem);

/// The longest row stride, in bytes, that the kernel's offsets hold.
int64_t mostRowStride(const QuantizeTiling &tiling);

/// The tiling is right for any number of columns, and fast for about this many. `rowStride` is the
/// longest of any tensor, in bytes.
QuantizeTiling chooseTiling(const QuantizeProblem &problem, int64_t columns, int64_t rowStride);

} // namespace tilegemm
