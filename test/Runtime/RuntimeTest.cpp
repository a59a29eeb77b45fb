// What the runtime does before a device is involved.
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <thread>

using namespace tilegemm;

namespace {

namespace fs = std::filesystem;

alignas(16) char memory[32];

Tensor dense(TileGemmType type, std::initializer_list<int64_t> shape) {
  Tensor tensor{.data = memory, .type = type, .rank = static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, tensor.shape);
  setDenseStrides(tensor);
  return tensor;
}

/// Three ragged groups, with M = 300, N = 200 and K = 640.
struct Ragged : testing::Test {
  Tensor a = dense(TileGemmTypeE4M3, {300, 640}), b = dense(TileGemmTypeE2M1, {3, 200, 640});
  Tensor out = dense(TileGemmTypeBF16, {300, 200}), groups = dense(TileGemmTypeI64, {4});
  Tensor aScale = dense(TileGemmTypeF32, {}), bScale = dense(TileGemmTypeF32, {});
  Matmul matmul{sizeof(Matmul),          &a, &b, &out, &aScale, &bScale, nullptr, &groups,
                TileGemmKindGroupOffsets};

  std::string error() const { return tilegemmVerify(&matmul) ? tilegemmLastError() : ""; }

  /// The row and K blocks, then the group, row and K strides.
  std::array<int64_t, 5> readingOf(std::initializer_list<int64_t> shape) {
    bScale = dense(TileGemmTypeF32, shape);
    const Description call = describe(matmul).value();
    const BoundTensor &scale = call.binding["b_scale"];
    return {call.problem.b.scale->rowBlock, call.problem.b.scale->kBlock, scale.groupStride,
            scale.rowStride, scale.kStride};
  }
};

TEST_F(Ragged, ScaleShapesGiveBlocks) {
  using Reading = std::array<int64_t, 5>;
  EXPECT_EQ(readingOf({1}), (Reading{0, 0, 0, 0, 0}));
  EXPECT_EQ(readingOf({3}), (Reading{0, 0, 4, 0, 0}));
  EXPECT_EQ(readingOf({200}), (Reading{1, 0, 0, 4, 0}));
  EXPECT_EQ(readingOf({3, 200}), (Reading{1, 0, 800, 4, 0}));
  EXPECT_EQ(readingOf({3, 2, 5}), (Reading{128, 128, 40, 20, 4}));
  EXPECT_EQ(readingOf({1, 200, 20}), (Reading{1, 32, 0, 80, 4}));
}

TEST_F(Ragged, MNeverChangesTheProblem) {
  for (int64_t columns : {0, 1, 5, 20}) {
    std::vector<Problem> problems;
    for (int64_t m : {0, 1, 2, 128, 300}) {
      a = dense(TileGemmTypeE4M3, {m, 640});
      out = dense(TileGemmTypeBF16, {m, 200});
      aScale = columns ? dense(TileGemmTypeE8M0, {m, columns}) : dense(TileGemmTypeF32, {m});
      bScale = dense(TileGemmTypeF32, {3, 200});
      problems.push_back(describe(matmul).value().problem);
      EXPECT_EQ(problems.back(), problems.front()) << "M = " << m << ", columns = " << columns;
    }
  }
}

TEST_F(Ragged, AlignmentsFollowTheTensors) {
  aScale = dense(TileGemmTypeE8M0, {300, 20});
  const Problem strict = describe(matmul)->problem;
  EXPECT_TRUE(strict.a.scale->wordAligned);
  EXPECT_EQ(strict.outAlignment, 16);
  auto bindTo = [](const Problem &problem, const Description &call) {
    return bindTensors({.sizes = sizesOf(problem), .tensors = tensorsOf(problem)},
                       call.binding.tensors);
  };

  const Description aligned = describe(matmul).value();
  aScale.strides[0] = 21;
  EXPECT_TRUE(bindTo(strict, *describe(matmul)).error().message.ends_with("aligned to 4 bytes"));
  out.data = memory + 4;
  const Problem lenient = describe(matmul)->problem;
  EXPECT_FALSE(lenient.a.scale->wordAligned);
  EXPECT_EQ(lenient.outAlignment, 4);
  EXPECT_TRUE(bindTo(lenient, aligned));
}

TEST_F(Ragged, BadStridesNameTheirTensor) {
  auto errorWith = [&](int64_t &field, int64_t value) {
    std::swap(field, value);
    std::string message = error();
    field = value;
    return message;
  };
  EXPECT_EQ(error(), "");
  EXPECT_EQ(errorWith(a.strides[0], 648),
            "a has a stride of 648 bytes on axis 0; allowed: a multiple of 16");
  EXPECT_EQ(errorWith(a.strides[0], 0), "a has a row stride of 0 bytes; allowed: 640 to 4194304");
  EXPECT_EQ(errorWith(b.strides[2], 2),
            "b has a stride of 2 bytes on its last axis; allowed: 1 (contiguous)");
  EXPECT_TRUE(errorWith(out.strides[0], -400).starts_with("out has a stride of -400 bytes"));
  EXPECT_TRUE(errorWith(groups.strides[0], 16).starts_with("group_offsets has a stride of 16"));
  b.data = memory + 8;
  EXPECT_TRUE(error().ends_with("allowed: an alignment of 16 bytes"));
}

TEST_F(Ragged, StructMayGrow) {
  struct {
    Matmul known;
    int64_t later;
  } grown{matmul, 0};
  grown.known.structSize = sizeof grown;
  EXPECT_EQ(tilegemmVerify(&grown.known), TileGemmStatusOk);
  grown.later = 1;
  EXPECT_EQ(tilegemmVerify(&grown.known), TileGemmStatusBadInput);
  matmul.structSize = 0;
  EXPECT_TRUE(error().starts_with("structSize is 0"));
  EXPECT_EQ(tilegemmVerify(nullptr), TileGemmStatusBadInput);
  EXPECT_EQ(tilegemmLaunch(nullptr, &grown.known, nullptr, 0, nullptr), TileGemmStatusBadInput);
}

TEST_F(Ragged, WhateverIsAcceptedIsWithinTheLimits) {
  std::mt19937 random(0);
  constexpr std::array<int64_t, 11> values{0, 1, 2, 3, 5, 16, 200, 640, -1, INT64_MAX, INT64_MIN};
  std::array tensors{&a, &b, &out, &groups, &aScale, &bScale};
  int accepted = 0;
  for (int draw = 0; draw < 20000; ++draw) {
    Tensor &tensor = *tensors[random() % tensors.size()], saved = tensor;
    for (int edit = 0; edit < 2; ++edit) {
      int64_t value = values[random() % values.size()];
      if (random() % 3)
        (random() % 2 ? tensor.shape : tensor.strides)[random() % TILEGEMM_MAX_RANK] = value;
      else
        *std::array{&tensor.type, &tensor.order, &tensor.rank}[random() % 3] =
            static_cast<int32_t>(value);
    }
    if (auto call = describe(matmul)) {
      ++accepted;
      for (const char *name : {"a", "b", "out"})
        EXPECT_TRUE(call->binding[name].rowStride > 0 &&
                    call->binding[name].rowStride <= kMaxRowStrideBytes);
      for (const BoundTensor &bound : call->binding.tensors)
        EXPECT_GE(std::min({bound.groupStride, bound.rowStride, bound.kStride}), 0);
    }
    tensor = saved;
  }
  EXPECT_GT(accepted, 1000);
}

TEST_F(Ragged, OnlyASpillLeadsToTheNextConfig) {
  matmul.config = "t64x64";
  std::vector<KernelConfig> tried;
  auto failingTwice = [&](bool isSpill) {
    tried.clear();
    return tryKernels(matmul, allTargets()[0], [&](const Choice &choice) -> Compiled<> {
      tried.push_back(choice.config);
      if (tried.size() > 2)
        return {};
      return tl::unexpected(CompileError({concat("attempt ", tried.size())}, isSpill));
    });
  };
  KernelConfig taken = failingTwice(true).value().config;
  ASSERT_EQ(tried.size(), 3U);
  EXPECT_EQ(taken, tried[2]);
  EXPECT_TRUE(taken != tried[0] && taken.tileM == 64 && taken.tileN == 64);

  EXPECT_FALSE(failingTwice(false));
  EXPECT_EQ(tried.size(), 1U);
  std::string whole = configName(taken);
  matmul.config = whole.c_str();
  EXPECT_EQ(failingTwice(true).error().message, "attempt 1");
}

struct InFolder : testing::Test {
  fs::path folder;

