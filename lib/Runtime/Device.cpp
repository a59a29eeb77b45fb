#include "tilegemm/Runtime/Device.h"

#include "SharedLibrary.h"
#include "tilegemm/Config/Selection.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Files.h"

#include <algorithm>

namespace tilegemm {
namespace {

// A server sees a new M at almost every step. Forgetting an answer costs only the cost model.
constexpr size_t kMaxAnswers = size_t{1} << 15;

/// The configs that meet the request, best first. If any is within the limit, then only those.
Result<std::vector<KernelConfig>> rankWithin(const Matmul &matmul, const CacheKey &key,
                                             int clusterLimit) {
  auto ranked =
      rankConfigs(key.problem, *key.target, describeCall(matmul)->sizes, *configRequest(matmul));
  auto exceeds = [&](const KernelConfig &config) {
    return workgroupsInCluster(config) > clusterLimit;
  };
  if (ranked && !std::ranges::all_of(*ranked, exceeds))
    std::erase_if(*ranked, exceeds);
  return ranked;
}

Compiled<ObtainedKernel> loadKernel(const CacheKey &key,
                                    const std::shared_ptr<const Driver> &driver) {
  auto obtained = findOrCompile(key);
  if (!obtained)
    return tl::unexpected(obtained.error());
  auto kernel = Kernel::load(driver, std::move(obtained->image));
  TILEGEMM_TRY(kernel);
  return ObtainedKernel{std::move(*kernel), obtained->wasCached, obtained->storeError};
}

/// Only a loaded kernel tells whether its clusters fit, so this loads ones with ever smaller
/// clusters until one does. If the request allows none that does, the last one's launch says so.
Result<const Kernel *>
loadFitting(const Matmul &matmul, const DeviceInfo &device,
            const std::function<Compiled<const Kernel *>(const CacheKey &)> &load) {
  const Kernel *kernel = nullptr;
  auto attempt = [&](const CacheKey &key) {
    return load(key).map([&](const Kernel *loaded) { kernel = loaded; });
  };
  for (int limit = device.capturesClusters ? INT_MAX : 1;;) {
    TILEGEMM_TRY(tryKernels(matmul, *device.target, attempt, limit));
    int size = workgroupsInCluster(kernel->manifest().config);
    if (kernel->fitsDevice() || size > limit)
      return kernel;
    limit = size - 1;
  }
}

} // namespace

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

Result<CacheKey> selectKernel(const Matmul &matmul, const Target &target) {
  auto call = describeCall(matmul);
  TILEGEMM_TRY(call);
  auto request = configRequest(matmul);
  TILEGEMM_TRY(request);
  TILEGEMM_TRY(tuningTable());
  if (*request == ConfigRequest())
    if (auto tuned = tuningTable()->find(call->problem, target, call->sizes))
      return CacheKey{call->problem, &target, *tuned};
  auto config = selectConfig(call->problem, target, call->sizes, *request);
  TILEGEMM_TRY(config);
  return CacheKey{call->problem, &target, *config};
}

Result<CacheKey> tryKernels(const Matmul &matmul, const Target &target,
                            const std::function<Compiled<>(const CacheKey &)> &attempt,
                            int clusterLimit) {
  auto key = selectKernel(matmul, target);
  TILEGEMM_TRY(key);
  if (workgroupsInCluster(key->config) > clusterLimit)
    TILEGEMM_TRY(rankWithin(matmul, *key, clusterLimit).map([&](const auto &ranked) {
      key->config = ranked.front();
    }));
  Compiled<> first = attempt(*key);
  if (!spills(first))
    return first.map([&] { return *key; });

  auto ranked = rankWithin(matmul, *key, clusterLimit);
  TILEGEMM_TRY(ranked);
  ranked->insert(ranked->begin(), key->config); // It may have come from the tuning table.
  TILEGEMM_TRY(retryAfterSpill(first.error(), *ranked, [&](const KernelConfig &config) {
    key->config = config;
    return attempt(*key);
  }));
  return key;
}

Result<std::string> compileKernel(const Matmul &matmul, const Target &target, TileGemmEmit emit) {
  Compiled<std::string> object;
  auto key = tryKernels(matmul, target, [&](const CacheKey &candidate) {
    object = compileProblem(candidate, TileGemmEmitObject);
    return object.map([](const std::string &) {});
  });
  if (emit == TileGemmEmitObject)
    return key.map([&](const CacheKey &) { return std::move(*object); });
  // The IR of a kernel that cannot be built is still worth a look.
  if (!key)
    key = selectKernel(matmul, target);
  TILEGEMM_TRY(key);
  return compileProblem(*key, emit);
}

Result<ObtainedImage> obtainKernel(const Matmul &matmul, const Target &target) {
  Compiled<ObtainedImage> obtained;
  TILEGEMM_TRY(tryKernels(matmul, target, [&](const CacheKey &key) {
    obtained = findOrCompile(key);
    return obtained.map([](const ObtainedImage &) {});
  }));
  return obtained;
}

Result<ObtainedKernel> obtainKernel(const Matmul &matmul,
                                    const std::shared_ptr<const Driver> &driver) {
  Compiled<ObtainedKernel> obtained;
  TILEGEMM_TRY(loadFitting(matmul, driver->info(), [&](const CacheKey &key) {
    obtained = loadKernel(key, driver);
    return obtained.map(
        [](const ObtainedKernel &loaded) -> const Kernel * { return loaded.kernel.get(); });
  }));
  return std::move(*obtained);
}

size_t Device::QuestionHash::operator()(const Question &question) const {
  size_t hash = 0;
  for (int64_t part :
       {question.m, question.problem.n, question.k, question.groups, question.expectedM,
        int64_t{question.request.tileM.value_or(0)}, int64_t{question.request.tileN.value_or(0)}})
    hash = (hash + part) * 0x9E3779B97F4A7C15;
  return hash;
}

Result<const Kernel *> Device::kernelFor(const Matmul &matmul) {
  auto call = describeCall(matmul);
  TILEGEMM_TRY(call);
  auto request = configRequest(matmul);
  TILEGEMM_TRY(request);
  const Sizes &sizes = call->sizes;
  Question question{call->problem, sizes.m, sizes.k, sizes.groups, sizes.expectedM.value_or(0),
                    *request};
  {
    std::shared_lock lock(mutex);
    if (auto answer = answers.find(question); answer != answers.end())
      return answer->second;
  }

  auto kernel =
      loadFitting(matmul, driver()->info(), [&](const CacheKey &key) { return load(key); });
  TILEGEMM_TRY(kernel);
  std::unique_lock lock(mutex);
  if (answers.size() >= kMaxAnswers)
    answers.clear();
  answers.emplace(question, *kernel);
  return kernel;
}

Compiled<const Kernel *> Device::load(const CacheKey &key) {
  std::string name = key.text();
  std::unique_lock tableLock(mutex);
  Slot &slot = slots[name];
  tableLock.unlock();

  std::scoped_lock slotLock(slot.mutex);
  if (slot.spill)
    return tl::unexpected(*slot.spill);
  if (!slot.kernel) {
    auto obtained = loadKernel(key, driver());
    if (spills(obtained))
      slot.spill = obtained.error();
    if (!obtained)
      return tl::unexpected(obtained.error());
    slot.kernel = std::move(obtained->kernel);
  }
  return slot.kernel.get();
}

} // namespace tilegemm
