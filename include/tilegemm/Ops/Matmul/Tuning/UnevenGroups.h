// How many rows the groups of a product are likely to have, when a router deals the rows out.
#pragma once

#include <cstdint>
#include <vector>

namespace tilegemm {

/// Each row picks its group by chance, and some groups are more popular than others. A group's rows
/// then follow a negative binomial distribution.
class UnevenGroups {
public:
  UnevenGroups(int64_t rows, int64_t groups);

  /// The groups that have a row.
  double busy() const { return tiles(static_cast<int>(sizes.back().rows)); }
  /// The tiles of this height that all groups take together.
  double tiles(int height) const;

private:
  struct Size {
    int64_t rows;
    double groups; ///< How many are expected to have so many rows.
  };

  std::vector<Size> sizes;
};

} // namespace tilegemm
