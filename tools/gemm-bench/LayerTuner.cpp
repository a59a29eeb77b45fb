#include "LayerTuner.h"

#include "Reference.h"
#include "Tuner.h"

#include <cstring>

namespace tilegemm::bench {

Result<> checkConfigs(MoeKernels &kernels, const Target &target, Layer layer, Prepared prepared,
                      const LayerConfigs &configs, int tileRows) {
  layer.experts = layer.topK = std::min<int64_t>(layer.experts, 2);
  // The host computes each route twice.
  layer.tokens = checkedRows(layer.tokens, tileRows,
                             2 * static_cast<double>(layer.topK) * layer.weightCount());
  HostLayer host = describeLayer(layer, target, prepared);
  uint64_t seed = 0;
  for (auto &[name, tensor] : host.tensors) {
    TILEGEMM_TRY(tensor.allocate());
    fillRandomly(std::span(tensor.data(), spanBytes(tensor.view)), typeOf(tensor.view), ++seed);
  }
  const std::vector<int32_t> ids = drawRoutes(layer, Routing::Uniform, 0);
  std::memcpy(host.tensors.at("topk_ids").data(), ids.data(), ids.size() * sizeof(int32_t));
  const Moe moe = withConfigs(host, configs);
  TILEGEMM_TRY(
      kernels.bind(moe).and_then([](const auto &call) { return call->runOnHostTensors(); }));
  std::atomic<double> fractionDone;
  TILEGEMM_TRY(checkLayer(moe, fractionDone));
  return {};
}

} // namespace tilegemm::bench
