#include "Tuner.h"
#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"

#include <gtest/gtest.h>

#include <numeric>

using namespace tilegemm;
using namespace tilegemm::bench;

namespace {

const Target &gfx950() { return **findTarget("gfx950"); }

Row onlyRow(std::string_view csv) {
  std::vector<Row> rows = parseWorkloads(csv).value();
  EXPECT_EQ(rows.size(), 1U);
  return rows.at(0);
}

TEST(Workloads, AnUnknownFormatSpoilsOnlyItsRow) {
  EXPECT_EQ(onlyRow("m,n,k,b_type\n1,16,16,bf16\n").workload.error().message,
            "b_type is 'bf16'; allowed: e4m3, e5m2, e2m1");
  EXPECT_EQ(onlyRow("m,n,k,out_type\n1,16,16,e4m3\n").workload.error().message,
            "out_type is 'e4m3'; allowed: bf16, f16, f32");
  EXPECT_EQ(onlyRow("m,n,k,kind\n1e9,16,16,grouped_contiguous\n").workload.error().message,
            "m with each group's padding is up to 1000000127 rows; allowed for grouped_contiguous: "
            "at most 67108864");
}

TEST(Workloads, RooflineIsThePublishedPeak) {
  Workload square = *onlyRow("m,n,k\n8192,8192,8192\n").workload;
  EXPECT_NEAR(square.flops() / rooflineMicroseconds(square, gfx950()) / 1e6, 5033, 1);
  Workload decode = *onlyRow("m,n,k,kind,groups\n4,8000,8000,grouped_offsets,128\n").workload;
  EXPECT_NEAR(rooflineMicroseconds(decode, gfx950()), 4 * 8.0, 0.1);
}

TEST(Tensors, EveryKindAndScalingIsTheProblemAskedFor) {
  for (const char *kind :
       {"dense,1", "grouped_offsets,3", "grouped_contiguous,3", "grouped_masked,3", "grouped_k,3"})
    for (const char *scaling :
         {"f32_per_tensor", "f32_per_token_per_channel", "f32_1x128_128x128", "e8m0_1x32"}) {
      SCOPED_TRACE(concat(kind, " ", scaling));
      Workload workload =
          *onlyRow(concat("m,n,k,kind,groups,scaling\n200,272,1152,", kind, ",", scaling)).workload;
      Tensors tensors(workload, gfx950(), Prepared::WeightsAndAScales);
      tensors.index().data = tensors.indices.data();
      Description call = describe(tensors.matmul()).value();
      EXPECT_TRUE(verifyIndexValues(call.problem, call.sizes, tensors.index()));
      EXPECT_EQ(call.problem.kind, workload.kind);
      EXPECT_EQ(call.problem.b.scale->rowBlock, workload.b.scale->rowBlock);
      EXPECT_EQ(call.problem.a.scale->kBlock, workload.a.scale->kBlock);
      EXPECT_EQ(call.problem.b.order == WeightOrder::Plain, workload.kind == GroupKind::KOffsets);
    }
}

TEST(Tensors, GroupsAreSkewedUnlessAPeerOrTheRowSaysOtherwise) {
  auto largestGroup = [](const char *cells) {
    const Row row = onlyRow(
        concat("m,n,k,kind,groups,routing,peer_us\n", "3200,256,256,grouped_masked,32,", cells));
    const Tensors tensors(*row.workload, gfx950(), Prepared::Weights);
    EXPECT_EQ(std::reduce(tensors.indices.begin(), tensors.indices.end()), 3200);
    return std::ranges::max(tensors.indices);
  };
  EXPECT_GT(largestGroup(","), 200);
  EXPECT_EQ(largestGroup(",9"), 100);
  EXPECT_EQ(largestGroup("skewed,9"), largestGroup(","));
  EXPECT_EQ(largestGroup("equal,"), 100);
  EXPECT_NEAR(largestGroup("uniform,"), 120, 19);
  EXPECT_EQ(onlyRow("m,n,k,routing\n1,16,128,zipf").workload.error().message,
            "routing is 'zipf'; allowed: equal, uniform, skewed");
}

class Tuning : public testing::Test {
protected:
  Problem problem{.n = 1024, .k = 1024};
  std::vector<KernelConfig> configs = rankConfigs(problem, gfx950(), {.m = 100, .k = 1024}).value();
  TuningTable table;

