#include "LayerTensors.h"

namespace tilegemm::bench {

HostLayer describeLayer(const Layer &layer, const Target &target, Prepared prepared) {
  HostLayer result{.settings = {.structSize = sizeof(Moe),
                                .activation = layer.activation.c_str(),
                                .aType = Names<ElementType>::all[static_cast<int>(layer.aType)]}};
  auto addByToken = [&](const char *name, ElementType type, int64_t columns) {
    result.tensors[name] = {denseTensor(type, std::array{layer.tokens, columns})};
  };
  addByToken("x", ElementType::BF16, layer.hidden);
  addByToken("out", ElementType::BF16, layer.hidden);
  addByToken("topk_ids", ElementType::I32, layer.topK);
  addByToken("topk_weights", ElementType::F32, layer.topK);

  auto addWeights = [&](const std::string &name, int64_t n, int64_t k) {
    const Tensors tensors({.kind = GroupKind::Offsets,
                           .groups = layer.experts,
                           .n = n,
                           .k = k,
                           .b = layer.weights,
                           .biasType = layer.biasType},
                          target, prepared);
    const Matmul product = tensors.matmul();
    for (const auto &[suffix, tensor] :
         {std::pair{"", product.b}, {"_scale", product.bScale}, {"_bias", product.bias}})
      if (tensor)
        result.tensors[name + suffix] = {*tensor};
  };
  addWeights("gate_up", layer.gateUpRows(), layer.hidden);
  addWeights("down", layer.hidden, layer.intermediate);
  return result;
}

} // namespace tilegemm::bench
