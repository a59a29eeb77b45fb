#include "tilegemm/Runtime/Moe/Selection.h"

#include "Plan.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

constexpr size_t kMaxAnswers = size_t{1} << 12;
/// With more tokens there are tiles enough for the chip, and partial sums would only take memory.
constexpr int64_t kMostTokensWithScratch = 512;

/// A server has a new T at almost every step. Four sizes between two powers of two share the
/// choices of all, so that few steps ask the cost model.
int64_t bucketOf(int64_t tokens) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(tokens)) / 4);
  return step <= 1 ? std::max<int64_t>(tokens, 1) : (tokens + step / 2) / step * step;
}

const ConfigRequest &requestFor(const MoeDescription &layer, const MoeStep &product) {
  return product.name == "gate_up" ? layer.gateUpRequest : layer.downRequest;
}

bool sumsInOrderOfK(const KernelConfig &config) {
  return config.split == WorkSplit::Tiles || config.split == WorkSplit::Walk;
}

/// A config that is asked for is applied, and only the sorted path has any.
MoePath pathOf(const MoeDescription &layer, const Target &target) {
  const bool asksForConfig =
      layer.gateUpRequest != ConfigRequest() || layer.downRequest != ConfigRequest();
  return layer.isBatchInvariant || asksForConfig ? MoePath::Sorted
                                                 : choosePath(layer.problem, layer.sizes, target);
}

/// The products refuse operands by their own names, which the caller of a layer has never seen.
Error inTermsOf(const MoeStep &product, Error error) {
  for (const auto &[inKernel, inLayer] : product.tensors)
    if (error.message.starts_with(inKernel + " ") && !isTemporary(inLayer))
      return {error.message.replace(0, inKernel.size(), inLayer), error.kind};
  return {concat("for ", product.name, ", ", error.message), error.kind};
}

/// What a config must meet, beyond being legal.
struct Limits {
  bool mayUseScratch = true;
  bool mayCluster = true;
};

Result<std::vector<KernelConfig>> rankWithin(const MoeDescription &layer, const MoeStep &product,
                                             const Target &target, Limits limits) {
  const auto &problem = std::get<Problem>(product.kernel);
  const ConfigRequest &request = requestFor(layer, product);
  const Sizes sizes = productSizes(problem, layer.problem.topK, layer.sizes);
  TILEGEMM_TRY(tuningTable());
  Result<std::vector<KernelConfig>> ranked = rankConfigs(problem, target, sizes, request);
  if (!ranked)
    return tl::unexpected(inTermsOf(product, ranked.error()));
  if (request == ConfigRequest())
    if (const std::optional<KernelConfig> tuned = tuningTable()->find(problem, target, sizes)) {
      std::erase(*ranked, *tuned);
      ranked->insert(ranked->begin(), *tuned);
    }

  const WorkSplit best = ranked->front().split;
  std::erase_if(*ranked, [&](const KernelConfig &config) {
    return layer.isBatchInvariant ? !sumsInOrderOfK(config)
                                  : config.split == WorkSplit::StreamKAtomic;
  });
  if (ranked->empty())
    return fail("the work split for ", product.name, " is ", nameOf(best), "; allowed ",
                layer.isBatchInvariant ? "with batch_invariant: tiles, walk"
                                       : "in a layer: tiles, walk, split-k, stream-k");
  // Scratch takes a launch to clear its counters, and the layer has one such to spare.
  const bool mayUseScratch = limits.mayUseScratch && product.name == "gate_up" &&
                             layer.sizes.tokens <= kMostTokensWithScratch;
  auto exceeds = [&](const KernelConfig &config) {
    return (config.needsWorkspace() && !mayUseScratch) ||
           (config.clusterSize() * config.clusterK > 1 && !limits.mayCluster);
  };
  if (!std::ranges::all_of(*ranked, exceeds))
    std::erase_if(*ranked, exceeds);
  return ranked;
}

/// Obtains one kernel in some form, given its key and how to compile it.
using Attempt = std::function<Compiled<>(const CacheKey &, const Compile &)>;

