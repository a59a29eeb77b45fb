// The library of activations. A new one is a region and a row here, and its formula in the host
// reference. Each of its ops needs a rule in Derivative.cpp. `afn` lets a chip use its own
// exponential and reciprocal, which err by a few ulp.
#include "tilegemm/Ops/Matmul/Epilogue.h"

#include <cmath>

namespace tilegemm {
namespace {

constexpr std::string_view kSilu = R"(
^bb0(%gate: f32, %up: f32):
  %one = arith.constant 1.0 : f32
  %negated = arith.negf %gate : f32
  %exp = math.exp %negated fastmath<afn> : f32
  %divisor = arith.addf %exp, %one : f32
  %silu = arith.divf %gate, %divisor fastmath<afn> : f32
  %value = arith.mulf %silu, %up : f32
  gemm.yield %value : f32)";

constexpr std::string_view kGelu = R"(
^bb0(%gate: f32, %up: f32):
  %half = arith.constant 0.5 : f32
  %root_of_half = arith.constant 0.70710678 : f32
  %scaled = arith.mulf %gate, %root_of_half : f32
  %erf = math.erf %scaled : f32
  %share = math.fma %erf, %half, %half : f32
  %gelu = arith.mulf %gate, %share : f32
  %value = arith.mulf %gelu, %up : f32
  gemm.yield %value : f32)";

// (1 + tanh(z)) / 2 is sigmoid(2z), with z = sqrt(2 / pi) * (g + 0.044715 g^3).
constexpr std::string_view kGeluTanh = R"(
^bb0(%gate: f32, %up: f32):
  %one = arith.constant 1.0 : f32
  %linear = arith.constant -1.59576912 : f32
  %cubic = arith.constant -0.0713548163 : f32
  %square = arith.mulf %gate, %gate : f32
  %slope = math.fma %square, %cubic, %linear : f32
  %scaled = arith.mulf %gate, %slope : f32
  %exp = math.exp %scaled fastmath<afn> : f32
  %divisor = arith.addf %exp, %one : f32
  %gelu = arith.divf %gate, %divisor fastmath<afn> : f32
  %value = arith.mulf %gelu, %up : f32
  gemm.yield %value : f32)";

constexpr std::string_view kSwigluOai = R"(
^bb0(%gate: f32, %up: f32, %alpha: f32, %beta: f32):
  %one = arith.constant 1.0 : f32
  %slope = arith.negf %alpha : f32
  %scaled = arith.mulf %gate, %slope : f32
  %exp = math.exp %scaled fastmath<afn> : f32
  %divisor = arith.addf %exp, %one : f32
  %swish = arith.divf %gate, %divisor fastmath<afn> : f32
  %shifted = arith.addf %up, %beta : f32
  %value = arith.mulf %swish, %shifted : f32
  gemm.yield %value : f32)";

constexpr std::string_view kRelu2 = R"(
^bb0(%x: f32):
  %zero = arith.constant 0.0 : f32
  %relu = arith.maximumf %x, %zero : f32
  %value = arith.mulf %relu, %relu : f32
  gemm.yield %value : f32)";

std::span<const ActivationRow> library() {
  static const auto rows = std::to_array<ActivationRow>({
      {.defaults = {"silu"}, .isGated = true, .region = kSilu},
      {.defaults = {"gelu"}, .isGated = true, .region = kGelu},
      {.defaults = {"gelu_tanh"}, .isGated = true, .region = kGeluTanh},
      {.defaults = {"swiglu_oai", 1.702F, 1, 7},
       .isGated = true,
       .region = kSwigluOai,
       .hasParameters = true},
      {.defaults = {"relu2"}, .region = kRelu2},
  });
  return rows;
}

} // namespace

Result<const ActivationRow *> findActivation(std::string_view name) {
  std::string allowed;
  for (const ActivationRow &row : library()) {
    if (row.defaults.name == name)
      return &row;
    allowed += concat(allowed.empty() ? "" : ", ", row.defaults.name);
  }
  return fail("activation is '", name, "'; allowed: ", allowed);
}

Result<Activation> makeActivation(std::string_view name, std::optional<float> alpha,
                                  std::optional<float> beta, std::optional<float> limit) {
  const Result<const ActivationRow *> row = findActivation(name);
  TILEGEMM_TRY(row);
  const Activation &defaults = (*row)->defaults;
  const Activation activation{defaults.name, alpha.value_or(defaults.alpha),
                              beta.value_or(defaults.beta), limit.value_or(defaults.limit)};
  auto verify = [&](const char *what, float Activation::*field, bool isTaken, bool isValid,
                    const char *allowed) -> Result<> {
    if (!isTaken && activation.*field != defaults.*field)
      return fail(what, " is ", activation.*field, "; allowed with ", name, ": none");
    if (!isValid)
      return fail(what, " is ", activation.*field, "; allowed: ", allowed);
    return {};
  };
  TILEGEMM_TRY(verify("alpha", &Activation::alpha, (*row)->hasParameters,
                      std::isfinite(activation.alpha), "a finite number"));
  TILEGEMM_TRY(verify("beta", &Activation::beta, (*row)->hasParameters,
                      std::isfinite(activation.beta), "a finite number"));
  TILEGEMM_TRY(verify("limit", &Activation::limit, (*row)->isGated, activation.limit > 0,
                      "a number above 0, or infinity for none"));
  return activation;
}

} // namespace tilegemm
