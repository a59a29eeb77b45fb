#include "Timer.h"

#include "tilegemm/Timing/Estimate.h"

#include <algorithm>

namespace tilegemm::bench {
namespace {

/// Twice the largest last-level cache of any target.
constexpr int64_t kRotatedBytes = int64_t{512} << 20;
/// Spreads the cost of starting a graph.
constexpr size_t kFewestLaunches = 8;
constexpr int64_t kFillBytes = int64_t{16} << 20;

} // namespace

DeviceMemory::~DeviceMemory() {
  for (void *block : blocks)
    (void)driver.release(block);
}

Result<void *> DeviceMemory::allocate(int64_t bytes) {
  if (bytes == 0)
    return nullptr;
  auto block = driver.allocate(bytes);
  if (block)
    blocks.push_back(*block);
  return block;
}

Result<> Timer::fill(const Tensor &tensor) const {
  int64_t bytes = spanBytes(tensor);
  std::vector<char> values(std::min(bytes, kFillBytes));
  fillRandomly(values, typeOf(tensor), reinterpret_cast<uintptr_t>(tensor.data));
  for (int64_t at = 0; at < bytes; at += kFillBytes)
    TILEGEMM_TRY(driver.copyToDevice(static_cast<char *>(tensor.data) + at, values.data(),
                                     std::min(kFillBytes, bytes - at)));
  return {};
}

Result<> Timer::prepare(const Tensors &tensors) {
  bool isGpu = !driver.info().emulator;
  int64_t bytes = 0;
  do {
    Tensors &copy = copies.emplace_back(tensors);
    for (Tensor &tensor : copy.all) {
      if (tensor.rank == 0)
        continue;
      auto data = memory.allocate(spanBytes(tensor));
      TILEGEMM_TRY(data);
      tensor.data = *data;
      bytes += spanBytes(tensor);
      if (&tensor == &copy.index())
        TILEGEMM_TRY(driver.copyToDevice(*data, copy.indices.data(), spanBytes(tensor)));
      else if (isGpu && &tensor != &copy.out())
        TILEGEMM_TRY(fill(tensor));
    }
  } while (isGpu && bytes < kRotatedBytes && std::ssize(copies) < kRotatedCopies);
  return {};
}

Result<Timing> Timer::time(const Kernel &kernel) const {
  Calls calls;
  for (const Tensors &copy : copies) {
    auto call = MatmulCall::bind(kernel, copy.matmul());
    TILEGEMM_TRY(call);
    calls.push_back(std::move(*call));
  }
  DeviceMemory scratch(driver);
  auto workspace = scratch.allocate(calls.front()->plan().workspaceBytes);
  TILEGEMM_TRY(workspace);
  auto timing =
      driver.info().emulator ? model(*calls.front(), *workspace) : measure(calls, *workspace);
  if (timing)
    timing->config = configName(kernel.matmul()->config);
  return timing;
}

Result<Timing> Timer::measure(const Calls &calls, void *workspace) const {
  const LaunchPlan &plan = calls.front()->plan();
  size_t launches = ceilDiv(kFewestLaunches, std::ssize(copies)) * copies.size();
  auto enqueue = [&](void *stream) -> Result<> {
    for (size_t launch = 0; launch < launches; ++launch)
      TILEGEMM_TRY(calls[launch % calls.size()]->launch(workspace, plan.workspaceBytes, stream));
    return {};
  };
  int warmUp = 1 + replays / 4;
  auto times = driver.timeReplays(enqueue, warmUp + replays);
  TILEGEMM_TRY(times);
  std::sort(times->begin() + warmUp, times->end());
  double median = (*times)[warmUp + replays / 2];
  return Timing{.microseconds = median / static_cast<double>(launches), .measured = true};
}

Result<Timing> Timer::model(const Call &call, void *workspace) const {
  const LaunchPlan &plan = call.plan();
  struct Tracer {
    const Target &target;
    Result<timing::Trace> trace = fail("the workload launches no kernel");
  } tracer{*driver.info().target};

  auto setTracer = driver.info().emulator->setTracer;
  setTracer(
      [](void *user, const TilegemmEmuLaunch *launch) {
        auto &self = *static_cast<Tracer *>(user);
        self.trace = timing::captureTrace(*launch, self.target);
      },
      &tracer);
  Result<> launched = call.launch(workspace, plan.workspaceBytes, nullptr);
  Result<> finished = driver.synchronize(nullptr);
  setTracer(nullptr, nullptr);
  TILEGEMM_TRY(launched);
  TILEGEMM_TRY(finished);
  if (!tracer.trace && tracer.trace.error().kind == Error::Kind::KernelFault)
    tracer.trace.error().message += concat(": ", driver.info().emulator->lastError());
  TILEGEMM_TRY(tracer.trace);

  timing::Estimate estimate =
      estimateTime(*tracer.trace, machineOf(tracer.target), plan.counterBytes);
  return Timing{.microseconds = estimate.microseconds, .model = toJson(estimate, *tracer.trace)};
}

} // namespace tilegemm::bench
