#include "tilegemm/Ops/Matmul/Tuning/Menu.h"

#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace tilegemm {
namespace {

std::optional<KernelConfig> nothingTuned(int64_t) { return std::nullopt; }

TEST(Menu, ABucketIsLessThanASixteenthAboveItsCounts) {
  for (int64_t count = 1; count < 100000; ++count) {
    const int64_t bucket = bucketOf(count);
    ASSERT_TRUE(bucket >= count && (bucket - count) * 16 < count) << count;
    ASSERT_EQ(bucketOf(bucket), bucket);
    ASSERT_EQ(Menu::endOfRange(bucket), Menu::endOfRange(count));
  }
}

TEST(Menu, TwelveConfigsComeCloseToTheBestAtEachM) {
  const Problem problem{.n = 2112, .k = 7168};
  for (const Target &target : allTargets()) {
    const std::vector<KernelConfig> all = candidateConfigs(problem, target, {}).value();
    auto costs = [&](int64_t m, std::span<const KernelConfig> configs) {
      return backendOf(target).costs(problem, target, {.m = m, .k = problem.k}, configs);
    };
    const Menu menu(1, all, costs, nothingTuned);
    EXPECT_LE(menu.items().size(), 12U);
    double logSum = 0, samples = 0;
    for (int64_t m = 1; m <= Menu::kFirstRangeEnd; m += m / 4 + 1, ++samples) {
      const Menu::Item &item = menu.items()[menu.placeOf(m)];
      EXPECT_LE(item.firstCount, m);
      const double slowdown = costs(m, {&item.config, 1})[0] / std::ranges::min(costs(m, all));
      EXPECT_LT(slowdown, 1.25) << target.name << " at M = " << m;
      logSum += std::log(slowdown);
    }
    EXPECT_LT(std::exp(logSum / samples), 1.04) << target.name;
  }
}

TEST(Menu, ATunedConfigOverrulesTheCostModelInItsBuckets) {
  const std::array<KernelConfig, 1> usual{{{.tileM = 16}}};
  const KernelConfig tuned{.tileM = 32};
  const Menu menu(20000, usual, nullptr, [&](int64_t count) {
    return count == bucketOf(50000) ? std::optional(tuned) : std::nullopt;
  });
  EXPECT_EQ(menu.items()[menu.placeOf(50000)].config, tuned);
  EXPECT_EQ(menu.items()[menu.placeOf(60000)].config, usual[0]);
  EXPECT_EQ(menu.items().front().firstCount, Menu::kFirstRangeEnd + 1);
}

} // namespace
} // namespace tilegemm
