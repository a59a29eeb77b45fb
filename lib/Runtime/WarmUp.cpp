#include "WarmUp.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>

#include <sched.h>

namespace tilegemm {
namespace {

/// Unlike std::thread::hardware_concurrency, it heeds the cores that the process is confined to.
size_t usableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

} // namespace

Result<> verifyWarmUpLimit(std::string_view name, int64_t most) {
  if (most < 1 || most > kMaxExtent)
    return fail("the most ", name, " to warm up for are ", most, "; allowed: 1 to ", kMaxExtent);
  return {};
}

Result<int64_t> countKernels(size_t jobs,
                             const std::function<Result<std::string>(size_t)> &obtain) {
  std::vector<Result<std::string>> outcomes(jobs);
  std::atomic<size_t> taken = 0;
  auto work = [&] {
    for (size_t index = taken++; index < jobs; index = taken++) {
      outcomes[index] = obtain(index);
      if (!outcomes[index])
        taken = jobs;
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min(usableCores(), jobs))
    workers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void> &worker : workers)
    worker.get();
  std::set<std::string> kernels;
  for (const Result<std::string> &outcome : outcomes)
    TILEGEMM_TRY(outcome.map([&](const std::string &kernel) { kernels.insert(kernel); }));
  return std::ssize(kernels);
}

Compiled<> putInCache(const CacheKey &key, const Compile &compile) {
  return findOrCompile(key, compile).and_then([](const ObtainedImage &obtained) -> Compiled<> {
    if (obtained.storeError)
      return tl::unexpected(*obtained.storeError);
    return {};
  });
}

} // namespace tilegemm
