// What a matmul does to its sums, after the bias and before it stores them. In this order:
//
//   pair gate with up -> activation -> the caller's own region -> quantise in blocks
#pragma once

#include "tilegemm/Abi/Format.h"

#include <limits>
#include <optional>
#include <vector>

namespace tilegemm {

/// Which rows of b are gates. With `Halves` the first N/2, and with `Interleaved` the even ones.
enum class GateUpOrder : uint8_t { Halves, Interleaved };

template <>
struct Names<GateUpOrder> {
  static constexpr std::array all{"halves", "interleaved"};
};

/// The defaults of the parameters leave the value as it is.
struct Activation {
  std::string name;
  float alpha = 1;
  float beta = 0;
  /// Before the activation, the gate is capped at this, and the up value clamped to +-limit.
  float limit = std::numeric_limits<float>::infinity();

  bool operator==(const Activation &) const = default;
};

/// An entry of the library of activations.
struct ActivationRow {
  Activation defaults;
  bool isGated = false;
  /// MLIR text. It takes the gate and the up value, or else the one value. If it has parameters, it
  /// then takes alpha and beta.
  std::string_view region;
  bool hasParameters = false;
};

Result<const ActivationRow *> findActivation(std::string_view name);

/// Fills in the defaults. Refuses a parameter that the activation would ignore.
Result<Activation> makeActivation(std::string_view name, std::optional<float> alpha = {},
                                  std::optional<float> beta = {}, std::optional<float> limit = {});

/// A tensor that gives the caller's region one more argument. It broadcasts against the result, so
/// it holds a scalar, or a value for each row, for each column or for each element.
struct EpilogueInput {
  std::string name;
  ElementType type = ElementType::F32;
  bool variesByRow = false;
  bool variesByColumn = false;
  /// With a value for each element, as `Problem::outAlignment`. Otherwise 0.
  int alignment = 0;

  bool operator==(const EpilogueInput &) const = default;
};

struct Epilogue {
  /// Set if two columns of the product make one of the result.
  std::optional<GateUpOrder> gateUp;
  std::optional<Activation> activation;
  /// The caller's own region, as the MLIR text of one block. See `gemm.matmul`.
  std::string region;
  std::vector<EpilogueInput> inputs;
  /// If not 0, the result is quantised, with a scale in `out_scale` for so many columns of a row.
  int outBlock = 0;

  /// The product's columns for each of the result's.
  int columnRatio() const { return gateUp ? 2 : 1; }
  /// Whether the result has another shape or format than the accumulators.
  bool reshapes() const { return gateUp || outBlock != 0; }

  bool operator==(const Epilogue &) const = default;
};

} // namespace tilegemm
