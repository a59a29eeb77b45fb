// How many rows the groups of a product are likely to have, when a router deals the rows out.
#pragma once

#include "tilegemm/Ops/Matmul/Problem.h"

#include <vector>

namespace tilegemm {

/// Whether the device decides how many rows a group has.
constexpr bool hasUnevenRows(GroupKind kind) {
  return kind == GroupKind::Offsets || kind == GroupKind::Indices || kind == GroupKind::Masked;
}

/// The standard deviation of the groups' popularity, over its mean. Training balances a router, but
/// not on each batch. A config that suits this much also suits no skew, and three times as much.
constexpr double kUsualSpread = 0.25;

/// Each row picks its group by chance, and some groups are more popular than others. A group's rows
/// then follow a negative binomial distribution.
class UnevenGroups {
public:
  UnevenGroups(int64_t rows, int64_t groups, double spread = kUsualSpread);
  /// Groups that are known to have so many rows each.
  static UnevenGroups equal(int64_t rowsEach, int64_t groups);

  /// The groups that have a row.
  double busy() const { return tiles(static_cast<int>(sizes.back().rows)); }
  /// The tiles of this height that all groups take together.
  double tiles(int height) const;
  /// The standard deviation of that number.
  double deviationOfTiles(int height) const;
  /// The groups that have at most `rows` rows in their last tile.
  double endingWithin(int rows, int height) const;

private:
  UnevenGroups() = default;

  struct Size {
    int64_t rows;
    double groups; ///< How many are expected to have so many rows.
  };

  std::vector<Size> sizes;
  double count = 0; ///< With the empty ones, if there can be any.
};

/// What the sizes of a launch say about the groups of its rows. A dense product has one.
UnevenGroups likelyGroups(GroupKind kind, const Sizes &sizes, double spread = kUsualSpread);

/// Groups that are padded to one capacity have whole blocks of rows each. Sizes that fit this may
/// also come from a router, but that is taken to be less likely.
constexpr double kChanceOfBalance = 0.8;

/// The rows of each group, if the sizes fit that.
std::optional<int64_t> rowsIfBalanced(GroupKind kind, const Sizes &sizes);

} // namespace tilegemm
