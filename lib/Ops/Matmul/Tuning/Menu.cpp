#include "tilegemm/Ops/Matmul/Tuning/Menu.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

namespace tilegemm {
namespace {

constexpr int kBucketBits = 5, kSampleBits = 3;
constexpr int64_t kRangeRatio = 16;
/// No tile has fewer rows, so below this the counts differ little.
constexpr int64_t kFewRows = 16;
/// Above this, those samples would skip some numbers of rows of tiles, so twice as many are taken.
constexpr int64_t kFewTiles = 1024;

/// A tile that is this much slower than the best at one count may still win next to it, where its
/// rounds of workgroups come out even.
constexpr double kFinalistSlowdown = 1.2;
/// Graphs are captured, and long prompts cut, at powers of two.
constexpr double kPowerOfTwoWeight = 4;
/// A further kernel must be worth its compilation: about 2% at one count.
constexpr double kLeastGain = 0.12;

using Configs = std::vector<KernelConfig>;

int64_t roundUpToBits(int64_t count, int bits) {
  const auto step =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count)) >> (bits - 1));
  return step <= 1 ? std::max<int64_t>(count, 1) : ceilDiv(count, step) * step;
}

bool isPowerOfTwo(int64_t count) { return std::has_single_bit(static_cast<uint64_t>(count)); }

size_t placeOfLeast(const std::vector<double> &values) {
  return std::ranges::min_element(values) - values.begin();
}

/// The powers of two, and some counts at which large tiles have an odd number of rows of tiles.
bool isLandmark(int64_t count) {
  if (count < kFewRows)
    return count == 1 || count == 4;
  return isPowerOfTwo(count) || count == 192 || count == 384 || count == 640 || count == 1152;
}

/// There are thousands of candidates, too many to ask about at every count. This keeps the best
/// config of each tile that is close to the best of all at some landmark.
Configs findFinalists(std::span<const KernelConfig> candidates, std::span<const int64_t> buckets,
                      const Menu::Costs &costs) {
  std::set<size_t> kept;
  for (const int64_t count : buckets) {
    if (!isLandmark(count))
      continue;
    const std::vector<double> times = costs(count, candidates);
    const double limit = kFinalistSlowdown * times[placeOfLeast(times)];
    std::map<std::tuple<int, int, int, WorkSplit>, size_t> bestOfTile;
    for (size_t index = 0; index < times.size(); ++index) {
      if (times[index] > limit)
        continue;
      const KernelConfig &config = candidates[index];
      size_t &best =
          bestOfTile.try_emplace({config.tileM, config.tileN, config.clusterM, config.split}, index)
              .first->second;
      best = times[index] < times[best] ? index : best;
    }
    for (const auto &[tile, index] : bestOfTile)
      kept.insert(index);
  }
  Configs finalists;
  for (const size_t index : kept)
    finalists.push_back(candidates[index]);
  return finalists;
}

/// What each finalist loses against the best one, at some counts of the range.
class Losses {
public:
  Losses(const Configs &finalists, std::span<const int64_t> buckets, const Menu::Costs &costs)
      : ofConfig(finalists.size()) {
    for (const int64_t count : buckets) {
      if (count < kFewRows ? !isPowerOfTwo(count)
                           : roundUpToBits(count, kSampleBits + (count > kFewTiles)) != count)
        continue;
      const std::vector<double> times = costs(count, finalists);
      const double best = times[placeOfLeast(times)];
      for (size_t index = 0; index < times.size(); ++index) {
        // A high power, since one bad count is worse than several mediocre ones.
        const double weight = isPowerOfTwo(count) ? kPowerOfTwoWeight : count > kFewTiles ? 0.5 : 1;
        ofConfig[index].push_back(std::pow(times[index] / best, 6) * weight);
      }
    }
  }

  /// Adds the finalist that helps most for as long as one helps. The first ones were compromises
  /// for the whole range, so each place is then given away once more.
  std::vector<size_t> choose(size_t most) const {
    std::vector<size_t> chosen;
    for (double loss = std::numeric_limits<double>::infinity(); chosen.size() < most;) {
      const std::vector<double> sums = withEachAdded(chosen);
      const size_t best = placeOfLeast(sums);
      if (sums[best] > loss - kLeastGain)
        break;
      chosen.push_back(best);
      loss = sums[best];
    }
    for (size_t round = 0; round < chosen.size(); ++round) {
      chosen.erase(chosen.begin());
      chosen.push_back(placeOfLeast(withEachAdded(chosen)));
    }
    std::ranges::sort(chosen);
    return chosen;
  }

private:
  /// For each finalist, the loss over all counts if it joined the chosen ones.
  std::vector<double> withEachAdded(const std::vector<size_t> &chosen) const {
    std::vector<double> least(ofConfig.front().size(), std::numeric_limits<double>::infinity());
    for (const size_t index : chosen)
      std::ranges::transform(least, ofConfig[index], least.begin(), std::ranges::min);
    std::vector<double> sums;
    for (const std::vector<double> &losses : ofConfig) {
      double &sum = sums.emplace_back();
      for (size_t sample = 0; sample < least.size(); ++sample)
        sum += std::min(least[sample], losses[sample]);
    }
    return sums;
  }

  std::vector<std::vector<double>> ofConfig;
};

Configs chooseConfigs(std::span<const KernelConfig> candidates, std::span<const int64_t> buckets,
                      const Menu::Costs &costs, size_t most) {
  if (candidates.size() == 1)
    return {candidates.front()};
  const Configs finalists = findFinalists(candidates, buckets, costs);
  Configs chosen;
  for (const size_t index : Losses(finalists, buckets, costs).choose(most))
    chosen.push_back(finalists[index]);
  return chosen;
}

} // namespace

int64_t bucketOf(int64_t count) { return roundUpToBits(count, kBucketBits); }

int64_t Menu::endOfRange(int64_t count) {
  int64_t end = kFirstRangeEnd;
  while (end < count)
    end *= kRangeRatio;
  return end;
}

Menu::Menu(int64_t count, std::span<const KernelConfig> candidates, const Costs &costs,
           const Tuned &tuned) {
  const int64_t end = endOfRange(count);
  const bool isFirst = end == kFirstRangeEnd;
  const int64_t before = isFirst ? 0 : end / kRangeRatio;
  for (int64_t bucket = before; bucket < end;)
    buckets.push_back(bucket = bucketOf(bucket + 1));
  const Configs chosen =
      chooseConfigs(candidates, buckets, costs, isFirst ? kMostInFirstRange : kMostInLaterRange);

  std::vector<std::vector<int64_t>> served;
  for (int64_t previous = before; const int64_t bucket : buckets) {
    std::optional<KernelConfig> config = tuned(bucket);
    if (!config)
      config = chosen[chosen.size() == 1 ? 0 : placeOfLeast(costs(bucket, chosen))];
    const size_t place = std::ranges::find(listed, *config, &Item::config) - listed.begin();
    if (place == listed.size()) {
      listed.push_back({.config = *config, .firstCount = previous + 1});
      served.emplace_back();
    }
    placeOfBucket.push_back(place);
    served[place].push_back(previous = bucket);
  }
  for (size_t place = 0; place < listed.size(); ++place)
    listed[place].typicalCount = served[place][served[place].size() / 2];
}

size_t Menu::placeOf(int64_t count) const {
  return placeOfBucket[std::ranges::lower_bound(buckets, count) - buckets.begin()];
}

} // namespace tilegemm
