// Reads the expert layer's ops as problems, and checks them against their signatures.
#include "Operands.h"
#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Abi/Shapes.h"
#include "tilegemm/Support/Math.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

ArrayRef<Attribute> namesOf(auto op) {
  return op.getNamesAttr() ? op.getNamesAttr().getValue() : ArrayRef<Attribute>();
}

std::string textOf(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

/// The block that gives `size` elements so many scales. Binding refuses an extent that has none.
int blockFor(int64_t size, int64_t extent, ArrayRef<int> blocks) {
  for (const int block : blocks)
    if (extent == (block == kWholeAxis ? 1 : ceilDiv(size, block)))
      return block;
  return blocks[1];
}

class LayerReader {
public:
  LayerReader(auto op, std::optional<MoeStage> stage)
      : stage(stage), names(namesOf(op)), operands(op.getNamed()),
        activation(op.getActivationAttr()), aType(op.getATypeAttr()) {
    problem.gateUp = op.getGateUpOrder();
  }

  Result<MoeProblem> read(int idAlignment = 0) {
    TILEGEMM_TRY(readTypes());
    TILEGEMM_TRY(verifyTensors(withOptions(), stage));
    TILEGEMM_TRY(readSize(problem.hidden, "H", {"x", "out"}));
    TILEGEMM_TRY(readSize(problem.intermediate, "I", {"down", "slot_inner"}));
    int64_t slots = 0;
    TILEGEMM_TRY(readSize(slots, "k", {"topk_ids", "topk_weights", "route_places"}));
    problem.topK = static_cast<int>(std::min(slots, kMaxExtent));
    problem.idAlignment = idAlignment;
    readScale("x_scale", kMaxExtent, problem.hidden);
    readScale("gate_up_scale", problem.gateUpRows(), problem.hidden);
    readScale("down_scale", problem.hidden, problem.intermediate);
    for (const char *name : {"gate_up_global_scale", "down_global_scale"})
      if (const MemRefType type = types.lookup(name))
        problem.tensors[name] = globalScaleTensor(problem[name].type, type.getShape());
    withOptions(); // The usual a_type follows the scales.
    if (problem.has("x_quantised_scale"))
      problem.tensors["x_quantised_scale"] = activationScale(problem["x_quantised_scale"].type);
    TILEGEMM_TRY(verifyProblem(problem));
    TILEGEMM_TRY(verifyShapes());
    return problem;
  }

private:
  Result<> readTypes() {
    if (names.size() != operands.size())
      return fail("needs a name of its own for each tensor behind `with`");
    for (const auto [attribute, operand] : llvm::zip(names, operands)) {
      const std::string name = cast<StringAttr>(attribute).str();
      const auto type = bufferTypeOf(operand);
      const std::optional<ElementType> element = tile::toElementType(type.getElementType());
      if (!element)
        return fail(name, " has elements of ", textOf(type.getElementType()),
                    "; allowed: a float of 4 to 32 bits, i32 or i64");
      if (!types.try_emplace(name, type).second)
        return fail("has two tensors named ", name, "; allowed: one");
      const auto shuffled = dyn_cast<ShuffledAttr>(type.getLayout());
      problem.tensors[name] = {*element, shuffled ? shuffled.getOrder() : Storage::Rows};
    }
    return {};
  }

  const MoeProblem &withOptions() {
    if (problem.has("gate_up")) {
      problem.activation = activation ? activation.getValue() : *makeActivation("silu");
      if (!problem.gateUp && (*findActivation(problem.activation->name))->isGated)
        problem.gateUp = GateUpOrder::Halves;
    }
    problem.aType = aType ? tile::toElementType(aType.getValue()).value_or(ElementType::I64)
                          : usualAType(problem);
    return problem;
  }

  /// From the last axis of the first of these tensors that the op has.
  Result<> readSize(int64_t &size, StringRef symbol, ArrayRef<StringRef> tensors) {
    for (const StringRef name : tensors) {
      const MemRefType type = types.lookup(name);
      if (!type)
        continue;
      if (type.getRank() == 0 || ShapedType::isDynamic(type.getShape().back()))
        return fail(name.str(), " has type ", textOf(type), "; allowed: a static ", symbol.str(),
                    " as its last extent");
      size = type.getShape().back();
      break;
    }
    return {};
  }

  void readScale(const std::string &name, int64_t rows, int64_t k) {
    const MemRefType type = types.lookup(name);
    if (!type)
      return;
    MoeTensor &scale = problem.tensors[name];
    const ArrayRef<int64_t> shape = type.getShape();
    if (isShuffled(scale.storage)) {
      scale.kBlock = 32;
      return;
    }
    scale.rowBlock = blockFor(rows, shape.size() < 2 ? 1 : shape.end()[-2], kRowBlocks);
    scale.kBlock = blockFor(k, shape.empty() ? 1 : shape.back(), kKBlocks);
    for (const BlockFormat &format : blockFormatsWith(scale.type))
      if (!shape.empty() && shape.back() == ceilDiv(k, format.block))
        scale.kBlock = format.block;
    const bool liesInWords = !stage && type.getLayout().isIdentity() &&
                             allowsWordAlignment({.k = k}, {scale.type, 1, scale.kBlock});
    scale.storage = liesInWords ? Storage::Words : Storage::Strided;
  }

  Result<> verifyShapes() const {
    Shapes shapes(sizesOf(problem));
    for (const TensorSpec &spec : tensorsOf(problem, stage)) {
      MemRefType type = types.lookup(spec.name);
      TILEGEMM_TRY(shapes.match(spec, type.getShape()));
      if (isShuffled(spec.storage))
        continue;
      // The axes that the kernel takes no stride for are the last ones.
      const auto dense = static_cast<int>(
          std::min(llvm::count_if(spec.axes, [](const Axis &axis) { return !axis.stride; }),
                   type.getRank()));
      if (!type.isStrided() || !type.areTrailingDimsContiguous(dense))
        return fail(spec.name, " has type ", textOf(type), "; allowed: strides",
                    dense == 0   ? ""
                    : dense == 1 ? " that end in 1"
                                 : " that leave no gaps");
    }
    if (const int64_t experts = shapes.size("experts"); experts == 0 || experts > kMaxGroups)
      return fail("the layer has E = ", experts, "; allowed: 1 to ", kMaxGroups);
    if (shapes.size("all_experts") == 0)
      return fail("expert_map has 0 entries; allowed: 1 or more");
    return {};
  }

  std::optional<MoeStage> stage;
  ArrayRef<Attribute> names;
  OperandRange operands;
  ActivationAttr activation;
  TypeAttr aType;
  llvm::StringMap<MemRefType> types;
  MoeProblem problem;
};

Result<MoeProblem> problemOf(FusedMoeOp op) { return LayerReader(op, std::nullopt).read(); }

Result<MoeProblem> problemOf(MoeStageOp op) {
  return LayerReader(op, op.getStage()).read(op.getIdAlignment().value_or(0));
}

LogicalResult verifyLayer(auto op) {
  if (const Result<MoeProblem> problem = problemOf(op); !problem)
    return op.emitOpError(problem.error().message);
  return success();
}

} // namespace

MoeProblem FusedMoeOp::getProblem() { return *problemOf(*this); }
MoeProblem MoeStageOp::getProblem() { return *problemOf(*this); }

NamedTensors FusedMoeOp::getTensors() { return namedTensorsOf(getNamesAttr(), getNamed()); }
NamedTensors MoeStageOp::getTensors() { return namedTensorsOf(getNamesAttr(), getNamed()); }

LogicalResult FusedMoeOp::verify() {
  return success(succeeded(verifyTensorForm(*this, getTensors())) && succeeded(verifyLayer(*this)));
}

LogicalResult MoeStageOp::verify() { return verifyLayer(*this); }

} // namespace tilegemm::gemm
