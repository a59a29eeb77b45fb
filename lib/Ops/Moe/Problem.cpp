#include "tilegemm/Ops/Moe/Problem.h"

#include "tilegemm/Ops/Matmul/Layout/Staging.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

constexpr int kMxBlock = 32;
constexpr int kLargeBlock = 128;

/// The rows of a product's operands are whole chunks.
Result<> verifyRowLength(std::string_view name, std::string_view symbol, int64_t elements,
                         ElementType type, std::string_view typeSource) {
  const int multiple = 8 * kChunkBytes / std::min(bitWidth(type), 8);
  if (elements >= multiple && elements % multiple == 0 && elements <= kMaxRowStrideBytes / 4)
    return {};
  return fail(name, " has ", symbol, " = ", elements, "; allowed with ", typeSource, " ",
              nameOf(type), ": a multiple of ", multiple, " from ", multiple, " to ",
              kMaxRowStrideBytes / 4);
}

Result<> verifySizes(const MoeProblem &problem) {
  if (problem.topK < 1 || problem.topK > kMaxTopK)
    return fail("each token has k = ", problem.topK, " slots; allowed: 1 to ", kMaxTopK);
  for (const char *name : {"x", "gate_up", "out"})
    if (problem.has(name))
      TILEGEMM_TRY(
          verifyRowLength(name, "H", problem.hidden, problem[name].type, "its type").and_then([&] {
            return verifyRowLength(name, "H", problem.hidden, problem.aType, "a_type");
          }));
  if (problem.has("gate_up") && (problem.intermediate < 1 || problem.gateUpRows() > kMaxExtent))
    return fail("gate_up has ", problem.gateUpRows(), " rows; allowed: 1 to ", kMaxExtent);
  if (!problem.has("down"))
    return {};
  TILEGEMM_TRY(
      verifyRowLength("down", "I", problem.intermediate, problem["down"].type, "its type"));
  return verifyRowLength("down", "I", problem.intermediate, problem.aType, "a_type");
}

Result<> verifyInput(const MoeProblem &problem) {
  const ElementType type = problem["x"].type;
  const bool isQuantised = bitWidth(type) <= 8;
  if (isQuantised && type != problem.aType)
    return fail("a_type is ", nameOf(problem.aType), "; allowed with a quantised x: its type, ",
                nameOf(type));
  if (!problem.quantises() && bitWidth(type) != 16)
    return fail("x has type ", nameOf(type), "; allowed with a_type bf16: bf16, f16");
  if (!isQuantised && problem.has("x_scale"))
    return fail("x_scale is given, and x has type ", nameOf(type),
                "; allowed: only with a quantised x");
  if (const MoeTensor *scale = problem.scaleOf("x"); scale && scale->rowBlock > 1)
    return fail("x_scale covers blocks of ", scale->rowBlock, " tokens; allowed: 1 or all");
  return {};
}

Result<> verifyOrder(const MoeProblem &problem, const std::string &name, const MoeTensor &tensor) {
  if (!isShuffled(tensor.storage))
    return {};
  const bool isWeights = name == "gate_up" || name == "down";
  const bool isTheirScale = name == "gate_up_scale" || name == "down_scale";
  if (!(tensor.storage == Storage::Tiled16 ? isWeights : isTheirScale))
    return fail(name, " has the order ", nameOf(tensor.storage), "; allowed: plain",
                isWeights ? ", tiled16" : "", isTheirScale ? ", n32k8, n32k4" : "");
  if (isTheirScale && tensor.type != ElementType::E8M0)
    return fail(name, " has type ", nameOf(tensor.type), "; allowed in the order ",
                nameOf(tensor.storage), ": e8m0");
  // The up rows must start where a shuffle's period does.
  const int period = isWeights ? 16 : kPairedRows;
  if (name.starts_with("gate_up") && problem.gateUp == GateUpOrder::Halves &&
      problem.intermediate % period != 0)
    return fail(name, " has ", problem.intermediate, " gate rows; allowed in the order ",
                nameOf(tensor.storage), ": a multiple of ", period);
  return {};
}

Result<> verifyWeights(const MoeProblem &problem, const std::string &name) {
  if (const MoeTensor *scale = problem.scaleOf(name))
    TILEGEMM_TRY(
        verifyScaling(name, problem[name].type, scale->type, scale->rowBlock, scale->kBlock));
  if (const std::string global = name + "_global_scale"; problem.has(global) &&
                                                         problem[global].rowBlock != kWholeAxis &&
                                                         (name == "down" || !problem.gateUp))
    return fail(global, " has two axes; allowed without gate and up rows: [E], or one value");
  // The layer would quantise to MXFP4, which is further from the result than the weights' format.
  if (const auto format = problem.blockFormatOf(name); format && problem.aType == ElementType::E2M1)
    return fail("a_type is e2m1; allowed with ", name, " in ",
                findBlockFormat(format->scale, format->block)->name, ": bf16, e4m3, e5m2");
  return {};
}

