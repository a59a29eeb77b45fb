// Signatures, the shapes that they allow, and the manifests that carry them.
#include "FailsWith.h"
#include "tilegemm/Abi/LaunchPlan.h"
#include "tilegemm/Ops/Matmul/Manifest.h"

#include <random>

using namespace tilegemm;

namespace {

using Shape = std::vector<int64_t>;

/// A kernel that is no matmul. It sums each 64 columns of `x`, with a workgroup for each 8 rows.
KernelManifest blockSums() {
  const Axis rows{.size = "rows", .stride = Field::RowStride};
  KernelManifest manifest{
      .compilerVersion = "test",
      .target = "gfx950",
      .kernel = "sums",
      .signature = {.sizes = {{"rows", "R"}, {"columns", "C"}},
                    .tensors = {{.name = "x", .axes = {rows, {.size = "columns"}}},
                                {.name = "sums",
                                 .access = Access::Write,
                                 .axes = {rows, {.size = "columns", .block = 64}}}},
                    .arguments = {{"rows", Field::Size}, {"x"}, {"x", Field::RowStride}, {"sums"}},
                    .grid = {{.size = "rows", .block = 8}}},
      .threads = 64};
  manifest.argumentBytes = layOutArguments(manifest.signature.arguments);
  return manifest;
}

Problem drawProblem(std::mt19937 &random) {
  auto pick = [&](int count) { return static_cast<int>(random() % count); };
  Problem problem{.kind = static_cast<GroupKind>(pick(4)),
                  .n = int64_t{256} * (1 + pick(9)),
                  .k = int64_t{128} * (1 + pick(9))};
  if (pick(2) != 0) {
    problem.a.scale = Scale{ElementType::F32, 1, 128};
    problem.b.scale = Scale{ElementType::F32, 128, 128};
  }
  if (pick(2) != 0)
    problem.biasType = ElementType::BF16;
  if (pick(2) != 0)
    problem.namedTensors["a_rows"] = ElementType::I64;
  if (pick(2) != 0) {
    problem.epilogue.activation = *makeActivation("swiglu_oai");
    problem.epilogue.gateUp = static_cast<GateUpOrder>(pick(2));
  }
  if (pick(2) != 0) {
    problem.outType = ElementType::E4M3;
    problem.epilogue.outBlock = 32;
    problem.namedTensors["out_scale"] = ElementType::E8M0;
  }
  return problem;
}

TEST(Signature, AlignsEachArgumentToItsSize) {
  const KernelManifest manifest = blockSums();
  std::vector<int> offsets;
  for (const KernelArgument &argument : manifest.signature.arguments)
    offsets.push_back(argument.offset);
  EXPECT_EQ(offsets, (std::vector{0, 8, 16, 24}));
  EXPECT_EQ(manifest.argumentBytes, 32);
}

TEST(Signature, RefusesPartsThatDoNotFit) {
  auto verdict = [](auto change) {
    Signature signature = blockSums().signature;
    change(signature);
    return verifySignature(signature);
  };
  EXPECT_TRUE(verdict([](Signature &) {}));
  EXPECT_TRUE(failsWith(verdict([](Signature &s) { s.tensors[1].name = "rows"; }), "rows twice"));
  EXPECT_TRUE(failsWith(verdict([](Signature &s) { s.tensors[1].name = "x_map"; }), "x_map"));
  EXPECT_TRUE(failsWith(verdict([](Signature &s) { s.grid[0].size = "m"; }), "has the size m"));
  EXPECT_TRUE(failsWith(verdict([](Signature &s) { s.tensors[0].alignment = 6; }), "of 6"));
  EXPECT_TRUE(failsWith(verdict([](Signature &s) { s.arguments[1].subject = "y"; }), "takes y"));
}

TEST(Shapes, LearnSizesFromTheFirstTensorAndHoldTheOthersToThem) {
  const KernelManifest manifest = blockSums();
  const TensorSpec &x = manifest.signature.tensors[0], &sums = manifest.signature.tensors[1];
  Shapes shapes(manifest.signature.sizes);
  EXPECT_TRUE(failsWith(planLaunch(manifest, shapes, 1), "the grid depends on rows"));
  ASSERT_TRUE(shapes.match(x, Shape{17, 130}));
  EXPECT_EQ(shapes.shapeOf(sums), (Shape{17, 3}));
  EXPECT_TRUE(failsWith(shapes.match(sums, Shape{17, 2}),
                        "sums has shape [17, 2]; allowed: [R, C/64] = [17, 3]"));
  EXPECT_FALSE(shapes.match(sums, Shape{3}));
  EXPECT_EQ(planLaunch(manifest, shapes, 1)->workgroups, 3);
}

TEST(Shapes, OfAnyMatmulGiveBackItsSizes) {
  std::mt19937 random(1);
  for (int draw = 0; draw < 200; ++draw) {
    const Problem problem = drawProblem(random);
    std::vector<Size> sizes = sizesOf(problem);
    for (Size &size : sizes)
      size.value = size.value.value_or(2 + random() % 300);
    const Shapes truth(sizes);
    Shapes learnt(sizesOf(problem));
    for (const TensorSpec &tensor : tensorsOf(problem))
      ASSERT_TRUE(learnt.match(tensor, truth.shapeOf(tensor))) << toJson(problem);
    for (const Size &size : sizes)
      EXPECT_EQ(learnt.size(size.name), size.value) << toJson(problem);
    for (const TensorSpec &tensor : tensorsOf(problem)) {
      Shape longer = truth.shapeOf(tensor);
      ++longer.at(random() % longer.size());
      EXPECT_TRUE(failsWith(learnt.match(tensor, longer), tensor.name + " has shape"));
    }
  }
}

TEST(KernelManifest, OfAKernelThatIsNoMatmulSurvivesItsText) {
  EXPECT_EQ(parseKernelManifest(toJson(blockSums())).value(), blockSums());
}

TEST(KernelManifest, OfAnyMatmulSurvivesItsTextInTheOldestVersionThatHoldsIt) {
  std::mt19937 random(2);
  for (int draw = 0; draw < 100; ++draw) {
    const MatmulKernel kernel{
        drawProblem(random),
        parseConfigRequest("t128x128x128_w2x2_b2_simple_tiles_c1x1")->complete().value()};
    KernelManifest written{.target = "gfx950",
                           .kernel = "kernel",
                           .signature = signatureOf(kernel.problem, kernel.config),
                           .threads = 256};
    written.argumentBytes = layOutArguments(written.signature.arguments);
    writeMatmul(kernel, written);
    const bool isPlain = kernel.problem.namedTensors.empty() && !kernel.problem.epilogue.activation;
    EXPECT_EQ(written.version, isPlain ? 1 : 2);

    KernelManifest read = parseKernelManifest(toJson(written)).value();
    EXPECT_EQ(readMatmul(read).value(), kernel) << toJson(written);
    EXPECT_EQ(read.signature, written.signature) << toJson(written);
  }
}

} // namespace
