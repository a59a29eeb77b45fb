#include "LayerTimer.h"

#include "Layer/Projections.h"

#include <algorithm>

namespace tilegemm::bench {
namespace {

/// Of all copies together. A few tokens read little of each, and other routings read other parts.
constexpr int64_t kMostCopiedBytes = int64_t{4} << 30;

Timing timingOf(const Step &step, Timing timing) {
  const MatmulKernel *product = step.kernel->matmul();
  timing.step = step.name;
  timing.config = product ? configName(product->config) : "";
  return timing;
}

const Place &placeOf(const Step &step, std::string_view name) {
  return step.places[&step.binding[name] - step.binding.tensors.data()];
}

} // namespace

Moe withConfigs(const HostLayer &layer, const LayerConfigs &configs) {
  Moe moe = layer.moe();
  for (size_t index = 0; index < configs.size(); ++index)
    moe.*kProjections[index].config = orNull(configs[index]);
  return moe;
}

Result<> LayerTimer::prepare(const Layer &layer, const HostLayer &tensors, Routing routing) {
  const bool isGpu = !driver.info().emulator;
  ids = drawRoutes(layer, routing, 0);
  const auto count = static_cast<size_t>(
      isGpu ? std::min<double>(ceilDiv(kRotatedBytes, layer.leastBytes(usedExperts())),
                               kRotatedCopies)
            : 1);
  int64_t bytes = 0;
  for (size_t distinct = 0; copies.size() < count;) {
    const bool isNew = bytes < kMostCopiedBytes;
    HostLayer copy = isNew ? tensors : copies[copies.size() % distinct];
    distinct += isNew ? 1 : 0;
    for (auto &[name, tensor] : copy.tensors) {
      if (!isNew && name != "topk_ids")
        continue;
      TILEGEMM_TRY(memory.place(tensor.view, isGpu && name != "out"));
      bytes += spanBytes(tensor.view);
    }
    const Tensor &routes = copy.tensors.at("topk_ids").view;
    TILEGEMM_TRY(driver.copyToDevice(
        routes.data, (copies.empty() ? ids : drawRoutes(layer, routing, copies.size())).data(),
        spanBytes(routes)));
    copies.push_back(std::move(copy));
  }
  return {};
}

Result<Timing> LayerTimer::time(const LayerConfigs &configs, std::string_view onlyStep) const {
  DeviceMemory scratch(driver);
  std::vector<Run> runs;
  for (const HostLayer &copy : copies) {
    Result<std::unique_ptr<Sequence>> call = kernels.bind(withConfigs(copy, configs));
    TILEGEMM_TRY(call);
    const Result<void *> workspace = scratch.allocate((*call)->plan().workspaceBytes);
    TILEGEMM_TRY(workspace);
    runs.push_back({std::move(*call), *workspace});
  }
  Result<Timing> whole =
      driver.info().emulator ? model(runs.front(), onlyStep) : measure(runs, onlyStep);
  TILEGEMM_TRY(whole);
  if (!onlyStep.empty())
    return whole->launches.at(0);
  for (const Timing &launch : whole->launches)
    if (!launch.config.empty() && whole->config.find(' ') == std::string::npos)
      whole->config += (whole->config.empty() ? "" : " ") + launch.config;
  if (whole->config.empty())
    whole->config = kDecodePathName;
  whole->workspaceBytes = runs.front().call->plan().workspaceBytes;
  return whole;
}

Result<Timing> LayerTimer::measure(std::span<const Run> runs, std::string_view onlyStep) const {
  // This also leaves each workspace as the steps need it when they run alone.
  Result<Timing> whole = measureLaunches(
      driver, onlyStep.empty() ? replays : 1, runs.size(), [&](size_t copy, void *stream) {
        const auto &[call, workspace] = runs[copy];
        return call->launch(workspace, call->plan().workspaceBytes, stream);
      });
  TILEGEMM_TRY(whole);
  const std::span<const Step> steps = runs.front().call->steps();
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!onlyStep.empty() && steps[index].name != onlyStep)
      continue;
    const Result<Timing> alone =
        measureLaunches(driver, replays, runs.size(), [&](size_t copy, void *stream) {
          const auto &[call, workspace] = runs[copy];
          return call->launchStep(call->steps()[index], workspace, stream);
        });
    TILEGEMM_TRY(alone);
    whole->launches.push_back(timingOf(steps[index], *alone));
  }
  return whole;
}

/// The model runs only some workgroups of a launch, which leaves the sort unfinished.
Result<> LayerTimer::sortOnHost(const Step &route, void *workspace) const {
  const Shapes &shapes = route.binding.shapes;
  const int64_t topK = shapes.size("top_k");
  const SortedRoutes sorted(
      std::span(ids).subspan(placeOf(route, "topk_ids").offset / sizeof(int32_t),
                             shapes.size("tokens") * topK),
      topK, shapes.size("experts"));
  for (const auto &[name, values] : {std::pair{"offsets", &sorted.offsets},
                                     {"route_tokens", &sorted.tokens},
                                     {"route_places", &sorted.places}})
    TILEGEMM_TRY(driver.copyToDevice(static_cast<char *>(workspace) + placeOf(route, name).offset,
                                     values->data(), values->size() * sizeof(int32_t)));
  return {};
}

Result<Timing> LayerTimer::model(const Run &run, std::string_view onlyStep) const {
  const DeviceInfo &device = driver.info();
  Timing whole;
  std::vector<double> times;
  for (const Step &step : run.call->steps()) {
    if (onlyStep.empty() || step.name == onlyStep) {
      const Result<Timing> alone = modelLaunch(
          driver, timing::Workgroups::Uneven, step.plan(device.computeUnits)->counterBytes,
          [&] { return run.call->launchStep(step, run.workspace, nullptr); });
      TILEGEMM_TRY(alone);
      whole.launches.push_back(timingOf(step, *alone));
      times.push_back(alone->microseconds);
    }
    if (step.name == nameOf(MoeStage::Route))
      TILEGEMM_TRY(sortOnHost(step, run.workspace));
  }
  whole.microseconds = timing::sequenceMicroseconds(times, machineOf(*device.target));
  return whole;
}

} // namespace tilegemm::bench