/// For a product, it attempts the next best configs for as long as they spill.
Result<> tryStep(const MoeDescription &layer, const MoeStep &step, const Target &target,
                 Limits limits, TileGemmEmit emit, const Attempt &attempt) {
  if (const auto *stage = std::get_if<StageKernel>(&step.kernel)) {
    const CacheKey key{&target, std::string(kMoeStageOp), toJson(*stage)};
    TILEGEMM_TRY(attempt(key, [&] { return compileOp(key.op, key.text, target, emit); }));
    return {};
  }
  const Result<std::vector<KernelConfig>> ranked = rankWithin(layer, step, target, limits);
  TILEGEMM_TRY(ranked);
  auto attemptConfig = [&](const KernelConfig &config) {
    const Choice choice{std::get<Problem>(step.kernel), &target, config};
    return attempt(choice.key(), choice.compiler(emit));
  };
  const Compiled<> first = attemptConfig(ranked->front());
  if (spills(first))
    TILEGEMM_TRY(retryAfterSpill(first.error(), *ranked, attemptConfig));
  else
    TILEGEMM_TRY(first);
  return {};
}

Result<const Kernel *> loadStep(Device &device, const MoeDescription &layer, const MoeStep &step,
                                bool mayUseScratch) {
  const DeviceInfo &info = device.driver()->info();
  const Kernel *kernel = nullptr;
  auto load = [&](const CacheKey &key, const Compile &compile) {
    return device.load(key, compile).map([&](const Kernel *loaded) { kernel = loaded; });
  };
  // Only a loaded kernel tells whether the device has room for its clusters.
  for (const bool mayCluster : {info.capturesClusters, false})
    if (!kernel || !kernel->fitsDevice())
      TILEGEMM_TRY(tryStep(layer, step, *info.target, {mayUseScratch, mayCluster},
                           TileGemmEmitObject, load));
  return kernel;
}

bool serves(const Kernel &kernel, const MoeDescription &layer, const MoeStep &step) {
  if (const auto *product = std::get_if<Problem>(&step.kernel)) {
    const MatmulKernel *matmul = kernel.matmul();
    return matmul && matmul->problem == *product &&
           requestFor(layer, step).appliedTo(matmul->config) == matmul->config &&
           (!layer.isBatchInvariant || sumsInOrderOfK(matmul->config));
  }
  if (kernel.manifest().op != kMoeStageOp)
    return false;
  const Result<StageKernel> given = parseStageKernel(kernel.manifest().opFields);
  StageKernel wanted = std::get<StageKernel>(step.kernel);
  if (given)
    wanted.problem.idAlignment = std::min(wanted.problem.idAlignment, given->problem.idAlignment);
  return given == wanted;
}

Result<LoadedSteps> amongGiven(const Moe &moe, const MoeDescription &layer, MoePath path) {
  const std::span given(reinterpret_cast<const Kernel *const *>(moe.kernels), moe.kernelCount);
  LoadedSteps loaded{stepsOf(layer.problem, path)};
  for (const MoeStep &step : loaded.steps) {
    const auto found = std::ranges::find_if(
        given, [&](const Kernel *kernel) { return serves(*kernel, layer, step); });
    if (found == given.end())
      return fail("none of the ", given.size(), " kernels is this layer's ", step.name,
                  "; allowed: kernels that were compiled for its types, sizes and options");
    loaded.kernels.push_back(*found);
  }
  return loaded;
}

} // namespace

Result<std::vector<KernelConfig>> rankConfigs(const MoeDescription &layer, const MoeStep &product,
                                              const Target &target) {
  return rankWithin(layer, product, target, {});
}

