#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"

#include <gtest/gtest.h>

#include <random>

namespace tilegemm {
namespace {

TEST(UnevenGroups, CountsNoFewerTilesThanTheRowsNeedAndAtMostOneMoreForEachGroup) {
  std::mt19937 random(1);
  for (int draw = 0; draw < 300; ++draw) {
    const auto rows = static_cast<int64_t>(1 + random() % (1 << random() % 20));
    const auto groups = static_cast<int64_t>(1 + random() % (1 << random() % 11));
    const int height = 16 << random() % 5;
    const UnevenGroups uneven(rows, groups);
    const double full = static_cast<double>(rows) / height;
    SCOPED_TRACE(testing::Message() << rows << " rows in " << groups << " groups");
    EXPECT_NEAR(uneven.tiles(1), rows, 1e-6 * rows);
    EXPECT_LE(uneven.busy(), 1.000001 * rows);
    EXPECT_GE(uneven.tiles(height), 0.999999 * std::max(full, uneven.busy()));
    EXPECT_LE(uneven.tiles(height), 1.000001 * (full + uneven.busy()));
  }
}

TEST(UnevenGroups, AboutHalfOfTheGroupsOverflowATileOfTheMeanHeight) {
  EXPECT_NEAR(UnevenGroups(128 * 100, 100).tiles(128), 147, 5);
}

TEST(UnevenGroups, AThirdOfTheGroupsStayEmptyWithOneRowForEach) {
  EXPECT_NEAR(UnevenGroups(300, 300).busy(), 187, 5);
}

} // namespace
} // namespace tilegemm