  void add(int64_t m, size_t config, bool measured = false) {
    table.add({"gfx950", problem, {.m = m, .k = 1024}, configs[config], 1.0, measured});
  }
  std::optional<KernelConfig> find(int64_t m) const {
    return TuningTable::parse(table.toJson())->find(problem, gfx950(), {.m = m, .k = 1024});
  }
};

TEST_F(Tuning, ShortlistStartsWithTheDefault) {
  EXPECT_EQ(shortlist(configs, 5).front(), selectConfig(problem, gfx950(), {.m = 100, .k = 1024}));
  EXPECT_EQ(shortlist(configs, 5).size(), 5U);
  EXPECT_EQ(shortlist(configs, 0).size(), configs.size());
}

TEST(CostModel, DefaultsFollowTheHardware) {
  auto defaultFor = [](const char *target, int64_t m, int64_t n, int64_t k) {
    return *selectConfig({.n = n, .k = k}, **findTarget(target), {.m = m, .k = k});
  };
  // Too few tiles to fill the chip, each with a long K.
  EXPECT_EQ(defaultFor("gfx950", 16, 512, 16384).split, WorkSplit::SplitK);
  // Short phases cannot hide their reads, and halves of 16 columns would waste half of each store.
  EXPECT_EQ(defaultFor("gfx950", 128, 7168, 2048).schedule, ScheduleKind::Simple);
  // Each unit has several tiles, and can start one while it stores the last.
  EXPECT_EQ(defaultFor("gfx950", 16384, 8192, 1024).split, WorkSplit::Walk);
  // Room for 1024 rows in each group, of which one is used.
  const Problem masked{.kind = GroupKind::Masked, .n = 4096, .k = 1024};
  EXPECT_EQ(
      selectConfig(masked, gfx950(), {.m = 1024, .k = 1024, .groups = 16, .expectedM = 1})->split,
      WorkSplit::Walk);
  const KernelConfig large = defaultFor("gfx1250", 8192, 8192, 8192);
  EXPECT_EQ(large.tileM * large.tileN, 256 * 256);
  EXPECT_EQ(large.split, WorkSplit::Walk);
  // Groups along K may differ in length, which a walk cannot even out.
  const Problem gradients{.kind = GroupKind::KOffsets, .n = 2048};
  EXPECT_EQ(
      selectConfig(gradients, **findTarget("gfx1250"), {.m = 4096, .k = 8192, .groups = 8})->split,
      WorkSplit::Tiles);
}

TEST(CostModel, ExpectsGroupsToOverflowATileOfTheirMeanHeight) {
  const Problem experts{.kind = GroupKind::Offsets, .n = 4096, .k = 4096};
  const KernelConfig config = *selectConfig(experts, gfx950(), {.m = 4096, .k = 4096, .groups = 16},
                                            *parseConfigRequest("t256x256_tiles"));
  auto costAt = [&](int64_t m) {
    return backendOf(gfx950()).costs(experts, gfx950(), {.m = m, .k = 4096, .groups = 16},
                                     {&config, 1})[0];
  };
  // Equal groups would fit one round of tiles at both sizes, but only the second looks padded.
  EXPECT_GT(costAt(4000), 1.2 * costAt(4096));
}

TEST_F(Tuning, TakesTheNearestSizeWithinAQuarter) {
  add(100, 1);
  add(120, 2);
  EXPECT_EQ(find(104), configs[1]);
  EXPECT_EQ(find(150), configs[2]);
  EXPECT_EQ(find(151), std::nullopt);
  problem.indexType = ElementType::I64;
  EXPECT_EQ(find(104), configs[1]);
  problem.n = 2048;
  EXPECT_EQ(find(100), std::nullopt);
}

TEST_F(Tuning, AModelledResultNeverReplacesAMeasuredOne) {
  add(100, 1);
  add(100, 2, true);
  add(100, 3);
  EXPECT_EQ(find(100), configs[2]);
}

TEST_F(Tuning, AnEntryServesOnlyTheDeviceThatItRecords) {
  const Sizes sizes{.m = 100, .k = 1024};
  const ChipShare half = ChipShare::of(gfx950(), 128), capped = ChipShare::of(gfx950(), 0, 40);
  EXPECT_EQ(half.dies, 4);
  auto findOn = [&](ChipShare share) {
    return TuningTable::parse(table.toJson())->find(problem, gfx950(), sizes, share);
  };
  add(100, 1);
  EXPECT_EQ(findOn(half), configs[1]);
  EXPECT_EQ(findOn(capped), std::nullopt);
  table.add({"gfx950", problem, sizes, configs[2], 1.0, false, half});
  table.add({"gfx950", problem, sizes, configs[3], 1.0, false, capped});
  EXPECT_EQ(findOn(half), configs[2]);
  EXPECT_EQ(findOn(capped), configs[3]);
  EXPECT_EQ(find(100), std::nullopt);
}

TEST_F(Tuning, PassesOverAnIllegalConfig) {
  configs[1].tileM = configs[1].tileN = 1024;
  add(100, 1);
  EXPECT_EQ(find(100), std::nullopt);
}

TEST_F(Tuning, RefusesOtherFiles) {
  EXPECT_EQ(TuningTable::parse(R"({"version": 2})").error().message, "version is 2; allowed: 1");
  for (const char *text :
       {"", "[]", R"({"version": 1, "entries": [{}]})", R"({"version": 1, "ent)"})
    EXPECT_FALSE(TuningTable::parse(text)) << text;
}

} // namespace
