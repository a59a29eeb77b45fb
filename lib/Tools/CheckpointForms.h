// What public checkpoints call their tensors. To read another form, add its row.
#pragma once

#include <array>

namespace tilegemm {

/// What follows a matrix's name in the names of its tensors.
struct MatrixForm {
  const char *weights;
  std::array<const char *, 4> scales;
  const char *bias;
};

inline constexpr auto kMatrixForms = std::to_array<MatrixForm>({
    // DeepSeek-V3 and Qwen3, whose "inverse" scales multiply like any other; Quark, ModelOpt,
    // FBGEMM and compressed-tensors; DeepSeek-V4; Mistral.
    {".weight", {".weight_scale_inv", ".weight_scale", ".scale", ".qscale_weight"}, ".bias"},
    // gpt-oss, in Hugging Face's form and in the original one.
    {"_blocks", {"_scales"}, "_bias"},
    {"_weight.blocks", {"_weight.scales"}, "_bias"},
    // FP4 from compressed-tensors.
    {".weight_packed", {".weight_scale"}, ".bias"},
    // torchao.
    {"._weight_qdata", {"._weight_scale"}, ".bias"},
    // Stacked experts, whose weights have the bare name.
    {"", {"_scale_inv", "_scale", "_weight_scale"}, "_bias"},
});

/// A tensor that changes what a matrix stands for. Without it, the result would be wrong.
struct UnreadTensor {
  const char *suffix, *meaning;
};

inline constexpr auto kUnreadTensors = std::to_array<UnreadTensor>({
    {"._weight_per_tensor_scale", "a second level of scales, in torchao's form"},
    {".weight_zero_point", "zero points"},
    {"._weight_zero_point", "zero points"},
    {".weight_g_idx", "an order of columns"},
    {".pre_quant_scale", "factors for the activations"},
    {".qweight", "integer weights, as from GPTQ or AWQ"},
});

inline constexpr std::array kLayerMatrices{"gate", "up", "gate_up", "down"};

/// What each of `kLayerMatrices` is called in one family of checkpoints.
using LayerForm = std::array<const char *, kLayerMatrices.size()>;

inline constexpr auto kLayerForms = std::to_array<LayerForm>({
    {".gate_proj", ".up_proj", nullptr, ".down_proj"},     // DeepSeek-V3, Qwen3
    {".w1", ".w3", nullptr, ".w2"},                        // Mixtral, DeepSeek-V4
    {nullptr, nullptr, ".gate_up_proj", ".down_proj"},     // gpt-oss, Qwen3-VL, transformers
    {nullptr, nullptr, ".mlp1", ".mlp2"},                  // gpt-oss in its original form
    {nullptr, nullptr, ".input_linear", ".output_linear"}, // Granite
    {nullptr, nullptr, ".gate_up", ".down"},               // tilegemm.nn.Experts
    {nullptr, nullptr, ".up_proj", ".down_proj"},          // No gate, as in Nemotron-H
});

/// What follows a matrix's name in that of the global scale of its block format.
struct GlobalScaleForm {
  const char *suffix;
  bool divides = false;
};

inline constexpr auto kGlobalScaleForms = std::to_array<GlobalScaleForm>({
    {".weight_scale_2"},            // NVFP4 from ModelOpt,
    {"_weight_scale_2"},            // also as stacked experts,
    {".weight_global_scale", true}, // and from compressed-tensors.
    {".global_scale"},              // tilegemm.nn.Linear
    {"_global_scale"},              // tilegemm.nn.Experts
});

} // namespace tilegemm
