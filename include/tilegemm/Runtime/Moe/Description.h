// The expert layer's front step: from a caller's tensors and options to a problem. It reads no
// tensor's data.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Moe/Steps.h"
#include "tilegemm/Runtime/Binding.h"

namespace tilegemm {

using Moe = TileGemmMoe;

/// The field of `Moe` for each of a caller's tensors.
struct MoeField {
  std::string_view name;
  const Tensor *Moe::*field;
};

inline constexpr auto kMoeFields =
    std::to_array<MoeField>({{"x", &Moe::x},
                             {"x_scale", &Moe::xScale},
                             {"gate_up", &Moe::gateUp},
                             {"gate_up_scale", &Moe::gateUpScale},
                             {"gate_up_bias", &Moe::gateUpBias},
                             {"gate_up_global_scale", &Moe::gateUpGlobalScale},
                             {"down", &Moe::down},
                             {"down_scale", &Moe::downScale},
                             {"down_bias", &Moe::downBias},
                             {"down_global_scale", &Moe::downGlobalScale},
                             {"topk_ids", &Moe::topkIds},
                             {"topk_weights", &Moe::topkWeights},
                             {"expert_map", &Moe::expertMap},
                             {"out", &Moe::out}});

struct MoeDescription {
  MoeProblem problem; ///< With its temporaries.
  MoeSizes sizes;
  /// The caller's tensors. Each scale and bias has all of its signature's axes.
  Signature signature;
  Binding binding;
  ConfigRequest gateUpRequest, downRequest;
  bool isBatchInvariant = false;
};

Result<MoeDescription> describe(const Moe &moe);

} // namespace tilegemm
