#include "tilegemm/Ops/Moe/Stage.h"

#include "../Matmul/ProblemJson.h"
#include "tilegemm/Ops/Moe/Tiling.h"

#include <utility>

namespace tilegemm {
namespace {

void addGrid(const StageKernel &kernel, const Target &target, Signature &signature) {
  const MoeProblem &problem = kernel.problem;
  switch (kernel.stage) {
  case MoeStage::Route:
    // One more workgroup takes the routes that go to no expert.
    signature.grid = {{"experts", 1, 1}};
    if (const std::optional<QuantizeKernel> quantizer = routeQuantizer(problem))
      signature.leadingGrid =
          std::exchange(signature.grid, {{"tokens", quantizer->tiling.tileRows()},
                                         {"hidden", quantizer->tiling.tileColumns()}});
    break;
  case MoeStage::Combine:
    signature.grid = {{"tokens"}, {"hidden", combineTiling(problem).columns()}};
    break;
  case MoeStage::DecodeGateUp:
    signature.grid = {{"tokens"}, {"top_k"}, {"intermediate", decodeColumns(kernel, target)}};
    break;
  case MoeStage::DecodeDown:
    signature.grid = {{"tokens"}, {"hidden", decodeColumns(kernel, target)}};
    break;
  }
}

MoeProblem readLayer(JsonFields fields) {
  constexpr int kLargestBlock = 128;
  MoeProblem problem{.hidden = fields.integer<int64_t>("hidden", 0, kMaxExtent),
                     .intermediate = fields.integer<int64_t>("intermediate", 0, kMaxExtent),
                     .topK = fields.integer("top_k", 1, kMaxTopK),
                     .aType = fields.name<ElementType>("a_type"),
                     .idAlignment = fields.integer("id_alignment", 0, kChunkBytes)};
  for (JsonFields &tensor : fields.children("tensors"))
    problem.tensors[tensor.text("name")] = {
        tensor.name<ElementType>("type"), tensor.name<Storage>("storage"),
        tensor.integer("row_block", 0, kLargestBlock), tensor.integer("k_block", 0, kLargestBlock)};
  const Epilogue epilogue = readEpilogue(fields.child("epilogue"));
  problem.activation = epilogue.activation;
  problem.gateUp = epilogue.gateUp;
  return problem;
}

} // namespace

Result<> verifyKernel(const StageKernel &kernel) {
  TILEGEMM_TRY(verifyTensors(kernel.problem, kernel.stage));
  return verifyProblem(kernel.problem);
}

std::string kernelName(const StageKernel &kernel) {
  return concat("tilegemm_moe_", nameOf(kernel.stage));
}

Signature signatureOf(const StageKernel &kernel, const Target &target) {
  Signature signature = tensorSignatureOf(kernel.problem, kernel.stage);
  addGrid(kernel, target, signature);
  signature.arguments = allArguments(signature);
  return signature;
}

std::string toJson(const StageKernel &kernel) {
  const MoeProblem &problem = kernel.problem;
  Json tensors = Json::array();
  for (const auto &[name, tensor] : problem.tensors)
    tensors.push_back({{"name", name},
                       {"type", nameOf(tensor.type)},
                       {"storage", nameOf(tensor.storage)},
                       {"row_block", tensor.rowBlock},
                       {"k_block", tensor.kBlock}});
  return dump({{"stage", nameOf(kernel.stage)},
               {"problem",
                {{"hidden", problem.hidden},
                 {"intermediate", problem.intermediate},
                 {"top_k", problem.topK},
                 {"a_type", nameOf(problem.aType)},
                 {"id_alignment", problem.idAlignment},
                 {"epilogue", writeEpilogue({problem.gateUp, problem.activation})},
                 {"tensors", tensors}}}});
}

Result<StageKernel> parseStageKernel(std::string_view json) {
  Result<StageKernel> kernel = readJson(json, "kernel", [](JsonFields fields, const Json &) {
    return StageKernel{fields.name<MoeStage>("stage"), readLayer(fields.child("problem"))};
  });
  TILEGEMM_TRY(kernel);
  TILEGEMM_TRY(verifyKernel(*kernel));
  return kernel;
}

} // namespace tilegemm
