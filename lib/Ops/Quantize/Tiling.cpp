#include "tilegemm/Ops/Quantize/Tiling.h"

#include "tilegemm/Ops/Matmul/Problem.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <bit>
#include <cstdio>

namespace tilegemm {
namespace {

constexpr int kWidestWave = 64;
constexpr int kMaxThreads = 1024;
constexpr int kMaxRun = 16;
constexpr int kMaxElementsInThread = 128;

// A lane reaches its rows from its wave's first row with a 31-bit offset. So the rows of one wave
// and the stride limit each other, unless all its lanes are in the same rows.
constexpr int kMaxRowsInWave = (int64_t{1} << 31) / kMaxRowStrideBytes;

constexpr int kThreads = 256;
/// 16 bytes of a 16-bit type.
constexpr int kRun = 8;
/// The loads that a thread has in flight, if it holds many rows or a long part of one.
constexpr int kLoads = 8;

bool isPowerOfTwo(int value) { return std::has_single_bit(static_cast<unsigned>(value)); }

/// The power of two that is at or above `value`, within these limits.
int powerFor(int64_t value, int least, int most) {
  const auto clamped = static_cast<unsigned>(std::clamp<int64_t>(value, least, most));
  return static_cast<int>(std::bit_ceil(clamped));
}

Result<> verifyShape(const QuantizeTiling &tiling) {
  const auto [down, across, rows, runs, run] = tiling;
  if (!std::ranges::all_of(std::array{down, across, rows, run}, isPowerOfTwo) || runs < 1)
    return fail("powers of two, but for any number of runs from 1");
  if (tiling.threads() < kWidestWave || tiling.threads() > kMaxThreads)
    return fail(kWidestWave, " to ", kMaxThreads, " threads");
  if (run < 2 || run > kMaxRun)
    return fail("runs of 2 to ", kMaxRun, " columns");
  if (rows * runs * run > kMaxElementsInThread)
    return fail("at most ", kMaxElementsInThread, " elements in a thread");
  if (rows * kWidestWave / across > kMaxRowsInWave)
    return fail("at most ", kMaxRowsInWave, " rows in ", kWidestWave, " threads");
  return {};
}

/// A thread's rows and its run each lie inside one block, and the threads together hold all of it.
Result<> verifyHolds(const QuantizeTiling &tiling, ScaleBlock block) {
  if (block.rows > 1 && (tiling.rows > block.rows || tiling.tileRows() < block.rows))
    return fail("at most ", block.rows, " rows in a thread, and at least as many in the tile");
  if (block.columns > 1 && tiling.across * tiling.run < block.columns)
    return fail("at least ", block.columns, " columns in one run of the threads across");
  return {};
}

/// The tile goes through shared memory, a thread's rows of one column at a time.
Result<> verifyTransposable(const QuantizeTiling &tiling) {
  constexpr int kLeastRows = 4, kMostColumns = 256;
  if (tiling.rows < kLeastRows || tiling.rows > kChunkBytes || tiling.across >= kWidestWave ||
      tiling.tileRows() != kPaddedGroupRows || tiling.tileColumns() > kMostColumns)
    return fail("for a transposed output, ", kLeastRows, " to ", kChunkBytes,
                " rows in a thread and ", kPaddedGroupRows, " in the tile, at most ", kMostColumns,
                " columns and fewer than ", kWidestWave, " threads across");
  return {};
}

QuantizeTiling withAcross(int across, int rows, int runs, int run) {
  return {std::max(kThreads / across, 1), across, rows, runs, run};
}

/// Work on a block's scale is repeated in each of its threads, so longer runs mean less of it.
QuantizeTiling forBlocksInRows(const QuantizeProblem &problem, int64_t columns, int leastAcross) {
  const int run = problem.alignment == kMaxRun && bitWidth(problem.type) == 16 ? kMaxRun : kRun;
  const int least = std::max(problem.scaling->kBlock / run, leastAcross);
  const int across = powerFor(ceilDiv(columns, run), least, std::max(least, 32));
  return withAcross(across, 4 * kRun / run, 1, run);
}

/// A row that fits the tile is read once.
QuantizeTiling forWholeRows(int64_t columns, int leastAcross) {
  const int64_t chunks = std::max<int64_t>(ceilDiv(columns, kRun), 1);
  const int across = powerFor(ceilDiv(chunks, kLoads), std::max(leastAcross, 8), 2 * kThreads);
  const auto runs = static_cast<int>(std::min<int64_t>(ceilDiv(chunks, across), kLoads));
  return withAcross(across, 1, runs, kRun);
}

/// A workgroup walks down one strip, so narrow strips keep more of the chip busy.
QuantizeTiling forWholeColumns(int64_t columns, int leastAcross) {
  constexpr int kEnoughStrips = 256;
  const int across = powerFor(columns / kRun / kEnoughStrips, 4, 32);
  return withAcross(std::max(across, leastAcross), kLoads, 1, kRun);
}

/// 128 by 128 holds any of the blocks that span rows.
QuantizeTiling forSquares(const Scaling &scaling, bool isOneRowInWave) {
  return isOneRowInWave ? QuantizeTiling{8, kWidestWave, scaling.kBlock / 8, 1, 2}
                        : QuantizeTiling{16, 16, kLoads, 1, kRun};
}

} // namespace

std::string tilingName(const QuantizeTiling &tiling) {
  return concat("threads", tiling.down, "x", tiling.across, "_rows", tiling.rows, "_runs",
                tiling.runs, "x", tiling.run);
}

Result<QuantizeTiling> parseTiling(std::string_view name) {
  QuantizeTiling tiling;
  // NOLINTNEXTLINE(cert-err34-c): the widths rule out an overflow.
  std::sscanf(std::string(name).c_str(), "threads%4dx%4d_rows%2d_runs%2dx%2d", &tiling.down,
              &tiling.across, &tiling.rows, &tiling.runs, &tiling.run);
  if (tilingName(tiling) != name)
    return fail("tiling is '", name, "'; allowed: a name such as threads8x32_rows2_runs1x16");
  return tiling;
}

Result<> verifyTiling(const QuantizeTiling &tiling, const QuantizeProblem &problem) {
  Result<> verdict = verifyShape(tiling);
  for (const QuantizeOutput &output : problem.outputs())
    verdict = verdict.and_then([&] { return verifyHolds(tiling, output.block); });
  if (verdict && problem.transposes)
    verdict = verifyTransposable(tiling);
  // A row's part of weight_gradient is summed in one wave.
  if (verdict && !problem.prologue.isEmpty() &&
      (tiling.runs != 1 || tiling.run != kRun || tiling.across * kRun != kWeightGradientColumns))
    verdict = fail("with x_rows, an activation or row_weights, ", kWeightGradientColumns / kRun,
                   " threads across and one run of ", kRun);
  if (!verdict)
    return fail("tiling is ", tilingName(tiling), "; allowed: ", verdict.error().message);
  return {};
}

int64_t mostRowStride(const QuantizeTiling &tiling) {
  return tiling.across >= kWidestWave ? std::numeric_limits<int32_t>::max() : kMaxRowStrideBytes;
}

QuantizeTiling chooseTiling(const QuantizeProblem &problem, int64_t columns, int64_t rowStride) {
  const int leastAcross = rowStride > kMaxRowStrideBytes ? kWidestWave : 1;
  if (problem.transposes || !problem.prologue.isEmpty())
    return forSquares(*problem.scaling, /*isOneRowInWave=*/false);
  const ScaleBlock block = problem.firstBlock();
  if (block.rows == kWholeAxis && block.columns == kWholeAxis)
    return withAcross(std::max(powerFor(ceilDiv(columns, kRun), 1, 32), leastAcross), kLoads, 1,
                      kRun);
  if (block.rows == kWholeAxis)
    return forWholeColumns(columns, leastAcross);
  if (block.columns == kWholeAxis)
    return forWholeRows(columns, leastAcross);
  if (block.rows == 1 && !problem.byColumns)
    return forBlocksInRows(problem, columns, leastAcross);
  return forSquares(*problem.scaling, leastAcross > 1);
}

} // namespace tilegemm
