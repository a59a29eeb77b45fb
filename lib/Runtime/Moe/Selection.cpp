#include "tilegemm/Runtime/Moe/Selection.h"

#include "../Matmul/Order.h"
#include "../WarmUp.h"
#include "Plan.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr size_t kMaxAnswers = size_t{1} << 12;
/// With more tokens there are tiles enough for the chip, and partial sums would only take memory.
constexpr int64_t kMostTokensWithScratch = 512;

const ConfigRequest &requestFor(const MoeDescription &layer, const MoeStep &product) {
  return product.name == "gate_up" ? layer.gateUpRequest : layer.downRequest;
}

/// A config that is asked for is applied, and only the sorted path has any.
MoePath pathOf(const MoeDescription &layer, const Target &target) {
  const bool asksForConfig =
      layer.gateUpRequest != ConfigRequest() || layer.downRequest != ConfigRequest();
  return asksForConfig ? MoePath::Sorted
                       : choosePath(layer.problem, layer.sizes, target, layer.isBatchInvariant);
}

/// The products refuse operands by their own names, which the caller of a layer has never seen.
Error inTermsOf(const MoeStep &product, Error error) {
  for (const auto &[inKernel, inLayer] : product.tensors)
    if (error.message.starts_with(inKernel + " ") && !isTemporary(inLayer))
      return {error.message.replace(0, inKernel.size(), inLayer), error.kind};
  return {concat("for ", product.name, ", ", error.message), error.kind};
}

/// One step's kernel, before it is compiled. Only a product has an order.
struct Wanted {
  MoeStep step;
  std::optional<Order> order;

  bool isSameAs(const Wanted &other) const {
    return step.kernel == other.step.kernel && order == other.order;
  }
};

Result<std::vector<Wanted>> wantedFor(const MoeDescription &layer, MoePath path, int64_t tokens,
                                      const Target &target, int computeUnits, bool mayUseScratch) {
  std::vector<Wanted> all;
  for (MoeStep &step : stepsOf(layer.problem, path)) {
    Wanted &wanted = all.emplace_back(Wanted{std::move(step)});
    if (!std::holds_alternative<Problem>(wanted.step.kernel))
      continue;
    Result<Demand> demand = demandOf(layer, wanted.step, target, computeUnits, mayUseScratch);
    TILEGEMM_TRY(demand);
    Result<Order> order = orderAt(std::move(*demand), std::max<int64_t>(tokens, 1));
    if (!order)
      return tl::unexpected(inTermsOf(wanted.step, order.error()));
    wanted.order = std::move(*order);
  }
  return all;
}

/// Calls `visit` for a layer of each bucket of tokens, and for each way in which `bind` may ask.
Result<>
forEachBucket(const Moe &moe, int64_t maxTokens, const Target &target,
              const std::function<Result<>(const MoeDescription &, MoePath, bool)> &visit) {
  TILEGEMM_TRY(verifyWarmUpLimit("tokens", maxTokens));
  Result<MoeDescription> layer = describe(moe);
  TILEGEMM_TRY(layer);
  for (int64_t tokens = 1; tokens <= bucketOf(maxTokens); tokens = bucketOf(tokens + 1)) {
    layer->sizes.tokens = tokens;
    TILEGEMM_TRY(visit(*layer, pathOf(*layer, target), true));
    // Under a cap, a longer input may come as runs of this length.
    for (const bool mayUseScratch : {true, false})
      if (moe.maxWorkspaceBytes != 0)
        TILEGEMM_TRY(visit(*layer, MoePath::Sorted, mayUseScratch));
  }
  return {};
}

Result<std::vector<Wanted>> wantedUpTo(const Moe &moe, int64_t maxTokens, const Target &target,
                                       int computeUnits) {
  std::vector<Wanted> all;
  auto add = [&](const MoeDescription &layer, MoePath path, bool mayUseScratch) {
    return wantedFor(layer, path, layer.sizes.tokens, target, computeUnits, mayUseScratch)
        .map([&](const std::vector<Wanted> &steps) {
          for (const Wanted &step : steps)
            if (std::ranges::none_of(all,
                                     [&](const Wanted &other) { return step.isSameAs(other); }))
              all.push_back(step);
        });
  };
  TILEGEMM_TRY(forEachBucket(moe, maxTokens, target, add));
  return all;
}

/// Obtains one kernel in some form, given its key and how to compile it.
using Attempt = std::function<Compiled<>(const CacheKey &, const Compile &)>;

/// For a product, it attempts the next best configs for as long as they spill.
Result<> tryStep(const Wanted &wanted, const Target &target, TileGemmEmit emit,
                 const Attempt &attempt) {
  if (wanted.order) {
    TILEGEMM_TRY(tryOrder(*wanted.order, [&](const Choice &choice) {
      return attempt(choice.key(), choice.compiler(emit));
    }));
    return {};
  }
  const CacheKey key{&target, std::string(kMoeStageOp),
                     toJson(std::get<StageKernel>(wanted.step.kernel))};
  TILEGEMM_TRY(attempt(key, [&] { return compileOp(key.op, key.text, target, emit); }));
  return {};
}

