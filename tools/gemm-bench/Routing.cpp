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

/// More draws than this would hardly change the groups' shares.
constexpr int64_t kMostDraws = int64_t{1} << 20;

/// The standard fixes the generator's numbers, but not those of its distributions.
double uniform(std::mt19937 &generator) {
  return std::ldexp(static_cast<double>(generator()) + 0.5, -32);
}

std::vector<double> drawPopularity(int64_t groups, Routing routing, std::mt19937 &generator) {
  std::vector<double> popularity(groups, 1);
  if (routing == Routing::Skewed)
    for (double &value : popularity) {
      const double radius = std::sqrt(-2 * std::log(uniform(generator)));
      value = std::exp(kSkewSigma * radius * std::cos(2 * std::numbers::pi * uniform(generator)));
    }
  return popularity;
}

} // namespace

std::vector<int64_t> drawSizes(int64_t total, int64_t groups, Routing routing) {
  std::vector<int64_t> sizes(groups);
  if (routing == Routing::Equal || groups == 1) {
    for (int64_t group = 0; group < groups; ++group)
      sizes[group] = total * (group + 1) / groups - total * group / groups;
    return sizes;
  }
  std::mt19937 generator(static_cast<uint32_t>(total + groups));
  std::vector<double> limits = drawPopularity(groups, routing, generator);
  std::partial_sum(limits.begin(), limits.end(), limits.begin());
  const int64_t unit = total / kMostDraws + 1;
  for (int64_t left = total; left > 0; left -= unit)
    sizes[std::ranges::lower_bound(limits, uniform(generator) * limits.back()) - limits.begin()] +=
        std::min(unit, left);
  return sizes;
}

std::vector<int32_t> drawRoutes(const Layer &layer, Routing routing, uint32_t seed) {
  std::mt19937 generator(seed);
  const std::vector<double> popularity = drawPopularity(layer.experts, routing, generator);
  std::vector<double> arrivals(layer.experts);
  // The first k of exponential arrivals are a draw without replacement, in proportion to the rates.
  std::vector<int32_t> ids, experts(layer.experts);
  std::iota(experts.begin(), experts.end(), 0);
  for (int64_t token = 0; token < layer.tokens; ++token) {
    for (size_t expert = 0; expert < arrivals.size(); ++expert)
      arrivals[expert] = -std::log(uniform(generator)) / popularity[expert];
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
