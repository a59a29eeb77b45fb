// What a compiler that links the passes may rely on.
#include "tilegemm-c/Embedding.h"
#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Parallel.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <future>

using namespace mlir;
using namespace tilegemm;

namespace {

llvm::cl::opt<int> hostOption("host-option", llvm::cl::init(1));
// LLD would register an option of this name too.
llvm::cl::opt<std::string> hostCpu("mcpu");

std::string productsModule(int count) {
  std::string text;
  for (int index = 1; index <= count; ++index) {
    const std::string a = "memref<16x256xf8E4M3FN>",
                      b = concat("memref<", 16 * index, "x256xf8E5M2>"),
                      out = concat("memref<16x", 16 * index, "xf32>");
    text += concat("func.func @f", index, "(%a: ", a, ", %b: ", b, ", %out: ", out, ") {\n",
                   "gemm.matmul %a, %b into %out : ", a, ", ", b, ", ", out, "\nreturn\n}\n");
  }
  return text;
}

std::unique_ptr<MLIRContext> makeContext(MLIRContext::Threading threading) {
  DialectRegistry registry;
  registerDialects(registry);
  return std::make_unique<MLIRContext>(registry, threading);
}

/// The module after the whole pipeline, code objects included.
std::string compile(const std::string &source, const std::string &target,
                    MLIRContext::Threading threading = MLIRContext::Threading::DISABLED) {
  const std::unique_ptr<MLIRContext> context = makeContext(threading);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, context.get());
  PassManager passes(context.get());
  buildPipeline(passes, {.target = target});
  std::string text;
  if (module && succeeded(passes.run(*module)))
    llvm::raw_string_ostream(text) << *module;
  EXPECT_NE(text.find("gpu.binary"), std::string::npos);
  return text;
}

/// The value and the count of occurrences of every option in the process.
std::string allOptions() {
  testing::internal::CaptureStdout();
  llvm::cl::PrintOptionValues();
  for (const auto &[name, option] : llvm::cl::getRegisteredOptions())
    llvm::outs() << name << ' ' << option->getNumOccurrences() << '\n';
  llvm::outs().flush();
  return testing::internal::GetCapturedStdout();
}

TEST(Embedding, ChangesNoOptionOfTheHost) {
  const std::array flags{"host", "-host-option=7", "-inline-threshold=123", "-print-all-options"};
  ASSERT_TRUE(llvm::cl::ParseCommandLineOptions(flags.size(), flags.data(), "", &llvm::errs()));
  llvm::parallel::strategy = llvm::hardware_concurrency(3);
  const std::string before = allOptions();
  ASSERT_NE(before.find("amdgpu-codegenprepare-break-large-phis"), std::string::npos);
  registerPasses();
  for (const char *target : {"gfx950", "gfx1250", "sm_90a"})
    compile(productsModule(1), target);
  EXPECT_EQ(allOptions(), before);
  EXPECT_EQ(hostOption, 7);
  EXPECT_EQ(llvm::parallel::strategy.ThreadsRequested, 3U);
  llvm::cl::ResetAllOptionOccurrences();
  EXPECT_EQ(hostOption, 1) << "the host's own reset must still work";
}

TEST(Embedding, ThreadsGiveTheSameCode) {
  const std::string source = productsModule(3);
  const std::array targets{"gfx950", "gfx1250"};
  std::vector<std::future<std::string>> results;
  for (size_t index = 0; index < 4; ++index)
    results.push_back(std::async(std::launch::async, compile, source, targets[index % 2],
                                 MLIRContext::Threading::ENABLED));
  const std::array expected{compile(source, targets[0]), compile(source, targets[1])};
  for (size_t index = 0; index < results.size(); ++index)
    EXPECT_TRUE(results[index].get() == expected[index % 2]) << "thread " << index;
}

// gemm-opt registers all of MLIR, which would hide an interface that the passes fail to ask for.
TEST(Embedding, TheHostStageNeedsOnlyOurDialects) {
  const std::unique_ptr<MLIRContext> context = makeContext(MLIRContext::Threading::DISABLED);
  const std::filesystem::path tests = std::filesystem::path(__FILE__).parent_path().parent_path();
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>((tests / "Graph/Inputs/forms.mlir").string(), context.get());
  ASSERT_TRUE(module);
  PassManager passes(context.get());
  const TileGemmPipelineOptions options{.structSize = sizeof options,
                                        .config = "t16x32x128_w1x1_b2_simple_tiles_c1x1",
                                        .memory = "device"};
  ASSERT_TRUE(mlirLogicalResultIsSuccess(
      tilegemmBuildPipeline({static_cast<OpPassManager *>(&passes)}, TileGemmStageHost, &options)));
  ASSERT_TRUE(succeeded(passes.run(*module)));
  EXPECT_TRUE(module->lookupSymbol("tilegemmRunnerLaunch"));
  module->getBody()->walk(
      [](Operation *op) { EXPECT_EQ(op->getName().getDialectNamespace(), "llvm"); });
}

TEST(Embedding, TheCApiRefusesWhatItDoesNotKnow) {
  OpPassManager forModules("builtin.module"), forFunctions("func.func");
  auto builds = [](OpPassManager &passes, int stage, const TileGemmPipelineOptions *options) {
    return mlirLogicalResultIsSuccess(
        tilegemmBuildPipeline({&passes}, static_cast<TileGemmStage>(stage), options));
  };
  struct {
    TileGemmPipelineOptions known{.structSize = sizeof known + sizeof(void *)};
    const char *later = "set";
  } grown;
  const TileGemmPipelineOptions unsized{};
  EXPECT_FALSE(builds(forFunctions, TileGemmStageAll, nullptr));
  EXPECT_FALSE(builds(forModules, TileGemmStageHost + 1, nullptr));
  EXPECT_FALSE(builds(forModules, TileGemmStageAll, &unsized));
  EXPECT_FALSE(builds(forModules, TileGemmStageAll, &grown.known));
  EXPECT_TRUE(forModules.empty());
  grown.later = nullptr;
  EXPECT_TRUE(builds(forModules, TileGemmStageConfigure, &grown.known));
  EXPECT_FALSE(forModules.empty());
  EXPECT_STREQ(mlirDialectHandleGetNamespace(mlirGetDialectHandle__gemm__()).data, "gemm");
}

} // namespace
