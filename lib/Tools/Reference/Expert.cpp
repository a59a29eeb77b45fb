#include "Expert.h"

#include "Layer/Projections.h"
#include "Numbers.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

constexpr int64_t kWeightRowsAtOnce = 48;

bool isRounded(int64_t row) { return row % 2 == 1; }

} // namespace

double HostExperts::globalScale(const Description &product, int64_t expert, int64_t column) const {
  const char *name = &product == &gateUp ? "gate_up_global_scale" : "down_global_scale";
  if (!problem.has(name))
    return 1;
  const bool isUp =
      problem.gateUp == GateUpOrder::Interleaved ? column % 2 == 1 : column >= problem.intermediate;
  return decode(ElementType::F32, rowOf(binding[name], expert, 0),
                isUp && problem[name].rowBlock != kWholeAxis ? 1 : 0);
}

Panel HostExperts::project(const Panel &rows, const Description &product, int64_t expert) const {
  const Problem &problem = product.problem;
  const OperandReader reader(product, problem.b, "b", false);
  Panel result, weights;
  result.reset(rows.rows, problem.n);
  std::vector<int64_t> indices;
  std::vector<float> sums;
  for (int64_t first = 0; first < problem.n; first += kWeightRowsAtOnce) {
    indices.resize(std::min(kWeightRowsAtOnce, problem.n - first));
    std::iota(indices.begin(), indices.end(), first);
    reader.read({.group = expert, .k = problem.k}, indices, weights);
    multiply(rows, weights, sums);
    for (int64_t row = 0; row < rows.rows; ++row)
      for (const int64_t column : indices) {
        double sum =
            sums[row * weights.rows + column - first] * globalScale(product, expert, column);
        if (problem.biasType)
          sum += decode(*problem.biasType, rowOf(product.binding["bias"], expert, 0), column);
        result.row(row)[column] =
            static_cast<float>(isRounded(row) ? roundTo(ElementType::BF16, sum) : sum);
      }
  }
  return result;
}

Result<HostExperts> HostExperts::make(const Moe &moe) {
  HostExperts experts;
  experts.x = *moe.x;
  TILEGEMM_TRY(describe(moe).map([&](const auto &layer) {
    experts.problem = layer.problem;
    experts.binding = layer.binding;
  }));
  TILEGEMM_TRY(HostActivation::find(experts.problem.activation).map([&](const auto &found) {
    experts.activation = found;
  }));
  const auto &[first, second] = kProjections;
  for (auto [projection, product] : {std::pair{first, &experts.gateUp}, {second, &experts.down}})
    TILEGEMM_TRY(describeWeights(moe, projection).map([&](auto found) { *product = found; }));
  if (std::ranges::count(kOperandTypes, typeOf(*moe.x)) != 0)
    TILEGEMM_TRY(describeQuantisedTokens(moe).map([&](auto found) { experts.quantisedX = found; }));
  return experts;
}

Panel HostExperts::readTokens(std::span<const int64_t> tokens) const {
  std::vector<int64_t> twice;
  for (const int64_t token : tokens)
    twice.insert(twice.end(), 2, token);
  Panel rows;
  if (quantisedX) {
    OperandReader(*quantisedX, quantisedX->problem.a, "a", false)
        .read({.k = problem.hidden}, twice, rows);
    return rows;
  }
  rows.reset(std::ssize(twice), problem.hidden);
  for (int64_t row = 0; row < rows.rows; ++row)
    for (int64_t column = 0; column < problem.hidden; ++column)
      rows.row(row)[column] =
          decode(typeOf(x), static_cast<const char *>(x.data) + twice[row] * x.strides[0], column);
  quantise(rows, gateUp);
  return rows;
}

/// The blocks follow the weights' along K. Weights with one scale for all of K leave a whole row.
void HostExperts::quantise(Panel &rows, const Description &product) const {
  if (std::ranges::count(kOperandTypes, problem.aType) == 0)
    return;
  const int64_t k = product.problem.k;
  const Scale weights = product.problem.b.scale.value_or(Scale());
  const int64_t block = weights.kBlock == kWholeAxis ? k : weights.kBlock;
  for (int64_t row = 1; row < rows.rows; row += 2)
    for (int64_t first = 0; first < k; first += block) {
      const std::span values(rows.row(row) + first, std::min(block, k - first));
      double amax = 0;
      for (const float value : values)
        amax = std::max<double>(amax, std::abs(value));
      const double scale = scaleFor(amax, problem.aType, weights.type);
      for (float &value : values)
        value = static_cast<float>(scale * roundTo(problem.aType, value / scale));
    }
}

Panel HostExperts::activate(const Panel &sums) const {
  const bool isInterleaved = problem.gateUp == GateUpOrder::Interleaved;
  const int64_t toUp = !problem.gateUp ? 0 : isInterleaved ? 1 : problem.intermediate;
  Panel result;
  result.reset(sums.rows, problem.intermediate);
  for (int64_t row = 0; row < sums.rows; ++row)
    for (int64_t column = 0; column < problem.intermediate; ++column) {
      const float *gate = sums.row(row) + (isInterleaved ? 2 * column : column);
      const double value = activation({*gate}, {gate[toUp]}).value;
      result.row(row)[column] =
          static_cast<float>(isRounded(row) ? roundTo(ElementType::BF16, value) : value);
    }
  return result;
}

Panel HostExperts::apply(int64_t expert, std::span<const int64_t> tokens) const {
  Panel hidden = activate(project(readTokens(tokens), gateUp, expert));
  quantise(hidden, down);
  return project(hidden, down, expert);
}

} // namespace tilegemm
