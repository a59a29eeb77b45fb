// Problems, config names, manifests and launch plans.
#include "FailsWith.h"
#include "tilegemm/Config/LaunchPlan.h"

#include <gtest/gtest.h>

#include <random>

using namespace tilegemm;

namespace {

constexpr Scale kMx{ElementType::E8M0, 1, 32};

Manifest manifestFor(GroupKind kind, const char *config) {
  return {.compilerVersion = "test",
          .target = "gfx950",
          .kernel = "kernel",
          .problem = {.kind = kind, .n = 200, .k = kind == GroupKind::KOffsets ? 0 : 1024},
          .config = *parseConfigRequest(config)->complete(),
          .arguments = {{Argument::A, 0}, {Argument::M, 8}},
          .argumentBytes = 12,
          .threads = 256};
}

TEST(Problem, RefusesWhatNoTargetComputes) {
  auto verdict = [](auto change) {
    Problem problem{.n = 32, .k = 64};
    change(problem);
    return verifyProblem(problem);
  };
  EXPECT_TRUE(verdict([](Problem &p) { p.k = 0; }));
  EXPECT_TRUE(
      verdict([](Problem &p) { p.a.scale = kMx, p.b.scale = {ElementType::F16, 128, 128}; }));
  EXPECT_TRUE(verdict([](Problem &p) { p.layout = Layout::TN, p.k = 7; }));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { p.n = 0; }), "N is 0"));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { p.k = 24; }), "a has K = 24"));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { p.k = 8 << 20; }), "at most 4194304"));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { p.b.type = ElementType::E2M1, p.k = 48; }),
                        "b has K = 48 on its contiguous axis; allowed: a multiple of 32"));
  EXPECT_TRUE(
      failsWith(verdict([](Problem &p) { p.layout = Layout::NN, p.n = 8; }), "b has N = 8"));
  EXPECT_TRUE(
      failsWith(verdict([](Problem &p) { p.a.type = ElementType::E2M1, p.layout = Layout::NN; }),
                "e2m1: nt"));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { p.a.order = WeightOrder::Tiled16; }), "plain"));
  EXPECT_TRUE(
      failsWith(verdict([](Problem &p) { p.b.order = WeightOrder::Tiled16, p.n = 24; }), "N = 24"));
  EXPECT_TRUE(failsWith(
      verdict([](Problem &p) { p.b.scale = {ElementType::F32, 1, 32, ScaleOrder::N32K8}; }),
      "needs e8m0"));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { (p.a.scale = kMx)->wordAligned = true; }),
                        "word-aligned"));
  EXPECT_TRUE(failsWith(verdict([](Problem &p) { p.n = 33; }), "from 2 to 2"));
}

TEST(KernelConfig, NamesRoundTrip) {
  std::mt19937 random(0);
  auto upTo = [&](int most) { return static_cast<int>(random() % most) + 1; };
  for (int draw = 0; draw < 200; ++draw) {
    KernelConfig config{upTo(512), upTo(512), upTo(512), upTo(8), upTo(8), upTo(8)};
    config.schedule = static_cast<ScheduleKind>(random() % Names<ScheduleKind>::all.size());
    config.split = static_cast<WorkSplit>(random() % Names<WorkSplit>::all.size());
    config.splitCount = config.split == WorkSplit::SplitK ? upTo(64) : 1;
    config.clusterM = upTo(4);
    EXPECT_EQ(parseConfigRequest(kernelName(config))->complete(), config) << kernelName(config);
    EXPECT_EQ(*parseConfigRequest(configName(config)), ConfigRequest::exactly(config));
  }
}

TEST(KernelConfig, ReadsPartsAndRefusesNonsense) {
  EXPECT_EQ(*parseConfigRequest("b3,t64x32", "split-k"),
            (ConfigRequest{.tileM = 64, .tileN = 32, .buffers = 3, .split = WorkSplit::SplitK}));
  EXPECT_EQ(*parseConfigRequest("auto", "auto"), ConfigRequest());
  for (const char *text :
       {"t64", "t64x", "t1x2x3x4", "w0x1", "b99999999999", "b-1", "splitkx", "x", "c2x2z"})
    EXPECT_TRUE(failsWith(parseConfigRequest(text), "config field is")) << text;
  EXPECT_TRUE(failsWith(parseConfigRequest("b2_b3"), "contradicts"));
  EXPECT_TRUE(failsWith(parseConfigRequest("streamk", "tiles"), "the config asks for stream-k"));
}

