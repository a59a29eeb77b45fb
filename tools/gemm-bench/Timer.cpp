#include "Timer.h"

#include <algorithm>

namespace tilegemm::bench {
namespace {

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

Result<> DeviceMemory::place(Tensor &tensor, bool isFilled) {
  int64_t bytes = spanBytes(tensor);
  TILEGEMM_TRY(allocate(bytes).map([&](void *data) { tensor.data = data; }));
  if (!isFilled)
    return {};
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
      TILEGEMM_TRY(memory.place(tensor, isGpu && &tensor != &copy.out()));
      bytes += spanBytes(tensor);
      if (&tensor == &copy.index())
        TILEGEMM_TRY(driver.copyToDevice(tensor.data, copy.indices.data(), spanBytes(tensor)));
    }
  } while (isGpu && bytes < kRotatedBytes && std::ssize(copies) < kRotatedCopies);
  return {};
}

Result<Timing> Timer::time(const Kernel &kernel) const {
  std::vector<std::unique_ptr<Call>> calls;
  for (const Tensors &copy : copies) {
    Matmul matmul = copy.matmul();
    matmul.maxWorkgroups = maxWorkgroups;
    auto call = MatmulCall::bind(kernel, matmul);
    TILEGEMM_TRY(call);
    calls.push_back(std::move(*call));
  }
  DeviceMemory scratch(driver);
  const LaunchPlan &plan = calls.front()->plan();
  auto workspace = scratch.allocate(plan.workspaceBytes);
  TILEGEMM_TRY(workspace);
  auto launch = [&](size_t copy, void *stream) {
    return calls[copy]->launch(*workspace, plan.workspaceBytes, stream);
  };
  const auto variety =
      copies.front().areGroupsEqual ? timing::Workgroups::Alike : timing::Workgroups::Uneven;
  auto timing = driver.info().emulator ? modelLaunch(driver, variety, plan.counterBytes,
                                                     [&] { return launch(0, nullptr); })
                                       : measureLaunches(driver, replays, calls.size(), launch);
  if (timing)
    timing->config = configName(kernel.matmul()->config);
  return timing;
}

Result<Timing> measureLaunches(const Driver &driver, int replays, size_t copies,
                               const std::function<Result<>(size_t copy, void *stream)> &launch) {
  size_t launches = ceilDiv(kFewestLaunches, copies) * copies;
  auto enqueue = [&](void *stream) -> Result<> {
    for (size_t index = 0; index < launches; ++index)
      TILEGEMM_TRY(launch(index % copies, stream));
    return {};
  };
  int warmUp = 1 + replays / 4;
  auto times = driver.timeReplays(enqueue, warmUp + replays);
  TILEGEMM_TRY(times);
  std::sort(times->begin() + warmUp, times->end());
  double median = (*times)[warmUp + replays / 2];
  return Timing{.microseconds = median / static_cast<double>(launches), .measured = true};
}

Result<Timing> modelLaunch(const Driver &driver, timing::Workgroups variety, int64_t clearedBytes,
                           const std::function<Result<>()> &launch) {
  struct Tracer {
    const Target &target;
    timing::Workgroups variety;
    Result<timing::Trace> trace = fail("the workload launches no kernel");
  } tracer{*driver.info().target, variety};

  auto setTracer = driver.info().emulator->setTracer;
  setTracer(
      [](void *user, const TilegemmEmuLaunch *grid) {
        auto &self = *static_cast<Tracer *>(user);
        self.trace = timing::captureTrace(*grid, self.target, self.variety);
      },
      &tracer);
  Result<> launched = launch();
  Result<> finished = driver.synchronize(nullptr);
  setTracer(nullptr, nullptr);
  TILEGEMM_TRY(launched);
  TILEGEMM_TRY(finished);
  if (!tracer.trace && tracer.trace.error().kind == Error::Kind::KernelFault)
    tracer.trace.error().message += concat(": ", driver.info().emulator->lastError());
  TILEGEMM_TRY(tracer.trace);

  timing::Estimate estimate = estimateTime(*tracer.trace, machineOf(tracer.target), clearedBytes);
  return Timing{.microseconds = estimate.microseconds, .model = toJson(estimate, *tracer.trace)};
}

} // namespace tilegemm::bench
