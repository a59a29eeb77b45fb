#include "tilegemm/Ops/Matmul/Layout/Swizzle.h"

#include <gtest/gtest.h>

#include <set>

namespace tilegemm {
namespace {

const Target &gfx950() { return *findTarget("gfx950").value(); }

TEST(Swizzle, PlainRowsConflictFourWays) {
  const StagedTile tile{.rows = 128, .k = 128};
  EXPECT_EQ(countReadConflicts(tile, gfx950(), {}), 4 * 3);
  EXPECT_EQ(countReadConflicts(tile, gfx950(), {0, 1, 2}), 0);
}

TEST(Swizzle, ChosenOneHasNoConflictsAndPermutesEachLine) {
  for (const StagedTile &tile :
       {StagedTile{.elementBits = 4, .rows = 64, .k = 128}, StagedTile{.rows = 64, .k = 128},
        StagedTile{.rows = 64, .k = 256}, StagedTile{.rows = 64, .k = 512},
        StagedTile{.storage = Storage::Tiled16, .rows = 64, .k = 128},
        StagedTile{.storage = Storage::Columns, .rows = 64, .k = 128},
        StagedTile{.storage = Storage::Columns, .rows = 128, .k = 128},
        StagedTile{.storage = Storage::Columns, .rows = 256, .k = 128}}) {
    const Swizzle swizzle = chooseSwizzle(tile, gfx950());
    EXPECT_EQ(countReadConflicts(tile, gfx950(), swizzle), 0) << tile.rows << "x" << tile.k;
    const int chunks = operandSlot(tile, gfx950(), 4).lineBytes / kChunkBytes;
    for (int line = 0; line < 32; ++line) {
      std::set<int> places;
      for (int chunk = 0; chunk < chunks; ++chunk)
        places.insert(applySwizzle(swizzle, chunk, line));
      ASSERT_EQ(std::ssize(places), chunks);
      ASSERT_EQ(*places.rbegin(), chunks - 1);
    }
  }
}

} // namespace
} // namespace tilegemm