TEST(Manifest, RoundTripsAndRefusesDamage) {
  Manifest manifest = manifestFor(GroupKind::Masked, "t64x64x128_w2x2_b2_simple_splitk3_c1x1");
  (manifest.problem.a.scale = kMx)->wordAligned = true;
  manifest.problem.biasType = ElementType::F16;
  manifest.problem.accumulate = true;
  std::string json = toJson(manifest);
  EXPECT_EQ(*parseManifest(json), manifest);
  EXPECT_EQ(*parseProblem(toJson(manifest.problem)), manifest.problem);

  auto edited = [&](std::string_view from, std::string_view to) {
    return parseManifest(std::string(json).replace(json.find(from), from.size(), to));
  };
  EXPECT_EQ(*edited("{", R"({"later":[1],)"), manifest);
  EXPECT_TRUE(failsWith(edited(R"("version":1)", R"("version":3)"), "has version 3"));
  EXPECT_TRUE(failsWith(edited(R"("n":200)", R"("n":"x")"), R"(manifest.problem.n is "x")"));
  EXPECT_TRUE(failsWith(edited("masked_m", "sparse"), "manifest.problem.kind is 'sparse'"));
  EXPECT_TRUE(failsWith(edited(R"("offset":8)", R"("offset":12)"), "inside the block of 12"));
  EXPECT_TRUE(failsWith(edited("_b2", ""), "with every field"));
  for (size_t size = 0; size < json.size(); size += 7)
    EXPECT_FALSE(parseManifest(json.substr(0, size)));
}

TEST(LaunchPlan, GridCoversAnyRaggedSplit) {
  std::mt19937 random(0);
  Manifest manifest = manifestFor(GroupKind::Offsets, "t32x256x128_w1x4_b2_simple_tiles_c1x1");
  for (int draw = 0; draw < 2000; ++draw) {
    manifest.rowAlignment = std::array{1, 16, 32}[random() % 3];
    Sizes sizes{.k = 1024, .groups = static_cast<int64_t>(random() % 9) + 1};
    int64_t tiles = 0;
    for (int64_t group = 0; group < sizes.groups; ++group) {
      auto rows = static_cast<int64_t>(random() % 70);
      tiles += rows ? (sizes.m % manifest.rowAlignment + rows + 31) / 32 : 0;
      sizes.m += rows;
    }
    EXPECT_GE(planLaunch(manifest, sizes, 256)->workgroups, tiles);
  }
}

TEST(LaunchPlan, Workspaces) {
  Sizes sizes{.m = 100, .k = 1024};
  Manifest splitK = manifestFor(GroupKind::Dense, "t64x64x128_w2x2_b2_simple_splitk3_c1x1");
  LaunchPlan plan = *planLaunch(splitK, sizes, 256);
  EXPECT_EQ(plan.workgroups, 2 * 4 * 3);
  EXPECT_EQ(plan.counterBytes, 8 * 4 * 4);
  EXPECT_EQ(plan.workspaceBytes, 256 + 24 * 64 * 64 * 4);
  EXPECT_EQ(planLaunch(splitK, Sizes{.k = 1024}, 256)->workgroups, 0);

  Manifest streamK = manifestFor(GroupKind::Dense, "t64x64x128_w2x2_b2_simple_streamk_c2x2");
  plan = *planLaunch(streamK, sizes, 11);
  EXPECT_EQ(plan.workgroups, 8);
  EXPECT_EQ(plan.workspaceBytes, 256 + 16 * 64 * 64 * 4);
  streamK.config.split = WorkSplit::StreamKAtomic;
  EXPECT_EQ(planLaunch(streamK, sizes, 11)->workspaceBytes, 0);
}

TEST(LaunchPlan, RefusesWhatOverflows) {
  Sizes huge{.m = kMaxExtent, .k = 1024, .groups = kMaxGroups};
  Manifest manifest = manifestFor(GroupKind::Masked, "t16x32x128_w1x2_b2_simple_tiles_c1x1");
  EXPECT_TRUE(failsWith(planLaunch(manifest, huge, 256), "workgroups of 256 threads"));
  manifest.config.split = WorkSplit::StreamK;
  EXPECT_TRUE(failsWith(planLaunch(manifest, huge, 256), "K steps"));
  EXPECT_TRUE(failsWith(planLaunch(manifest, Sizes{.m = -1}, 256), "M is -1"));
}

} // namespace
