// The few configs that serve one weight at every number of rows.
//
// A server has a new M at almost every step. The cost model takes milliseconds to rank every
// config, and would name dozens as M grows, each of which has to be compiled. So it is asked once
// for a whole range of M, and the answer is a table.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"

#include <functional>
#include <span>
#include <vector>

namespace tilegemm {

/// Rounds a count, such as M, up to five significant bits. A bucket goes by its largest count.
int64_t bucketOf(int64_t count);

class Menu {
public:
  /// The first range is 1 to this. Each later one ends 16 times as high as the one before.
  static constexpr int64_t kFirstRangeEnd = 16384;
  static constexpr size_t kMostInFirstRange = 12, kMostInLaterRange = 6;

  static int64_t endOfRange(int64_t count);

  /// The expected time of each config at a count.
  using Costs = std::function<std::vector<double>(int64_t count, std::span<const KernelConfig>)>;
  /// A config that overrules the cost model at a count, and takes no place on the menu.
  using Tuned = std::function<std::optional<KernelConfig>(int64_t count)>;

  struct Item {
    KernelConfig config;
    int64_t firstCount = 0;   ///< The least that it serves.
    int64_t typicalCount = 0; ///< At which to look for another config, should this one spill.

    bool operator==(const Item &) const = default;
  };

  /// For the range that holds `count`. There is at least one candidate.
  Menu(int64_t count, std::span<const KernelConfig> candidates, const Costs &costs,
       const Tuned &tuned);

  /// In the order of their first counts.
  std::span<const Item> items() const { return listed; }
  /// The place in `items` of the one for a count of the range.
  size_t placeOf(int64_t count) const;

private:
  std::vector<int64_t> buckets;
  std::vector<size_t> placeOfBucket;
  std::vector<Item> listed;
};

} // namespace tilegemm
