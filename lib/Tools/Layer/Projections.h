// A layer's quantised tensors as operands of products, so that the code for products can read them.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"
#include "tilegemm/Runtime/Moe/Description.h"

namespace tilegemm {

struct Projection {
  std::string_view name;
  const Tensor *Moe::*weights, *Moe::*scale, *Moe::*bias;
  const char *Moe::*scaling, *Moe::*config;
};

inline constexpr std::array kProjections{
    Projection{"gate_up", &Moe::gateUp, &Moe::gateUpScale, &Moe::gateUpBias, &Moe::gateUpScaling,
               &Moe::gateUpConfig},
    Projection{"down", &Moe::down, &Moe::downScale, &Moe::downBias, &Moe::downScaling,
               &Moe::downConfig}};

/// A grouped product whose `b`, `b_scale` and `bias` are the projection's. The layer must be valid.
Result<Description> describeWeights(const Moe &moe, const Projection &projection);

/// A dense product whose `a` and `a_scale` are the layer's quantised x.
Result<Description> describeQuantisedTokens(const Moe &moe);

} // namespace tilegemm
