// A user of the first release's C++ headers.
//
// The recorded file includes each released header and uses each of its declarations. What follows
// adds the templates and macros, which the recorder passes over, and runs the main paths.
#include RELEASED_CPP_NAMES

#include "mlir/IR/Verifier.h"

#include <iostream>

using namespace tilegemm;

#define EXPECT(...)                                                                                \
  do {                                                                                             \
    if (!(__VA_ARGS__))                                                                            \
      return fail("line ", __LINE__, ": ", #__VA_ARGS__);                                          \
  } while (false)

static_assert(ceilDiv(7, 2) == 4);
static_assert(nameOf(ElementType::BF16) == "bf16" && nameOf(GroupKind::Masked) == "masked_m");
static_assert(nameOf(Layout::TN) == "tn" && nameOf(WeightOrder::Tiled16) == "tiled16");
static_assert(nameOf(ScaleOrder::N32K4) == "n32k4" && nameOf(Storage::Words) == "words");
static_assert(nameOf(ScheduleKind::Roles) == "roles" && nameOf(WorkSplit::Walk) == "walk");
static_assert(nameOf(Argument::OutMap) == "out_map" && Names<Argument>::all.size() >= 29);
static_assert(nameOf(tile::Role::Acc) == "acc" && nameOf(tile::StoreMode::Atomic) == "atomic");
static_assert(nameOf(tile::BarrierScope::Cluster) == "cluster");

/// A pass of the user's own. It only has to compile and link.
class OwnExpansion : public tile::Expansion {
  void willUse(mlir::Operation *op) override {}
  mlir::LogicalResult expand(mlir::Operation *op) override {
    tile::Builder builder(op);
    const tile::Int index = builder.integer<tile::WorkgroupIdOp>();
    const tile::Int remapped = remapAcrossDies(index, builder.i32(64), 8, 2);
    setPieces(op->getResult(0), {orderInBands(remapped, index, index, 4).first});
    assign(op->getResults(), flatten(op->getOperands()), op->getOperands());
    return mlir::success();
  }
};

mlir::LogicalResult runOwnPass(const tile::Kernel &kernel, mlir::AsmParser &parser) {
  if (kernel.all<tile::MmaOp>().empty() || mlir::failed(parseKeyword<Layout>(parser)))
    return mlir::failure();
  return OwnExpansion().run(kernel);
}

namespace {

const Problem kProblem{.kind = GroupKind::Offsets,
                       .n = 64,
                       .k = 256,
                       .a = {.scale = Scale{.rowBlock = 1, .kBlock = 128}},
                       .b = {.type = ElementType::E5M2},
                       .outType = ElementType::F32};
const Sizes kSizes{.m = 40, .k = 256, .groups = 2};

Result<KernelConfig> chooseConfig(const Target &target) {
  TILEGEMM_TRY(verifyProblem(kProblem));
  EXPECT(parseProblem(toJson(kProblem)) == kProblem);
  EXPECT(parseName<Layout>("nn", "layout") == Layout::NN && concat("a", 1) == "a1");
  const Result<ConfigRequest> request = parseConfigRequest("t16x32x128_w1x1_splitk2");
  TILEGEMM_TRY(request);
  const Compiled<KernelConfig> config = selectConfig(kProblem, target, kSizes, *request);
  EXPECT(config && !spills(config) && config->tileN == 32 && config->splitCount == 2);
  TILEGEMM_TRY(verifyConfig(kProblem, *config, target));
  return *config;
}

Result<Manifest> compile(const Target &target, const KernelConfig &config) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry);
  const mlir::OwningOpRef<mlir::ModuleOp> module = gemm::buildModule(&context, kProblem);
  gemm::MatmulOp built;
  module.get().walk([&](gemm::MatmulOp op) { built = op; });

  mlir::OpBuilder builder(built);
  auto matmul = gemm::MatmulOp::create(
      builder, built.getLoc(), built.getA(), built.getB(), built.getOut(), built.getKindAttr(),
      built.getGroups(), built.getABlockAttr(), built.getAScale(), {}, {}, {}, Layout::NT, false,
      {}, {}, tile::ConfigAttr::get(&context, config), {});
  built.erase();
  EXPECT(mlir::succeeded(mlir::verify(*module)) && matmul.getProblem() == kProblem);

  mlir::PassManager tiles(&context);
  buildTilePipeline(tiles, {.target = std::string(target.name)});
  EXPECT(mlir::succeeded(tiles.run(*module)));
  mlir::StringAttr text;
  module.get().walk([&](mlir::Operation *op) {
    if (auto found = op->getAttrOfType<mlir::StringAttr>(tile::kManifestAttr))
      text = found;
  });
  EXPECT(text);
  return parseManifest(text.getValue());
}

Result<> planItsLaunch(const Manifest &manifest) {
  std::vector<Argument> arguments;
  for (const ArgumentSlot &slot : manifest.arguments)
    arguments.push_back(slot.argument);
  EXPECT(manifest.problem == kProblem && manifest.kernel == kernelName(manifest.config));
  EXPECT(arguments == kernelArguments(kProblem, manifest.config));
  EXPECT(parseManifest(toJson(manifest)) == manifest);
  // 4 row tiles at most, 2 column tiles and 2 parts of K.
  const Result<LaunchPlan> plan = planLaunch(manifest, kSizes, 256);
  EXPECT(plan && plan->workgroups == 16 && plan->workspaceBytes > 0);
  return {};
}

Result<> runAll() {
  const Result<const Target *> target = findTarget("gfx950");
  EXPECT(target && (*target)->waveSize == 64 && (*target)->atom.k == 128);
  const Result<KernelConfig> config = chooseConfig(**target);
  TILEGEMM_TRY(config);
  return compile(**target, *config).and_then(planItsLaunch);
}

} // namespace

int main() {
  const Result<> outcome = runAll();
  std::cout << (outcome ? "right" : outcome.error().message) << '\n';
  return !outcome;
}
