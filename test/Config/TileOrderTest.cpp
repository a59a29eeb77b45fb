#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"

#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace tilegemm {
namespace {

// The remap repeats with its window, so three windows cover every grid size.
TEST(TileOrder, RemapIsAPermutationForEveryGridSize) {
  for (const int run : {1, 2, 10, 32}) {
    for (int count = 1; count <= 3 * 8 * run; ++count) {
      std::vector<int> hits(count);
      for (int index = 0; index < count; ++index)
        ++hits.at(remapAcrossDies(index, count, 8, run));
      ASSERT_EQ(hits, std::vector<int>(count, 1)) << count << " tiles in runs of " << run;
    }
  }
}

TEST(TileOrder, RemapGivesEachDieConsecutiveTiles) {
  for (int turn = 0; turn < 32; ++turn)
    EXPECT_EQ(remapAcrossDies(256 + turn * 8 + 3, 1000, 8, 32), 256 + 3 * 32 + turn);
}

TEST(TileOrder, BandsVisitEveryTileOnce) {
  for (int rows = 1; rows <= 13; ++rows) {
    for (int columns = 1; columns <= 9; ++columns) {
      std::set<std::pair<int, int>> visited;
      for (int index = 0; index < rows * columns; ++index) {
        const auto [row, column] = orderInBands(index, rows, columns, 4);
        ASSERT_TRUE(row >= 0 && row < rows && column >= 0 && column < columns);
        visited.emplace(row, column);
      }
      EXPECT_EQ(std::ssize(visited), rows * columns);
    }
  }
}

} // namespace
} // namespace tilegemm
