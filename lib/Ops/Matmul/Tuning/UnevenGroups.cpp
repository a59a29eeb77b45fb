#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr int kMostSamples = 128;

/// Unlike std::lgamma, it sets no global variable. Stirling's series is close enough from 1 on.
double logGamma(double x) {
  constexpr double kHalfLogTwoPi = 0.9189385332;
  return (x - 0.5) * std::log(x) - x + kHalfLogTwoPi + 1 / (12 * x);
}

} // namespace

UnevenGroups::UnevenGroups(int64_t rows, int64_t groups, double spread)
    : count(static_cast<double>(groups)) {
  const double shape = 1 / (spread * spread);
  const double mean = static_cast<double>(std::max<int64_t>(rows, 1)) / static_cast<double>(groups);
  const double deviation = std::sqrt(mean + mean * mean / shape);
  const int64_t most =
      std::clamp<int64_t>(std::llround(mean + 5 * deviation) + 1, 1, std::max<int64_t>(rows, 1));
  // An odd step does not fall in with the tiles' heights.
  const int64_t step = most / kMostSamples | 1;
  double dealt = 0;
  for (int64_t size = (step + 1) / 2; size <= most; size += step) {
    const auto x = static_cast<double>(size);
    const double weight =
        std::exp(logGamma(x + shape) - logGamma(x + 1) + x * std::log(mean / (mean + shape)));
    sizes.push_back({size, weight});
    dealt += weight * x;
  }
  for (Size &size : sizes)
    size.groups *= mean * static_cast<double>(groups) / dealt;
}

double UnevenGroups::tiles(int height) const {
  double sum = 0;
  for (const auto &[rows, groups] : sizes)
    sum += groups * static_cast<double>(ceilDiv(rows, height));
  return sum;
}

UnevenGroups UnevenGroups::equal(int64_t rowsEach, int64_t groups) {
  UnevenGroups result;
  result.sizes = {{std::max<int64_t>(rowsEach, 1), static_cast<double>(groups)}};
  return result;
}

/// The rows in all are known, so only that part of the variance counts which they do not explain.
double UnevenGroups::deviationOfTiles(int height) const {
  const double allRows = tiles(1), allTiles = tiles(height), all = std::max(count, busy());
  double ofRows = -allRows * allRows / all, ofTiles = -allTiles * allTiles / all;
  double ofBoth = -allRows * allTiles / all;
  for (const Size &size : sizes) {
    const auto rows = static_cast<double>(size.rows), own = std::ceil(rows / height);
    ofRows += size.groups * rows * rows;
    ofTiles += size.groups * own * own;
    ofBoth += size.groups * rows * own;
  }
  return sizes.size() < 2 ? 0 : std::sqrt(std::max(ofTiles - ofBoth * ofBoth / ofRows, 0.0));
}

double UnevenGroups::endingWithin(int rows, int height) const {
  double sum = 0;
  for (const Size &size : sizes)
    sum += (size.rows - 1) % height < rows ? size.groups : 0;
  return sum;
}

UnevenGroups likelyGroups(GroupKind kind, const Sizes &sizes, double spread) {
  const int64_t m = std::max<int64_t>(sizes.m, 1), groups = std::max<int64_t>(sizes.groups, 1);
  if (kind == GroupKind::Batch)
    return UnevenGroups::equal(m, groups);
  if (kind == GroupKind::Masked) {
    const int64_t each = std::clamp<int64_t>(sizes.expectedM.value_or(m), 1, m);
    return each == m || groups == 1 ? UnevenGroups::equal(each, groups)
                                    : UnevenGroups(each * groups, groups, spread);
  }
  if (kind == GroupKind::Dense || groups == 1)
    return UnevenGroups::equal(sizes.routedRows.value_or(m), 1);
  if (kind != GroupKind::Indices)
    return {sizes.routedRows.value_or(m), groups, spread};
  // M includes the padding, which is half a block for each group. A group with rows has a block.
  const int64_t busy = std::min(groups, ceilDiv(m, kLabelBlockRows));
  const int64_t rows = std::max(m - busy * kLabelBlockRows / 2, busy);
  return busy * kLabelBlockRows >= m ? UnevenGroups::equal(kLabelBlockRows / 2, busy)
                                     : UnevenGroups(rows, busy, spread);
}

std::optional<int64_t> rowsIfBalanced(GroupKind kind, const Sizes &sizes) {
  if (!hasUnevenRows(kind) || sizes.groups < 2 || sizes.routedRows)
    return std::nullopt;
  const int64_t rows =
      kind == GroupKind::Masked ? sizes.expectedM.value_or(0) * sizes.groups : sizes.m;
  if (rows == 0 || rows % (sizes.groups * kLabelBlockRows) != 0)
    return std::nullopt;
  return rows / sizes.groups;
}

} // namespace tilegemm