  void SetUp() override {
    std::string name = testing::TempDir() + "/tilegemm-XXXXXX";
    folder = mkdtemp(name.data());
  }
  void TearDown() override { fs::remove_all(folder); }
};

TEST_F(InFolder, CacheNoticesEveryDamagedByte) {
  KernelCache cache(folder / "cache");
  const CacheKey key{&allTargets()[0], "matmul", "k 256"};
  std::string image("an\0image\n", 9);
  EXPECT_FALSE(cache.find(key));
  ASSERT_TRUE(cache.store(key, image));
  EXPECT_EQ(cache.find(key), image);

  std::string entry = *readFile(cache.pathOf(key));
  CacheKey other = key;
  other.op = "quantize";
  ASSERT_TRUE(writeFile(cache.pathOf(other), entry));
  EXPECT_FALSE(cache.find(other));
  for (size_t index = 0; index < entry.size(); ++index) {
    std::string flipped = entry;
    flipped[index] ^= 1;
    for (const std::string &damaged : {flipped, entry.substr(0, index)}) {
      ASSERT_TRUE(writeFile(cache.pathOf(key), damaged));
      EXPECT_FALSE(cache.find(key)) << index;
    }
  }
}

TEST_F(InFolder, CacheDropsWhatWasUnusedForLongest) {
  const KernelCache cache(folder, 4000);
  const std::string image(1000, 'x');
  auto key = [](int number) { return CacheKey{&allTargets()[0], "matmul", concat(number)}; };
  ASSERT_TRUE(writeFile(folder / "my.kernel", std::string(5000, 'x')));
  for (const int number : {0, 1, 2})
    ASSERT_TRUE(cache.store(key(number), image));
  // A file's times are as coarse as the system's timer.
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  ASSERT_TRUE(cache.find(key(0)) && cache.find(key(2)));
  ASSERT_TRUE(cache.store(key(3), image));
  EXPECT_FALSE(cache.find(key(1)));
  EXPECT_TRUE(cache.find(key(0)) && cache.find(key(2)) && cache.find(key(3)));
  EXPECT_TRUE(fs::exists(folder / "my.kernel"));
}

TEST_F(InFolder, CacheRemembersASpill) {
  KernelCache cache(folder);
  const CacheKey key{&allTargets()[0], "matmul", "k 256"};
  ASSERT_TRUE(cache.store(key, "refused: 12 bytes of scratch"));
  CompileError error = findOrCompile(key, [] { return std::string("an image"); }, cache).error();
  EXPECT_TRUE(error.isSpill);
  EXPECT_EQ(error.message, "12 bytes of scratch");
}

TEST_F(InFolder, FileIsReplacedWholeAndLeavesNothingBeside) {
  std::string zerosAtBothEnds = std::string(200000, '\0').replace(100000, 1, "x");
  ASSERT_TRUE(writeFile(folder / "file", "old"));
  ASSERT_TRUE(writeFile(folder / "file", zerosAtBothEnds));
  EXPECT_FALSE(writeFile(folder / ".", "a folder cannot be replaced"));
  EXPECT_EQ(*readFile(folder / "file"), zerosAtBothEnds);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

} // namespace
