#include "tilegemm/Runtime/Matmul/Selection.h"

#include "../SharedLibrary.h"
#include "Inference.h"
#include "RecentCalls.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Files.h"

#include <algorithm>

namespace tilegemm {
namespace {

// A server sees a new M at almost every step. Forgetting an answer costs only the cost model.
constexpr size_t kMaxAnswers = size_t{1} << 15;

constexpr int kLargestDefaultCluster = 4;

int workgroupsInCluster(const KernelConfig &config) {
  return config.clusterSize() * config.clusterK;
}

/// The configs that meet the request, best first. If any is within the limit, then only those.
Result<std::vector<KernelConfig>> rankWithin(const Matmul &matmul, const Choice &choice,
                                             int clusterLimit) {
  auto ranked =
      rankConfigs(choice.problem, *choice.target, describe(matmul)->sizes, *configRequest(matmul));
  auto exceeds = [&](const KernelConfig &config) {
    return workgroupsInCluster(config) > clusterLimit;
  };
  if (ranked && !std::ranges::all_of(*ranked, exceeds))
    std::erase_if(*ranked, exceeds);
  return ranked;
}

/// Only a loaded kernel tells whether its clusters fit, so this loads ones with ever smaller
/// clusters until one does. If the request allows none that does, the last one's launch says so.
Result<const Kernel *>
loadFitting(const Matmul &matmul, const DeviceInfo &device,
            const std::function<Compiled<const Kernel *>(const Choice &)> &load) {
  const Kernel *kernel = nullptr;
  auto attempt = [&](const Choice &choice) {
    return load(choice).map([&](const Kernel *loaded) { kernel = loaded; });
  };
  for (int limit = device.capturesClusters ? INT_MAX : 1;;) {
    TILEGEMM_TRY(tryKernels(matmul, *device.target, attempt, limit));
    int size = kernel->manifest().clusterSize;
    if (kernel->fitsDevice() || size > limit)
      return kernel;
    limit = size - 1;
  }
}

} // namespace

CacheKey Choice::key() const {
  return {target, std::string(kMatmulOp), concat(configName(config), " ", toJson(problem))};
}

Compile Choice::compiler(TileGemmEmit emit) const {
  return
      [this, emit] { return compileProblem(toJson(problem), *target, configName(config), emit); };
}

Result<> verifyTakesCap(std::string_view name, WorkSplit split) {
  if (!KernelConfig{.split = split}.loopsOverWork())
    return fail(
        name, " is ", nameOf(split),
        "; allowed with a workgroup cap: stream-k, stream-k-atomic, or walk on an AMD chip");
  return {};
}

Result<ConfigRequest> configRequest(const Matmul &matmul) {
  auto request = parseConfigRequest(matmul.config ? matmul.config : "",
                                    matmul.workSplit ? matmul.workSplit : "");
  if (!request || !matmul.maxWorkgroups)
    return request;
  if (!request->split) {
    request->split = WorkSplit::StreamK;
    request->splitCount = 1;
  }
  TILEGEMM_TRY(verifyTakesCap("the work split", *request->split));
  if (matmul.maxWorkgroups < kLargestDefaultCluster) {
    request->clusterM = request->clusterM.value_or(1);
    request->clusterN = request->clusterN.value_or(1);
  }
  return request;
}

Result<TuningTable> readTuningFile(const std::string &path) {
  return readFile(path).and_then(TuningTable::parse).map_error([&](const Error &error) {
    return Error{concat("cannot use the tuning file ", path, ": ", error.message)};
  });
}

const Result<TuningTable> &tuningTable() {
  static const std::string path = environment("TILEGEMM_TUNING_FILE");
  static const Result<TuningTable> table = path.empty() ? TuningTable() : readTuningFile(path);
  return table;
}

Result<Choice> selectKernel(const Matmul &matmul, const Target &target) {
  auto described = describe(matmul);
  TILEGEMM_TRY(described);
  auto request = configRequest(matmul);
  TILEGEMM_TRY(request);
  TILEGEMM_TRY(tuningTable());
  if (*request == ConfigRequest())
    if (auto tuned = tuningTable()->find(described->problem, target, described->sizes))
      return Choice{described->problem, &target, *tuned};
  auto config = selectConfig(described->problem, target, described->sizes, *request);
  TILEGEMM_TRY(config);
  return Choice{described->problem, &target, *config};
}

Result<Choice> tryKernels(const Matmul &matmul, const Target &target,
                          const std::function<Compiled<>(const Choice &)> &attempt,
                          int clusterLimit) {
  auto choice = selectKernel(matmul, target);
  TILEGEMM_TRY(choice);
  if (workgroupsInCluster(choice->config) > clusterLimit)
    TILEGEMM_TRY(rankWithin(matmul, *choice, clusterLimit).map([&](const auto &ranked) {
      choice->config = ranked.front();
    }));
  Compiled<> first = attempt(*choice);
  if (!spills(first))
    return first.map([&] { return *choice; });

  auto ranked = rankWithin(matmul, *choice, clusterLimit);
  TILEGEMM_TRY(ranked);
  ranked->insert(ranked->begin(), choice->config); // It may have come from the tuning table.
  TILEGEMM_TRY(retryAfterSpill(first.error(), *ranked, [&](const KernelConfig &config) {
    choice->config = config;
    return attempt(*choice);
  }));
  return choice;
}

Result<std::string> compileKernel(const Matmul &matmul, const Target &target, TileGemmEmit emit) {
  Compiled<std::string> object;
  auto choice = tryKernels(matmul, target, [&](const Choice &candidate) {
    object = candidate.compiler()();
    return object.map([](const std::string &) {});
  });
  if (emit == TileGemmEmitObject)
    return choice.map([&](const Choice &) { return std::move(*object); });
  // The IR of a kernel that cannot be built is still worth a look.
  if (!choice)
    choice = selectKernel(matmul, target);
  TILEGEMM_TRY(choice);
  return choice->compiler(emit)();
}

Result<ObtainedImage> obtainKernel(const Matmul &matmul, const Target &target) {
  Compiled<ObtainedImage> obtained;
  TILEGEMM_TRY(tryKernels(matmul, target, [&](const Choice &choice) {
    obtained = findOrCompile(choice.key(), choice.compiler());
    return obtained.map([](const ObtainedImage &) {});
  }));
  return obtained;
}

Result<ObtainedKernel> obtainKernel(const Matmul &matmul,
                                    const std::shared_ptr<const Driver> &driver) {
  Compiled<ObtainedKernel> obtained;
  TILEGEMM_TRY(loadFitting(matmul, driver->info(), [&](const Choice &choice) {
    obtained = obtainKernel(choice.key(), choice.compiler(), driver);
    return obtained.map(
        [](const ObtainedKernel &loaded) -> const Kernel * { return loaded.kernel.get(); });
  }));
  return std::move(*obtained);
}

size_t MatmulKernels::QuestionHash::operator()(const Question &question) const {
  size_t hash = 0;
  for (int64_t part :
       {question.m, question.problem.n, question.k, question.groups, question.expectedM,
        int64_t{question.request.tileM.value_or(0)}, int64_t{question.request.tileN.value_or(0)}})
    hash = (hash + part) * 0x9E3779B97F4A7C15;
  return hash;
}

Result<const Kernel *> MatmulKernels::answer(const Matmul &matmul, const Question &question) {
  {
    const std::shared_lock lock(mutex);
    if (auto known = answers.find(question); known != answers.end())
      return known->second;
  }
  auto kernel = loadFitting(matmul, device.driver()->info(), [&](const Choice &choice) {
    return device.load(choice.key(), choice.compiler());
  });
  TILEGEMM_TRY(kernel);
  const std::unique_lock lock(mutex);
  if (answers.size() >= kMaxAnswers)
    answers.clear();
  answers.emplace(question, *kernel);
  return kernel;
}

Result<const Kernel *> MatmulKernels::check(const Matmul &matmul, Description &description) {
  // A problem that has an answer was verified when it got that.
  TILEGEMM_TRY(infer(matmul, nullptr, description));
  const Result<ConfigRequest> request = configRequest(matmul);
  TILEGEMM_TRY(request);
  const Sizes &sizes = description.sizes;
  const Result<const Kernel *> kernel =
      answer(matmul, {description.problem, sizes.m, sizes.k, sizes.groups,
                      sizes.expectedM.value_or(0), *request});
  TILEGEMM_TRY(kernel);
  TILEGEMM_TRY(bindInferred((*kernel)->signature(), description));
  return kernel;
}

Result<const Kernel *> MatmulKernels::find(const Matmul &matmul, Description &description) {
  return checkOnce(self, matmul, description,
                   [&](Description &fresh) { return check(matmul, fresh); });
}

Result<std::unique_ptr<MatmulCall>> MatmulKernels::bind(const Matmul &matmul) {
  Description description;
  const Result<const Kernel *> kernel = find(matmul, description);
  TILEGEMM_TRY(kernel);
  return MatmulCall::make(**kernel, matmul, std::move(description));
}

} // namespace tilegemm
