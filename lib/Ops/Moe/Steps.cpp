#include "tilegemm/Ops/Moe/Steps.h"

#include "tilegemm/Ops/Matmul/Signature.h"
#include "tilegemm/Ops/Moe/Tiling.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr int64_t kMostDecodeTokens = 8;
/// About what the decode path saves by its fewer launches and its finer work.
constexpr double kDecodeGainNs = 5000;

MoeStep stageStep(MoeStage stage, const MoeProblem &problem) {
  const StageKernel kernel{stage, seenBy(stage, problem)};
  MoeStep step{nameOf(stage), kernel};
  for (const auto &[name, tensor] : kernel.problem.tensors)
    step.tensors.push_back({name, name});
  return step;
}

Operand operandOf(const MoeProblem &layer, std::string_view name, const Problem &product) {
  const bool isTiled = layer[name].storage == Storage::Tiled16;
  Operand operand{layer[name].type, isTiled ? WeightOrder::Tiled16 : WeightOrder::Plain};
  const MoeTensor *tensor = layer.scaleOf(name);
  if (!tensor)
    return operand;
  Scale scale{tensor->type, tensor->rowBlock, tensor->kBlock};
  if (isShuffled(tensor->storage))
    scale.order = tensor->storage == Storage::N32K8 ? ScaleOrder::N32K8 : ScaleOrder::N32K4;
  scale.wordAligned =
      isTemporary(name) ? allowsWordAlignment(product, scale) : tensor->storage == Storage::Words;
  operand.scale = scale;
  return operand;
}

/// The rows of `input`, grouped by expert, times the weights `name`.
MoeStep productStep(const MoeProblem &layer, std::string_view name, const std::string &input,
                    const std::string &result, Problem product) {
  const std::string weights(name);
  product.kind = GroupKind::Offsets;
  product.a = operandOf(layer, input, product);
  product.b = operandOf(layer, weights, product);
  product.outType = layer[result].type;
  if (layer.has(weights + "_bias"))
    product.biasType = layer[weights + "_bias"].type;
  const std::string global = weights + "_global_scale";
  const bool isPaired = layer.has(global) && layer[global].rowBlock != kWholeAxis;
  const std::string inProduct = isPaired ? kGateUpGlobalScale : "b_global_scale";
  if (layer.has(global))
    product.namedTensors[inProduct] = layer[global].type;
  MoeStep step{name,
               product,
               {{"a", input},
                {"a_scale", input + "_scale"},
                {"b", weights},
                {"b_scale", weights + "_scale"},
                {inProduct, global},
                {"bias", weights + "_bias"},
                {"groups", "offsets"},
                {"out", result},
                {"out_scale", result + "_scale"}}};
  if (product.gathers())
    step.tensors.push_back({"a_rows", "route_tokens"});
  std::erase_if(step.tensors, [&](const MoeStep::Use &use) { return !layer.has(use.inLayer); });
  return step;
}

} // namespace

MoePath choosePath(const MoeProblem &problem, const MoeSizes &sizes, const Target &target,
                   bool isBatchInvariant) {
  auto keepsBits = [&](MoeStage stage) { return decodesOnMatrixUnit(stage, problem, target); };
  if (sizes.tokens > kMostDecodeTokens ||
      (isBatchInvariant && !(keepsBits(MoeStage::DecodeGateUp) && keepsBits(MoeStage::DecodeDown))))
    return MoePath::Sorted;
  const auto tokens = static_cast<double>(sizes.tokens);
  const double chosen = std::min(problem.topK / static_cast<double>(sizes.allExperts), 1.0);
  // How much more often than once an expert is read, if the tokens choose at random.
  const double repeats = tokens * chosen - (1 - std::pow(1 - chosen, tokens));
  const int64_t bits = problem.hidden * (problem.gateUpRows() * bitWidth(problem["gate_up"].type) +
                                         problem.intermediate * bitWidth(problem["down"].type));
  const double loss = problem.quantises() ? 0 : target.decode.wideLoss;
  const double bytes = (repeats + loss * tokens * chosen) * static_cast<double>(sizes.experts) *
                       static_cast<double>(bits) / 8;
  return bytes <= kDecodeGainNs * target.memoryBytesPerNs ? MoePath::Decode : MoePath::Sorted;
}

std::vector<MoeStep> stepsOf(const MoeProblem &problem, MoePath path) {
  if (path == MoePath::Decode)
    return {stageStep(MoeStage::DecodeGateUp, problem), stageStep(MoeStage::DecodeDown, problem)};
  Problem gateUp{.n = problem.gateUpRows(),
                 .k = problem.hidden,
                 .namedTensors = {{"a_rows", problem["route_tokens"].type}},
                 .epilogue = {.gateUp = problem.gateUp, .activation = problem.activation}};
  if (const MoeTensor *scale = problem.scaleOf("inner")) {
    gateUp.namedTensors["out_scale"] = scale->type;
    gateUp.epilogue.outBlock = scale->kBlock;
  }
  const char *input = problem.has("x_quantised") ? "x_quantised" : "x";
  return {stageStep(MoeStage::Route, problem),
          productStep(problem, "gate_up", input, "inner", gateUp),
          productStep(problem, "down", "inner", "route_results",
                      {.n = problem.hidden, .k = problem.intermediate}),
          stageStep(MoeStage::Combine, problem)};
}

Sizes productSizes(const Problem &product, int topK, const MoeSizes &sizes) {
  const int64_t routes = sizes.tokens * topK;
  return {.m = routes,
          .k = product.k,
          .groups = sizes.experts,
          .routedRows = std::min(ceilDiv(routes * sizes.experts, sizes.allExperts), routes)};
}

} // namespace tilegemm