Result<std::vector<StepOutput>> compileKernels(const Moe &moe, const Target &target,
                                               TileGemmEmit emit) {
  Result<MoeDescription> layer = describe(moe);
  TILEGEMM_TRY(layer);
  const Result<int64_t> run = tokensInRun(*layer, MoePath::Sorted, moe.maxWorkspaceBytes);
  TILEGEMM_TRY(run);
  layer->sizes.tokens = bucketOf(*run);
  std::vector<StepOutput> outputs;
  auto compile = [&](const CacheKey &key, const Compile &compiler) -> Compiled<> {
    std::string &output = outputs.back().output;
    if (emit != TileGemmEmitObject)
      return compiler().map([&](const std::string &text) { output = text; });
    return findOrCompile(key, compiler).map([&](const ObtainedImage &found) {
      output = found.image;
      outputs.back().storeError = found.storeError;
    });
  };
  for (const MoePath path : {MoePath::Sorted, MoePath::Decode}) {
    for (const MoeStep &step : stepsOf(layer->problem, path)) {
      outputs.push_back({step.name});
      TILEGEMM_TRY(tryStep(*layer, step, target, {moe.maxWorkspaceBytes == 0}, emit, compile));
    }
  }
  return outputs;
}

size_t MoeKernels::QuestionHash::operator()(const Question &question) const {
  const MoeProblem &problem = question.problem;
  size_t hash = 0;
  for (const int64_t part :
       {question.tokens, question.experts, problem.hidden, problem.intermediate})
    hash = (hash + part) * 0x9E3779B97F4A7C15;
  return hash;
}

Result<MoeKernels::Answer> MoeKernels::answer(const MoeDescription &layer, MoePath path,
                                              int64_t tokens, bool mayUseScratch) {
  Question question{layer.problem,
                    path,
                    path == MoePath::Decode ? 1 : bucketOf(tokens),
                    layer.sizes.experts,
                    layer.sizes.allExperts,
                    layer.gateUpRequest,
                    layer.downRequest,
                    layer.isBatchInvariant,
                    mayUseScratch};
  {
    const std::shared_lock lock(mutex);
    if (const auto known = answers.find(question); known != answers.end())
      return known->second;
  }
  MoeDescription typical = layer;
  typical.sizes.tokens = question.tokens;
  // What the chip cannot multiply is refused at every T, and not only once a batch is large.
  for (const MoeStep &step : stepsOf(layer.problem, MoePath::Sorted))
    if (const auto *product = std::get_if<Problem>(&step.kernel);
        product && path == MoePath::Decode)
      TILEGEMM_TRY(candidateConfigs(*product, *device.driver()->info().target, {})
                       .map_error([&](const Error &error) { return inTermsOf(step, error); }));
  auto loaded = std::make_shared<LoadedSteps>(LoadedSteps{stepsOf(layer.problem, path)});
  for (const MoeStep &step : loaded->steps)
    TILEGEMM_TRY(loadStep(device, typical, step, mayUseScratch).map([&](const Kernel *kernel) {
      loaded->kernels.push_back(kernel);
    }));
  const std::unique_lock lock(mutex);
  if (answers.size() >= kMaxAnswers)
    answers.clear();
  return answers[std::move(question)] = std::move(loaded);
}

Result<std::unique_ptr<Sequence>> MoeKernels::bind(const Moe &moe) {
  const Result<MoeDescription> layer = describe(moe);
  TILEGEMM_TRY(layer);
  const MoePath path = pathOf(*layer, *device.driver()->info().target);
  const int64_t cap = moe.maxWorkspaceBytes;
  const Result<int64_t> run = tokensInRun(*layer, path, cap);
  TILEGEMM_TRY(run);
  auto bindTo = [&](const LoadedSteps &loaded) { return bindSteps(*layer, path, loaded, *run); };
  Result<std::unique_ptr<Sequence>> call;
  for (const bool mayUseScratch : {true, false}) {
    call = moe.kernelCount != 0
               ? amongGiven(moe, *layer, path).and_then(bindTo)
               : answer(*layer, path, *run, mayUseScratch).and_then([&](const Answer &loaded) {
                   return bindTo(*loaded);
                 });
    if (!call || cap == 0 || (*call)->plan().workspaceBytes <= cap)
      return call;
  }
  return fail("the workspace cap is ", cap,
              " bytes; allowed with these configs, which split K: ", "at least ",
              (*call)->plan().workspaceBytes);
}

} // namespace tilegemm
