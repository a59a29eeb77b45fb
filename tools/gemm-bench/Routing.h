// Random sizes for a product's groups, random routes for a layer's tokens, and their sort.
#pragma once

#include "Layer.h"

#include <span>

namespace tilegemm::bench {

/// The groups' shares of `total`. They are the same in every run and on every host.
std::vector<int64_t> drawSizes(int64_t total, int64_t groups, Routing routing);

/// `topk_ids`: distinct experts for each token. A seed gives the same ones on every host.
std::vector<int32_t> drawRoutes(const Layer &layer, Routing routing, uint32_t seed);

int64_t countUsedExperts(std::span<const int32_t> ids);

/// What the route kernel makes of valid ids.
struct SortedRoutes {
  SortedRoutes(std::span<const int32_t> ids, int64_t topK, int64_t experts);

  std::vector<int32_t> offsets, tokens, places;
};

} // namespace tilegemm::bench
