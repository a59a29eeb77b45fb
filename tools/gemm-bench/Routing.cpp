#include "Routing.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <set>

namespace tilegemm::bench {
namespace {

constexpr double kSkewSigma = 0.8;

} // namespace

std::vector<int32_t> drawRoutes(const Layer &layer, Routing routing, uint32_t seed) {
  // The standard fixes the generator's numbers, but not those of its distributions.
  std::mt19937 generator(seed);
  auto uniform = [&] { return std::ldexp(static_cast<double>(generator()) + 0.5, -32); };
  std::vector<double> popularity(layer.experts, 1), arrivals(layer.experts);
  if (routing == Routing::Skewed)
    for (double &value : popularity) {
      const double radius = std::sqrt(-2 * std::log(uniform()));
      value = std::exp(kSkewSigma * radius * std::cos(2 * std::numbers::pi * uniform()));
    }
  // The first k of exponential arrivals are a draw without replacement, in proportion to the rates.
  std::vector<int32_t> ids, experts(layer.experts);
  std::iota(experts.begin(), experts.end(), 0);
  for (int64_t token = 0; token < layer.tokens; ++token) {
    for (size_t expert = 0; expert < arrivals.size(); ++expert)
      arrivals[expert] = -std::log(uniform()) / popularity[expert];
    std::ranges::partial_sort(experts, experts.begin() + layer.topK, {},
                              [&](int32_t expert) { return arrivals[expert]; });
    ids.insert(ids.end(), experts.begin(), experts.begin() + layer.topK);
  }
  return ids;
}

int64_t countUsedExperts(std::span<const int32_t> ids) {
  return std::ssize(std::set(ids.begin(), ids.end()));
}

SortedRoutes::SortedRoutes(std::span<const int32_t> ids, int64_t topK, int64_t experts)
    : offsets(experts + 1), tokens(ids.size()), places(ids.size()) {
  for (const int32_t id : ids)
    ++offsets[id + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<int32_t> next = offsets;
  for (int64_t slot = 0; slot < std::ssize(ids); ++slot) {
    places[slot] = next[ids[slot]]++;
    tokens[places[slot]] = static_cast<int32_t>(slot / topK);
  }
}

} // namespace tilegemm::bench
