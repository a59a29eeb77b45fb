#include "Tuner.h"

#include "HostMemory.h"
#include "Reference.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace tilegemm::bench {
namespace {

/// Bounds the host's work for each candidate.
constexpr double kMostCheckedProducts = 0x1p32;
constexpr int64_t kFewestCheckedRows = 19;

} // namespace

Result<std::unique_ptr<Kernel>> loadKernel(const std::shared_ptr<const Driver> &driver,
                                           const Choice &choice) {
  auto obtained = obtainKernel(choice.key(), choice.compiler(), driver);
  TILEGEMM_TRY(obtained);
  return std::move(obtained->kernel);
}

std::vector<KernelConfig> shortlist(const std::vector<KernelConfig> &ranked, size_t count) {
  std::map<std::pair<int, int>, int> placesOfTile;
  std::vector<KernelConfig> varied, rest;
  for (const KernelConfig &config : ranked)
    (++placesOfTile[{config.tileM, config.tileN}] <= 2 ? varied : rest).push_back(config);
  varied.insert(varied.end(), rest.begin(), rest.end());
  if (count && count < varied.size())
    varied.resize(count);
  return varied;
}

int64_t checkedRows(int64_t rows, int tileRows, double productsInRow) {
  const auto affordable = static_cast<int64_t>(kMostCheckedProducts / productsInRow);
  return std::min({rows, int64_t{tileRows} + 3, std::max(affordable, kFewestCheckedRows)});
}

Result<> checkKernel(const Kernel &kernel, Workload workload, Prepared prepared) {
  workload.groups = std::min<int64_t>(workload.groups, 2);
  if (workload.kind == GroupKind::KOffsets)
    workload.k = std::min<int64_t>(workload.k, 2048);
  workload.m = checkedRows(workload.m, kernel.matmul()->config.tileM,
                           static_cast<double>(workload.n * workload.k));
  if (workload.layout == Layout::TN) // M is the contiguous axis.
    workload.m = ceilDiv(workload.m, kChunkBytes) * kChunkBytes;

  const DeviceInfo &device = kernel.driver().info();
  Tensors tensors(workload, *device.target, prepared);
  HostTensor initialOut{tensors.out()};
  TILEGEMM_TRY(initialOut.allocate());
  std::vector<HostTensor> storage;
  HostTensor out;
  for (Tensor &tensor : tensors.all) {
    if (tensor.rank == 0)
      continue;
    HostTensor &host = storage.emplace_back(HostTensor{tensor});
    TILEGEMM_TRY(host.allocate());
    tensor = host.view;
    if (&tensor == &tensors.index())
      std::memcpy(host.data(), tensors.indices.data(), spanBytes(tensor));
    else if (&tensor != &tensors.out() || workload.accumulate)
      fillRandomly(std::span(host.data(), spanBytes(tensor)), typeOf(tensor), storage.size());
    if (&tensor == &tensors.out())
      out = host;
  }
  std::memcpy(initialOut.data(), out.data(), spanBytes(out.view));
  TILEGEMM_TRY(MatmulCall::bind(kernel, tensors.matmul()).and_then([](const auto &bound) {
    return bound->runOnHostTensors();
  }));
  auto call = describe(tensors.matmul(), &kernel.matmul()->problem);
  TILEGEMM_TRY(call);
  std::atomic<double> fractionDone;
  return checkResult(*call, {{"out", out}}, {{"out", initialOut}},
                     device.emulator ? kEmulatorTolerance : kGpuTolerance, fractionDone);
}

} // namespace tilegemm::bench
