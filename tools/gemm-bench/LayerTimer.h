// Times a whole expert layer on a GPU, or models its time on the emulator.
#pragma once

#include "LayerTensors.h"
#include "Routing.h"
#include "Timer.h"
#include "tilegemm/Runtime/Moe/Selection.h"

namespace tilegemm::bench {

/// For gate_up and for down. An empty one is left to the runtime.
using LayerConfigs = std::array<std::string, 2>;

/// In place of the configs of a layer that runs no product.
constexpr std::string_view kDecodePathName = "decode";

/// The result points into `layer` and `configs`.
Moe withConfigs(const HostLayer &layer, const LayerConfigs &configs);

class LayerTimer {
public:
  LayerTimer(const Driver &driver, MoeKernels &kernels, int replays)
      : driver(driver), kernels(kernels), replays(replays), memory(driver) {}

  /// As `Timer::prepare`. A GPU also gets several routings, so that each launch of a few tokens
  /// finds its experts in no cache.
  Result<> prepare(const Layer &layer, const HostLayer &tensors, Routing routing);

  int64_t usedExperts() const { return countUsedExperts(ids); }

  /// With `onlyStep`, the time is that of the step of this name.
  Result<Timing> time(const LayerConfigs &configs, std::string_view onlyStep = "") const;

private:
  struct Run {
    std::unique_ptr<Sequence> call;
    void *workspace = nullptr;
  };

  Result<Timing> measure(std::span<const Run> runs, std::string_view onlyStep) const;
  Result<Timing> model(const Run &run, std::string_view onlyStep) const;
  Result<> sortOnHost(const Step &route, void *workspace) const;

  const Driver &driver;
  MoeKernels &kernels;
  int replays;
  DeviceMemory memory;
  std::vector<HostLayer> copies;
  std::vector<int32_t> ids; ///< Of the first copy.
};

} // namespace tilegemm::bench