Result<const Kernel *> loadStep(Device &device, const Wanted &wanted) {
  const DeviceInfo &info = device.driver()->info();
  if (wanted.order)
    return loadFitting(*wanted.order, info, [&](const Choice &choice) {
      return device.load(choice.key(), choice.compiler());
    });
  const Kernel *kernel = nullptr;
  auto load = [&](const CacheKey &key, const Compile &compile) {
    return device.load(key, compile).map([&](const Kernel *loaded) { kernel = loaded; });
  };
  return tryStep(wanted, *info.target, TileGemmEmitObject, load).map([&] { return kernel; });
}

bool serves(const Kernel &kernel, const MoeDescription &layer, const MoeStep &step) {
  if (const auto *product = std::get_if<Problem>(&step.kernel)) {
    const MatmulKernel *matmul = kernel.matmul();
    return matmul && matmul->problem == *product &&
           requestFor(layer, step).appliedTo(matmul->config) == matmul->config &&
           (!layer.isBatchInvariant || keepsOrderOfK(matmul->config));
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

Result<Demand> demandOf(const MoeDescription &layer, const MoeStep &product, const Target &target,
                        int computeUnits, bool mayUseScratch) {
  const ConfigRequest &request = requestFor(layer, product);
  const std::string split = concat("the work split for ", product.name);
  if (request.split && layer.isBatchInvariant)
    TILEGEMM_TRY(verifyKeepsOrderOfK(split, *request.split));
  if (request.split == WorkSplit::StreamKAtomic)
    return fail(split, " is stream-k-atomic; allowed in a layer: tiles, walk, split-k, stream-k");
  // Scratch takes a launch to clear its counters, and the layer has one such to spare.
  const bool hasScratch = mayUseScratch && product.name == "gate_up";
  return Demand{.problem = std::get<Problem>(product.kernel),
                .target = &target,
                .share = ChipShare::of(target, computeUnits),
                .request = request,
                .takesTuned = request == ConfigRequest(),
                .isBatchInvariant = layer.isBatchInvariant,
                .groups = layer.sizes.experts,
                .topK = layer.problem.topK,
                .allGroups = layer.sizes.allExperts,
                .mostWithWorkspace = hasScratch ? kMostTokensWithScratch : 0};
}

Result<std::vector<StepOutput>> compileKernels(const Moe &moe, const Target &target,
                                               TileGemmEmit emit) {
  Result<MoeDescription> layer = describe(moe);
  TILEGEMM_TRY(layer);
  const Result<int64_t> run = tokensInRun(*layer, MoePath::Sorted, moe.maxWorkspaceBytes);
  TILEGEMM_TRY(run);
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
    const auto steps = wantedFor(*layer, path, *run, target, 0, moe.maxWorkspaceBytes == 0);
    TILEGEMM_TRY(steps);
    for (const Wanted &wanted : *steps) {
      outputs.push_back({wanted.step.name});
      TILEGEMM_TRY(tryStep(wanted, target, emit, compile));
    }
  }
  return outputs;
}

Result<int64_t> precompile(const Moe &moe, int64_t maxTokens, const Target &target,
                           int computeUnits) {
  const Result<std::vector<Wanted>> wanted = wantedUpTo(moe, maxTokens, target, computeUnits);
  TILEGEMM_TRY(wanted);
  return countKernels(wanted->size(), [&](size_t index) {
    std::string taken;
    auto put = [&](const CacheKey &key, const Compile &compile) {
      taken = key.text;
      return putInCache(key, compile);
    };
    return tryStep((*wanted)[index], target, TileGemmEmitObject, put).map([&] { return taken; });
  });
}

Result<int64_t> MoeKernels::warmUp(const Moe &moe, int64_t maxTokens) {
  const DeviceInfo &info = device.driver()->info();
  const auto wanted = wantedUpTo(moe, maxTokens, *info.target, info.computeUnits);
  TILEGEMM_TRY(wanted);
  const Result<int64_t> count = countKernels(wanted->size(), [&](size_t index) {
    return loadStep(device, (*wanted)[index]).map([](const Kernel *kernel) {
      return kernel->manifestJson();
    });
  });
  TILEGEMM_TRY(count);
  auto remember = [&](const MoeDescription &layer, MoePath path, bool mayUseScratch) {
    return answer(layer, path, layer.sizes.tokens, mayUseScratch).map([](const Answer &) {});
  };
  return forEachBucket(moe, maxTokens, *info.target, remember).map([&] { return *count; });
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
  const DeviceInfo &info = device.driver()->info();
  // What the chip cannot multiply is refused at every T, and not only once a batch is large.
  for (const MoeStep &step : stepsOf(layer.problem, MoePath::Sorted))
    if (const auto *product = std::get_if<Problem>(&step.kernel);
        product && path == MoePath::Decode)
      TILEGEMM_TRY(candidateConfigs(*product, *info.target, {}).map_error([&](const Error &error) {
        return inTermsOf(step, error);
      }));
  const Result<std::vector<Wanted>> steps =
      wantedFor(layer, path, question.tokens, *info.target, info.computeUnits, mayUseScratch);
  TILEGEMM_TRY(steps);
  auto loaded = std::make_shared<LoadedSteps>();
  for (const Wanted &wanted : *steps)
    TILEGEMM_TRY(loadStep(device, wanted).map([&](const Kernel *kernel) {
      loaded->steps.push_back(wanted.step);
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
  // A decode kernel that is given does not say whether it has the bits of the sorted path.
  const MoePath path = moe.kernelCount != 0 && layer->isBatchInvariant
                           ? MoePath::Sorted
                           : pathOf(*layer, *device.driver()->info().target);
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
