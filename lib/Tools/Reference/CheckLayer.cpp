// A layer quantises between its products, where the smallest difference in a sum can change a code.
// So it is judged as a whole, by how far each token is from the result with no rounding at all.
#include "Reference.h"

#include "Expert.h"
#include "Numbers.h"
#include "Parallel.h"

#include <cmath>
#include <iomanip>
#include <mutex>

namespace tilegemm {
namespace {

constexpr size_t kRoutesAtOnce = 96;

/// How much further than the usual recipe the mean token and the worst token may be. Two recipes
/// that are equally good still round different values up.
constexpr double kMeanFactor = 1.4, kWorstFactor = 2;
/// For data on which the usual recipe happens to be exact: two roundings to BF16.
constexpr double kLeastAllowed = 0x1p-7;

struct Routes {
  int64_t expert = 0;
  std::vector<int64_t> tokens;
  std::vector<float> weights;
};

struct Token {
  std::vector<float> exact, usual;
  /// The sum of the squares of what its routes add, which may cancel.
  double energy = 0;
};

const char *elementOf(const Tensor &matrix, int64_t row, int64_t column) {
  return static_cast<const char *>(matrix.data) + row * matrix.strides[0] +
         column * matrix.strides[1];
}

std::vector<Routes> sortRoutes(const Moe &moe) {
  std::vector<Routes> ofExpert(moe.gateUp->shape[0]), jobs;
  const Tensor &ids = *moe.topkIds, &weights = *moe.topkWeights;
  for (int64_t token = 0; token < ids.shape[0]; ++token)
    for (int64_t slot = 0; slot < ids.shape[1]; ++slot) {
      int64_t id = indexValue(ids, token * ids.shape[1] + slot);
      if (moe.expertMap)
        id = id >= 0 && id < moe.expertMap->shape[0] ? indexValue(*moe.expertMap, id) : -1;
      if (id < 0 || id >= std::ssize(ofExpert))
        continue;
      Routes &routes = ofExpert[id];
      routes.expert = id;
      routes.tokens.push_back(token);
      routes.weights.push_back(decode(typeOf(weights), elementOf(weights, token, slot)));
      if (routes.tokens.size() == kRoutesAtOnce)
        jobs.push_back(std::exchange(routes, {}));
    }
  std::ranges::copy_if(ofExpert, std::back_inserter(jobs),
                       [](const Routes &routes) { return !routes.tokens.empty(); });
  return jobs;
}

std::vector<Token> computeTokens(const Moe &moe, const HostExperts &experts,
                                 std::atomic<double> &fractionDone) {
  const int64_t hidden = moe.out->shape[1];
  const std::vector<float> zeros(hidden);
  std::vector<Token> tokens(moe.out->shape[0], {zeros, zeros});
  std::mutex mutex;
  shareJobs(sortRoutes(moe), fractionDone, [&](auto next) {
    while (const Routes *routes = next()) {
      const Panel rows = experts.apply(routes->expert, routes->tokens);
      const std::scoped_lock lock(mutex);
      for (int64_t route = 0; route < std::ssize(routes->tokens); ++route) {
        Token &token = tokens[routes->tokens[route]];
        for (int64_t column = 0; column < hidden; ++column) {
          const float term = routes->weights[route] * rows.row(2 * route)[column];
          token.exact[column] += term;
          token.usual[column] += routes->weights[route] * rows.row(2 * route + 1)[column];
          token.energy += static_cast<double>(term) * term;
        }
      }
    }
  });
  return tokens;
}

/// As shares of the token's size. A value that is not finite gives one that is not.
LayerErrors errorsOf(const Token &token, const Tensor &out, int64_t row) {
  LayerErrors squares;
  for (int64_t column = 0; column < out.shape[1]; ++column) {
    const double exact = token.exact[column];
    squares.found += std::pow(decode(typeOf(out), elementOf(out, row, column)) - exact, 2);
    squares.usual += std::pow(roundTo(typeOf(out), token.usual[column]) - exact, 2);
  }
  const double energy = std::max(token.energy, std::numeric_limits<double>::min());
  return {std::sqrt(squares.found / energy), std::sqrt(squares.usual / energy)};
}

tl::unexpected<Error> tooFar(const std::string &which, LayerErrors errors) {
  return fail(which, " is ", std::setprecision(3), 100 * errors.found,
              "% from the unrounded result, and under the usual recipe ", 100 * errors.usual, "%");
}

} // namespace

Result<LayerErrors> checkLayer(const Moe &moe, std::atomic<double> &fractionDone) {
  const Result<HostExperts> experts = HostExperts::make(moe);
  TILEGEMM_TRY(experts);
  const std::vector<Token> tokens = computeTokens(moe, *experts, fractionDone);
  LayerErrors sum, worst;
  int64_t judged = 0, worstRow = 0;
  for (int64_t row = 0; row < std::ssize(tokens); ++row) {
    const LayerErrors errors = errorsOf(tokens[row], *moe.out, row);
    if (tokens[row].energy == 0 && errors.usual == 0 && errors.found != 0)
      return fail("out[", row, "] is not zero, but no route adds to it");
    // What a NaN or an overflow spreads to depends on the recipe.
    if (tokens[row].energy == 0 || !std::isfinite(errors.usual))
      continue;
    if (!std::isfinite(errors.found))
      return fail("out[", row, "] is not finite, but the host's result is");
    ++judged;
    sum = {sum.found + errors.found, sum.usual + errors.usual};
    worstRow = errors.found > worst.found ? row : worstRow;
    worst = {std::max(worst.found, errors.found), std::max(worst.usual, errors.usual)};
  }
  const auto count = static_cast<double>(std::max<int64_t>(judged, 1));
  const LayerErrors mean{sum.found / count, sum.usual / count};
  if (worst.found > std::max(kWorstFactor * worst.usual, kLeastAllowed))
    return tooFar(concat("the worst token, out[", worstRow, "],"), worst);
  if (mean.found > std::max(kMeanFactor * mean.usual, kLeastAllowed))
    return tooFar("the mean token", mean);
  return mean;
}

} // namespace tilegemm
