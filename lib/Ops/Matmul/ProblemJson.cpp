#include "ProblemJson.h"

#include "tilegemm/Ops/Matmul/Manifest.h"

#include <cmath>

namespace tilegemm {
namespace {

constexpr int kMaxBlock = 1 << 20;

Json write(const Operand &operand) {
  Json json{{"type", nameOf(operand.type)}, {"order", nameOf(operand.order)}};
  if (operand.scale)
    json["scale"] = {{"type", nameOf(operand.scale->type)},
                     {"row_block", operand.scale->rowBlock},
                     {"k_block", operand.scale->kBlock},
                     {"order", nameOf(operand.scale->order)},
                     {"word_aligned", operand.scale->wordAligned}};
  return json;
}

Operand readOperand(JsonFields fields) {
  Operand operand{.type = fields.name<ElementType>("type"),
                  .order = fields.nameOr("order", WeightOrder::Plain)};
  if (fields.has("scale")) {
    JsonFields scale = fields.child("scale");
    operand.scale = Scale{.type = scale.name<ElementType>("type"),
                          .rowBlock = scale.integer("row_block", 0, kMaxBlock),
                          .kBlock = scale.integer("k_block", 0, kMaxBlock),
                          .order = scale.nameOr("order", ScaleOrder::Strided),
                          .wordAligned = scale.flag("word_aligned")};
  }
  return operand;
}

Json write(const Activation &activation) {
  Json json{{"name", activation.name}, {"alpha", activation.alpha}, {"beta", activation.beta}};
  if (std::isfinite(activation.limit))
    json["limit"] = activation.limit;
  return json;
}

Activation readActivation(JsonFields fields) {
  Activation activation{fields.text("name"), fields.number("alpha"), fields.number("beta")};
  if (fields.has("limit"))
    activation.limit = fields.number("limit");
  return activation;
}

} // namespace

Json writeEpilogue(const Epilogue &epilogue) {
  Json json = Json::object();
  if (epilogue.gateUp)
    json["gate_up_order"] = nameOf(*epilogue.gateUp);
  if (epilogue.activation)
    json["activation"] = write(*epilogue.activation);
  if (!epilogue.region.empty())
    json["region"] = epilogue.region;
  for (const EpilogueInput &input : epilogue.inputs)
    json["inputs"].push_back({{"name", input.name},
                              {"type", nameOf(input.type)},
                              {"varies_by_row", input.variesByRow},
                              {"varies_by_column", input.variesByColumn},
                              {"alignment", input.alignment}});
  if (epilogue.outBlock != 0)
    json["out_block"] = epilogue.outBlock;
  return json;
}

Epilogue readEpilogue(JsonFields fields) {
  Epilogue epilogue{.region = fields.has("region") ? fields.text("region") : "",
                    .outBlock = fields.integerOr("out_block", 0, kMaxBlock, 0)};
  if (fields.has("gate_up_order"))
    epilogue.gateUp = fields.name<GateUpOrder>("gate_up_order");
  if (fields.has("activation"))
    epilogue.activation = readActivation(fields.child("activation"));
  for (JsonFields &input : fields.childrenIfAny("inputs"))
    epilogue.inputs.push_back({input.text("name"), input.name<ElementType>("type"),
                               input.flag("varies_by_row"), input.flag("varies_by_column"),
                               input.integerOr("alignment", 0, kChunkBytes, 0)});
  return epilogue;
}

Json writeProblem(const Problem &problem) {
  Json json{{"kind", nameOf(problem.kind)},
            {"layout", nameOf(problem.layout)},
            {"n", problem.n},
            {"k", problem.k},
            {"a", write(problem.a)},
            {"b", write(problem.b)},
            {"out_type", nameOf(problem.outType)},
            {"out_alignment", problem.outAlignment},
            {"index_type", nameOf(problem.indexType)},
            {"accumulate", problem.accumulate}};
  if (problem.biasType)
    json["bias_type"] = nameOf(*problem.biasType);
  if (problem.epilogue != Epilogue())
    json["epilogue"] = writeEpilogue(problem.epilogue);
  for (const auto &[name, type] : problem.namedTensors)
    json["tensors"].push_back({{"name", name}, {"type", nameOf(type)}});
  return json;
}

Problem readProblem(JsonFields fields) {
  Problem problem{.kind = fields.nameOr("kind", GroupKind::Dense),
                  .layout = fields.nameOr("layout", Layout::NT),
                  .n = fields.integer<int64_t>("n", 1, kMaxExtent),
                  .k = fields.integer<int64_t>("k", 0, kMaxExtent),
                  .a = readOperand(fields.child("a")),
                  .b = readOperand(fields.child("b")),
                  .outType = fields.nameOr("out_type", ElementType::BF16),
                  .indexType = fields.nameOr("index_type", ElementType::I32),
                  .accumulate = fields.flag("accumulate")};
  if (fields.has("epilogue"))
    problem.epilogue = readEpilogue(fields.child("epilogue"));
  problem.outAlignment = fields.has("out_alignment")
                             ? fields.integer("out_alignment", 1, 16)
                             : naturalOutAlignment(problem.outColumns(), problem.outType);
  if (fields.has("bias_type"))
    problem.biasType = fields.name<ElementType>("bias_type");
  for (JsonFields &tensor : fields.childrenIfAny("tensors"))
    problem.namedTensors[tensor.text("name")] = tensor.name<ElementType>("type");
  return problem;
}

std::string toJson(const Problem &problem) { return dump(writeProblem(problem)); }

Result<Problem> parseProblem(std::string_view json) {
  Result<Problem> problem = readJson(
      json, "problem", [](JsonFields fields, const Json &) { return readProblem(fields); });
  TILEGEMM_TRY(problem);
  TILEGEMM_TRY(verifyProblem(*problem));
  return problem;
}

} // namespace tilegemm
