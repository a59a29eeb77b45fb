#include "Activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tilegemm {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

struct Formula {
  std::string_view name;
  double (*value)(double gate, double up, const Activation &);
};

constexpr auto kFormulas = std::to_array<Formula>({
    {"silu", [](double g, double u, const Activation &) { return g * sigmoid(g) * u; }},
    {"gelu", [](double g, double u,
                const Activation &) { return g * std::erfc(-g / std::numbers::sqrt2) / 2 * u; }},
    {"gelu_tanh",
     [](double g, double u, const Activation &) {
       const double z = std::sqrt(2 / std::numbers::pi) * (g + 0.044715 * g * g * g);
       return g * (1 + std::tanh(z)) / 2 * u;
     }},
    {"swiglu_oai",
     [](double g, double u, const Activation &given) {
       return g * sigmoid(given.alpha * g) * (u + given.beta);
     }},
    {"relu2", [](double x, double, const Activation &) { return x < 0 ? 0 : x * x; }},
});

/// A kernel computes in f32, with functions that err by a few ulp. Where a gate is nearly shut,
/// those are ulp of 1 and not of the small share that it lets through.
constexpr double kArithmeticError = 0x1p-20;

} // namespace

Result<HostActivation> HostActivation::find(const std::optional<Activation> &activation) {
  HostActivation host;
  if (!activation)
    return host;
  const auto *formula = std::ranges::find(kFormulas, activation->name, &Formula::name);
  if (formula == kFormulas.end())
    return fail("the host has no formula for the activation ", activation->name);
  host.parameters = *activation;
  host.formula = formula->value;
  return host;
}

double HostActivation::valueAt(double gate, double up) const {
  const double limit = parameters.limit;
  return formula(std::min(gate, limit), std::clamp(up, -limit, limit), parameters);
}

Estimate HostActivation::operator()(Estimate gate, Estimate up) const {
  if (!formula)
    return gate;
  Estimate result{valueAt(gate.value, up.value)};
  for (const double gateStep : {-gate.error, gate.error})
    for (const double upStep : {-up.error, up.error})
      result.error = std::max(
          result.error, std::abs(valueAt(gate.value + gateStep, up.value + upStep) - result.value));
  const double opened = valueAt(std::abs(gate.value), up.value);
  result.error +=
      kArithmeticError * std::max(std::abs(result.value), up.value != 0 ? std::abs(opened) : 0);
  return result;
}

} // namespace tilegemm
