#include "tilegemm/Ops/Quantize/Kernel.h"

#include "../Matmul/ProblemJson.h"

namespace tilegemm {
namespace {

std::vector<Axis> gridOf(const QuantizeKernel &kernel) {
  const auto &[problem, tiling] = kernel;
  std::vector<Axis> grid;
  if (problem.isStack)
    grid.push_back({.size = "group_count"});
  if (problem.worksInParts())
    grid.push_back({.size = "parts"});
  if (problem.firstBlock().rows != kWholeAxis)
    grid.push_back(
        {.size = problem.transposes ? "padded_rows" : "rows", .block = tiling.tileRows()});
  if (problem.firstBlock().columns != kWholeAxis)
    grid.push_back({.size = "columns", .block = tiling.tileColumns()});
  return grid;
}

QuantizeProblem readProblem(JsonFields fields, std::string &scaling) {
  scaling = fields.text("scaling");
  QuantizeProblem problem{.type = fields.name<ElementType>("type"),
                          .format = fields.name<ElementType>("format"),
                          .rounding = fields.name<ScaleRounding>("rounding"),
                          .byRows = fields.flag("by_rows"),
                          .byColumns = fields.flag("by_columns"),
                          .amax = fields.nameOr("amax", AmaxTensor::None),
                          .isStack = fields.flag("stack"),
                          .alignment = fields.integer("alignment", 1, kMaxQuantizeAlignment),
                          .transposes = fields.flag("transposes")};
  if (fields.has("group_index_type"))
    problem.groupIndexType = fields.name<ElementType>("group_index_type");
  problem.prologue = {.gathers = fields.flag("gathers"),
                      .weighs = fields.flag("weighs"),
                      .differentiates = fields.flag("differentiates")};
  if (fields.has("prologue"))
    problem.prologue.activation = readEpilogue(fields.child("prologue")).activation;
  if (fields.has("sum_type"))
    problem.sumType = fields.name<ElementType>("sum_type");
  return problem;
}

} // namespace

std::string kernelName(const QuantizeKernel &kernel) {
  const QuantizeProblem &problem = kernel.problem;
  if (problem.amax == AmaxTensor::Written)
    return concat("tilegemm_amax_", nameOf(problem.type));
  const QuantizePrologue &prologue = problem.prologue;
  return concat("tilegemm_quantize_", nameOf(problem.type), "_", nameOf(problem.format), "_",
                problem.scaling->name, problem.byRows ? "_rows" : "",
                problem.byColumns ? "_columns" : "", problem.transposes ? "_transposed" : "",
                prologue.gathers ? "_gathered" : "",
                prologue.activation ? "_" + prologue.activation->name : "",
                prologue.differentiates ? "_gradient" : "");
}

Signature signatureOf(const QuantizeKernel &kernel) {
  Signature signature{.sizes = sizesOf(kernel.problem),
                      .tensors = tensorsOf(kernel.problem),
                      .grid = gridOf(kernel)};
  if (kernel.problem.sumType)
    signature.leadingGrid = {{.size = "group_count"}, signature.grid.back()};
  signature.arguments = allArguments(signature);
  if (kernel.problem.isStack)
    std::erase(signature.arguments, KernelArgument{"group_count", Field::Size});
  return signature;
}

std::string toJson(const QuantizeKernel &kernel) {
  const QuantizeProblem &problem = kernel.problem;
  Json json({{"problem",
              {{"type", nameOf(problem.type)},
               {"format", nameOf(problem.format)},
               {"scaling", problem.scaling->name},
               {"rounding", nameOf(problem.rounding)},
               {"by_rows", problem.byRows},
               {"by_columns", problem.byColumns},
               {"amax", nameOf(problem.amax)},
               {"stack", problem.isStack},
               {"alignment", problem.alignment}}},
             {"tiling", tilingName(kernel.tiling)}});
  const QuantizePrologue &prologue = problem.prologue;
  for (const auto &[name, isSet] : {std::pair{"transposes", problem.transposes},
                                    {"gathers", prologue.gathers},
                                    {"weighs", prologue.weighs},
                                    {"differentiates", prologue.differentiates}})
    if (isSet)
      json["problem"][name] = true;
  if (prologue.activation)
    json["problem"]["prologue"] = writeEpilogue({.activation = prologue.activation});
  if (problem.sumType)
    json["problem"]["sum_type"] = nameOf(*problem.sumType);
  if (problem.groupIndexType)
    json["problem"]["group_index_type"] = nameOf(*problem.groupIndexType);
  return dump(json);
}

Result<QuantizeKernel> parseQuantizeKernel(std::string_view json) {
  std::string scalingText, tilingText;
  Result<QuantizeProblem> problem = readJson(json, "kernel", [&](JsonFields fields, const Json &) {
    tilingText = fields.text("tiling");
    return readProblem(fields.child("problem"), scalingText);
  });
  TILEGEMM_TRY(problem);
  const Result<const Scaling *> scaling = findQuantizeScaling(scalingText);
  TILEGEMM_TRY(scaling);
  problem->scaling = *scaling;
  TILEGEMM_TRY(verifyProblem(*problem));
  const Result<QuantizeTiling> tiling = parseTiling(tilingText);
  TILEGEMM_TRY(tiling);
  TILEGEMM_TRY(verifyTiling(*tiling, *problem));
  return QuantizeKernel{*problem, *tiling};
}

} // namespace tilegemm