Result<> verifyActivation(const MoeProblem &problem) {
  if (!problem.activation)
    return fail("the activation is missing");
  const Result<const ActivationRow *> row = findActivation(problem.activation->name);
  TILEGEMM_TRY(row);
  if ((*row)->isGated == problem.gateUp.has_value())
    return {};
  return fail("gate_up_order is ", problem.gateUp ? nameOf(*problem.gateUp) : "missing",
              "; allowed with ", problem.activation->name, ": ",
              problem.gateUp ? "none, as it has no gate" : "halves, interleaved");
}

} // namespace

const MoeTensor *MoeProblem::scaleOf(std::string_view name) const {
  const auto found = tensors.find(concat(name, "_scale"));
  return found == tensors.end() ? nullptr : &found->second;
}

std::optional<BlockFormat> MoeProblem::blockFormatOf(std::string_view name) const {
  const MoeTensor *scale = scaleOf(name);
  const Scaling *row = scale ? findBlockFormat(scale->type, scale->kBlock) : nullptr;
  return row ? row->format : std::nullopt;
}

ElementType usualAType(const MoeProblem &problem) {
  for (const char *name : {"x", "x_quantised"})
    if (problem.has(name) && bitWidth(problem[name].type) <= 8)
      return problem[name].type;
  // No chip multiplies FP8 by a block format without widening both, so rounding would gain nothing.
  const bool mayStay = !problem.has("x") || bitWidth(problem["x"].type) == 16;
  return mayStay && (problem.blockFormatOf("gate_up") || problem.blockFormatOf("down"))
             ? ElementType::BF16
             : ElementType::E4M3;
}

MoeTensor globalScaleTensor(ElementType type, std::span<const int64_t> shape) {
  return {type, Storage::Rows, shape.size() < 2 ? kWholeAxis : 1, kWholeAxis};
}

MoeTensor activationScale(ElementType type) {
  return {.type = type, .kBlock = type == ElementType::E8M0 ? kMxBlock : kLargeBlock};
}

MoeTensor activationScaleFor(const MoeProblem &problem, std::string_view name) {
  const MoeTensor *scale = problem.scaleOf(name);
  // Where K is one block of 32, only its type tells that the scale is MX.
  const bool isMx = scale && (scale->kBlock == kWholeAxis ? scale->type == ElementType::E8M0
                                                          : scale->kBlock < kLargeBlock);
  return activationScale(isMx ? ElementType::E8M0 : ElementType::F32);
}

MoeTensor scaleTensor(const Scale &scale, int64_t rows, int64_t k) {
  if (scale.order != ScaleOrder::Strided)
    return {scale.type, scale.order == ScaleOrder::N32K8 ? Storage::N32K8 : Storage::N32K4, 1,
            kMxBlock};
  if (findBlockFormat(scale.type, scale.kBlock))
    rows = k = kMaxExtent;
  return {.type = scale.type,
          .storage = scale.wordAligned ? Storage::Words : Storage::Strided,
          .rowBlock = rows <= scale.rowBlock ? kWholeAxis : scale.rowBlock,
          .kBlock = k <= scale.kBlock ? kWholeAxis : scale.kBlock};
}

Result<> verifyProblem(const MoeProblem &problem) {
  if (std::ranges::count(kLayerATypes, problem.aType) == 0)
    return fail("a_type is ", nameOf(problem.aType), "; allowed: e4m3, e5m2, e2m1, bf16");
  if (problem.has("gate_up"))
    TILEGEMM_TRY(verifyActivation(problem));
  if (problem.has("x"))
    TILEGEMM_TRY(verifyInput(problem));
  TILEGEMM_TRY(verifySizes(problem));
  for (const auto &[name, tensor] : problem.tensors)
    TILEGEMM_TRY(verifyOrder(problem, name, tensor));
  for (const char *name : {"gate_up", "down"})
    if (problem.has(name))
      TILEGEMM_TRY(verifyWeights(problem, name));
  if (const int alignment = problem.idAlignment; alignment != 0) {
    const int size = problem.has("topk_ids") ? bitWidth(problem["topk_ids"].type) / 8 : 1;
    if (!std::has_single_bit(static_cast<unsigned>(alignment)) || alignment < size ||
        alignment > kChunkBytes || problem.topK * size % alignment != 0)
      return fail("id_alignment is ", alignment, "; allowed: a power of two from ", size, " to ",
                  kChunkBytes, " that divides the ", problem.topK * size, " bytes of a row");
  }
  return {};
}

} // namespace tilegemm
