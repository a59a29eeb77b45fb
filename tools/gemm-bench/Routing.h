// Random routes for a layer's tokens, and their sort on the host.
#pragma once

#include "Layer.h"

#include <span>

namespace tilegemm::bench {

/// Under `Skewed`, the experts' popularity is log-normal with a sigma of 0.8.
enum class Routing : uint8_t { Uniform, Skewed };

/// `topk_ids`: distinct experts for each token. A seed gives the same ones on every host.
std::vector<int32_t> drawRoutes(const Layer &layer, Routing routing, uint32_t seed);

int64_t countUsedExperts(std::span<const int32_t> ids);

/// What the route kernel makes of valid ids.
struct SortedRoutes {
  SortedRoutes(std::span<const int32_t> ids, int64_t topK, int64_t experts);

  std::vector<int32_t> offsets, tokens, places;
};

} // namespace tilegemm::bench
