#include "tilegemm/Ops/Moe/Tensors.h"

#include "tilegemm/Ops/Moe/Tiling.h"

#include <algorithm>

namespace tilegemm {
namespace {

using enum ElementType;

/// The axes of a tensor, given the names of the sizes along its rows and along its columns.
enum class Form : uint8_t {
  Matrix,  ///< Its rows are whole, aligned chunks.
  Table,   ///< A matrix whose rows are only contiguous.
  Weights, ///< A matrix for each expert.
  WeightScale,
  GlobalScale,
  Scale,
  Bias,
  List,
  Offsets,
  BySlot, ///< A dense row for each slot of each token.
};

constexpr std::array kInputTypes{BF16, F16, F32, E4M3, E5M2, E2M1};
constexpr std::array kActivationScaleTypes{F32, E8M0};
constexpr std::array kI32{I32};
constexpr std::array kF32{F32};
constexpr std::array kRouteResultTypes{kRouteResultType};

struct TensorRow {
  std::string_view name;
  /// What the layer, and then each stage, does with it. It reads (r) or writes (w) it if it is
  /// there, must have it if the letter is a capital, and with `-` does not take it.
  std::string_view uses;
  std::span<const ElementType> types;
  Form form;
  const char *rows, *columns = "";
};

// The uses are those of the layer, route, combine, decode_gate_up and decode_down.
constexpr auto kTensors = std::to_array<TensorRow>({
    {"x", "Rr-R-", kInputTypes, Form::Matrix, "tokens", "hidden"},
    {"topk_ids", "RR-RR", kIndexTypes, Form::Table, "tokens", "top_k"},
    {"gate_up", "R--R-", kOperandTypes, Form::Weights, "gate_up_rows", "hidden"},
    {"down", "R---R", kOperandTypes, Form::Weights, "hidden", "intermediate"},
    {"topk_weights", "R-r-R", kFloatTypes, Form::Table, "tokens", "top_k"},
    {"expert_map", "rr-rr", kIndexTypes, Form::List, "all_experts"},
    {"x_scale", "r--r-", kScaleTypes, Form::Scale, "tokens", "hidden"},
    {"gate_up_scale", "r--r-", kProductScaleTypes, Form::WeightScale, "gate_up_rows", "hidden"},
    {"down_scale", "r---r", kProductScaleTypes, Form::WeightScale, "hidden", "intermediate"},
    {"gate_up_global_scale", "r--r-", kF32, Form::GlobalScale, ""},
    {"down_global_scale", "r---r", kF32, Form::GlobalScale, ""},
    {"gate_up_bias", "r--r-", kFloatTypes, Form::Bias, "gate_up_rows"},
    {"down_bias", "r---r", kFloatTypes, Form::Bias, "hidden"},
    {"out", "W-W-W", kFloatTypes, Form::Matrix, "tokens", "hidden"},
    // The sorted path. Expert e has the routes from offsets[e] to offsets[e + 1]. Each route has
    // its token in route_tokens, and each slot has its route in route_places, or -1.
    {"x_quantised", "-w---", kOperandTypes, Form::Matrix, "tokens", "hidden"},
    {"x_quantised_scale", "-w---", kActivationScaleTypes, Form::Table, "tokens", "hidden"},
    {"offsets", "-W---", kI32, Form::Offsets, "experts"},
    {"route_tokens", "-W---", kI32, Form::List, "routes"},
    {"route_places", "-WR--", kI32, Form::BySlot, "tokens"},
    {"inner", "-----", kLayerATypes, Form::Matrix, "routes", "intermediate"},
    {"inner_scale", "-----", kActivationScaleTypes, Form::Scale, "routes", "intermediate"},
    {"route_results", "--R--", kRouteResultTypes, Form::Matrix, "routes", "hidden"},
    // The decode path.
    {"slot_inner", "---WR", kF32, Form::BySlot, "tokens", "intermediate"},
});

constexpr char kUnused = '-';

const TensorRow *findRow(std::string_view name) {
  const auto *row = std::ranges::find(kTensors, name, &TensorRow::name);
  return row == kTensors.end() ? nullptr : row;
}

char useOf(const TensorRow &row, std::optional<MoeStage> stage) {
  return row.uses[stage ? 1 + static_cast<size_t>(*stage) : 0];
}

std::vector<Axis> axesOf(const TensorRow &row, const MoeTensor &tensor) {
  const bool isSingle = tensor.rowBlock == kWholeAxis && tensor.kBlock == kWholeAxis;
  const Axis experts{"experts", 1, 0, Field::GroupStride, row.form != Form::Weights};
  const Axis rows{row.rows, tensor.rowBlock, 0, Field::RowStride, isSingle};
  const Axis columns{row.columns, tensor.kBlock};
  const Axis blocks{row.columns, tensor.kBlock, 0, Field::KStride, isSingle};
  switch (row.form) {
  case Form::Matrix:
  case Form::Table:
    return {rows, columns};
  case Form::Weights:
    return {experts, rows, columns};
  case Form::WeightScale:
    return {experts, rows, blocks};
  case Form::GlobalScale:
    if (isSingle)
      return {experts};
    return {experts, {.extra = 2}};
  case Form::Scale:
    return {rows, blocks};
  case Form::Bias:
    return {experts, {row.rows}};
  case Form::List:
    return {{row.rows}};
  case Form::Offsets:
    return {{row.rows, 1, 1}};
  case Form::BySlot:
    break;
  }
  if (columns.size.empty())
    return {{row.rows}, {"top_k"}};
  return {{row.rows}, {"top_k"}, columns};
}

int alignmentOf(const TensorRow &row, const MoeProblem &problem) {
  if (row.name == "topk_ids")
    return problem.idAlignment;
  const bool hasChunks = row.form == Form::Matrix || row.form == Form::Weights ||
                         (row.form == Form::BySlot && *row.columns);
  return hasChunks ? kChunkBytes : 0;
}

bool mentions(const MoeProblem &problem, std::string_view size) {
  return std::ranges::any_of(problem.tensors, [&](const auto &entry) {
    return std::ranges::count(axesOf(*findRow(entry.first), entry.second), size, &Axis::size) != 0;
  });
}

/// Quantising is the route stage's second job, and takes three tensors or none.
Result<> verifyQuantising(const MoeProblem &problem) {
  const std::array names{"x", "x_quantised", "x_quantised_scale"};
  if (std::ranges::count_if(names, [&](const char *name) { return problem.has(name); }) % 3 != 0)
    return fail(
        "only some of x, x_quantised and x_quantised_scale are given; allowed: all or none");
  if (!problem.has("x"))
    return {};
  TILEGEMM_TRY(verifyType("x", problem["x"].type, kFloatTypes));
  return verifyType("x_quantised", problem["x_quantised"].type, std::array{problem.aType});
}

} // namespace

bool isTemporary(std::string_view name) { return useOf(*findRow(name), {}) == kUnused; }

bool writesTensor(std::optional<MoeStage> stage, std::string_view name) {
  const TensorRow *row = findRow(name);
  return row && std::tolower(useOf(*row, stage)) == 'w';
}

Result<> verifyTensors(const MoeProblem &problem, std::optional<MoeStage> stage) {
  std::string allowed;
  for (const TensorRow &row : kTensors)
    if (useOf(row, stage) != kUnused)
      allowed += concat(allowed.empty() ? "" : ", ", row.name);
  for (const auto &[name, tensor] : problem.tensors) {
    const TensorRow *row = findRow(name);
    if (!row || useOf(*row, stage) == kUnused)
      return fail("a tensor is named '", name, "'; allowed: ", allowed);
    TILEGEMM_TRY(verifyType(name, tensor.type, row->types));
  }
  for (const TensorRow &row : kTensors)
    if (std::isupper(useOf(row, stage)) && !problem.has(row.name))
      return fail("the tensor ", row.name, " is missing");
  return stage == MoeStage::Route ? verifyQuantising(problem) : Result<>();
}

MoeProblem withTemporaries(MoeProblem problem) {
  for (const TensorRow &row : kTensors)
    if (isTemporary(row.name) && row.types.size() == 1)
      problem.tensors[std::string(row.name)] = {row.types.front()};
  problem.tensors["inner"] = {problem.aType};
  if (!problem.quantises())
    return problem;
  problem.tensors["inner_scale"] = activationScaleFor(problem, "down");
  if (problem["x"].type != problem.aType) {
    problem.tensors["x_quantised"] = {problem.aType};
    problem.tensors["x_quantised_scale"] = activationScaleFor(problem, "gate_up");
  }
  return problem;
}

MoeProblem seenBy(MoeStage stage, const MoeProblem &problem) {
  MoeProblem seen{.topK = problem.topK};
  for (auto [name, tensor] : problem.tensors) {
    // Only a matmul fetches several scales at once.
    if (tensor.storage == Storage::Words)
      tensor.storage = Storage::Strided;
    if (useOf(*findRow(name), stage) != kUnused)
      seen.tensors[name] = tensor;
  }
  if (stage == MoeStage::Route) {
    seen.idAlignment = problem.idAlignment;
    if (!seen.has("x_quantised"))
      seen.tensors.erase("x");
  }
  if (mentions(seen, "hidden"))
    seen.hidden = problem.hidden;
  if (mentions(seen, "intermediate"))
    seen.intermediate = problem.intermediate;
  if (seen.has("x") || seen.has("down"))
    seen.aType = problem.aType;
  if (seen.has("gate_up")) {
    seen.activation = problem.activation;
    seen.gateUp = problem.gateUp;
  }
  return seen;
}

std::vector<Size> sizesOf(const MoeProblem &problem, std::optional<MoeSizes> sizes) {
  auto given = [&](int64_t value) { return sizes ? std::optional(value) : std::nullopt; };
  const MoeSizes values = sizes.value_or(MoeSizes());
  return {{"tokens", "T", given(values.tokens)},
          {"experts", "E", given(values.experts)},
          {"all_experts", "all experts", given(values.allExperts)},
          {"routes", "T*k", given(values.tokens * problem.topK)},
          {"top_k", "k", problem.topK},
          {"hidden", "H", problem.hidden},
          {"intermediate", "I", problem.intermediate},
          {"gate_up_rows", problem.gateUp ? "2I" : "I", problem.gateUpRows()}};
}

std::vector<TensorSpec> tensorsOf(const MoeProblem &problem, std::optional<MoeStage> stage) {
  std::vector<TensorSpec> tensors;
  for (const TensorRow &row : kTensors) {
    if (!problem.has(row.name))
      continue;
    const MoeTensor &tensor = problem[row.name];
    tensors.push_back({.name = std::string(row.name),
                       .access = writesTensor(stage, row.name) ? Access::Write : Access::Read,
                       .type = tensor.type,
                       .axes = axesOf(row, tensor),
                       .storage = tensor.storage,
                       .alignment = alignmentOf(row, problem)});
  }
  return tensors;
}

Signature tensorSignatureOf(const MoeProblem &problem, std::optional<MoeStage> stage) {
  Signature signature{.sizes = sizesOf(problem), .tensors = tensorsOf(problem, stage)};
  std::erase_if(signature.sizes, [&](const Size &size) { return !mentions(problem, size.name); });
  return signature;
}

} // namespace tilegemm
