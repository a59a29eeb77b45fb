// Reads a gemm.matmul as a Problem.
#include "Operands.h"

#include "mlir/IR/AsmState.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::gemm {
namespace {

constexpr int64_t kTypicalM = 4096;
constexpr int64_t kTypicalK = 4096;
constexpr int64_t kDynamic = ShapedType::kDynamic;

/// A matrix's extents, whatever its layout.
struct Extents {
  int64_t groups;
  int64_t rows;
  int64_t columns;
};

Extents extentsOf(ShapedType type, bool transposed = false) {
  const ArrayRef<int64_t> shape = type.getShape().take_back(2);
  return {.groups = type.getRank() == 3 ? type.getDimSize(0) : kDynamic,
          .rows = shape[transposed ? 1 : 0],
          .columns = shape[transposed ? 0 : 1]};
}

Extents extentsOfA(MatmulOp op) {
  return extentsOf(op.getA().getType(), op.getLayout() == Layout::TN);
}

Extents extentsOfB(MatmulOp op) {
  return extentsOf(op.getB().getType(), op.getLayout() != Layout::NT);
}

GroupKind kindOf(MatmulOp op) { return op.getKind().value_or(GroupKind::Dense); }

std::optional<Storage> shuffleOf(Value tensor) {
  auto shuffled = dyn_cast<ShuffledAttr>(bufferTypeOf(tensor).getLayout());
  return shuffled ? std::optional(shuffled.getOrder()) : std::nullopt;
}

ElementType elementOf(TypedValue<ShapedType> value) {
  return tile::toElementType(value.getType().getElementType()).value_or(ElementType::I64);
}

Operand operandOf(TypedValue<ShapedType> data, TypedValue<ShapedType> scale, ScaleAttr block) {
  Operand operand{.type = elementOf(data),
                  .order = shuffleOf(data) ? WeightOrder::Tiled16 : WeightOrder::Plain};
  if (!scale)
    return operand;
  operand.scale = Scale{.type = elementOf(scale),
                        .rowBlock = block.getRows(),
                        .kBlock = block.getK(),
                        .wordAligned = block.getWordAligned()};
  if (const std::optional<Storage> order = shuffleOf(scale))
    operand.scale->order = *order == Storage::N32K8 ? ScaleOrder::N32K8 : ScaleOrder::N32K4;
  return operand;
}

int alignmentOf(MemRefType out, int64_t n, ElementType type) {
  int64_t alignment = naturalOutAlignment(n, type);
  SmallVector<int64_t> steps;
  int64_t offset = 0;
  if (out.getLayout().isIdentity() || out.getRank() == 0 ||
      failed(out.getStridesAndOffset(steps, offset)))
    return static_cast<int>(alignment);
  steps.back() = offset;
  for (int64_t step : steps) {
    const int64_t bits =
        (step == kDynamic ? 1 : step % (8 * int64_t{kChunkBytes})) * bitWidth(type);
    alignment = std::gcd(alignment, bits % 8 == 0 ? bits / 8 : 1);
  }
  return static_cast<int>(alignment);
}

/// An axis that is missing or has one entry is broadcast.
EpilogueInput inputOf(StringRef name, TypedValue<ShapedType> tensor, int64_t columns) {
  const ArrayRef<int64_t> shape = tensor.getType().getShape();
  EpilogueInput input{.name = name.str(),
                      .type = elementOf(tensor),
                      .variesByRow = shape.size() >= 2 && shape[shape.size() - 2] != 1,
                      .variesByColumn = !shape.empty() && shape.back() != 1};
  if (input.variesByRow && input.variesByColumn)
    input.alignment = alignmentOf(bufferTypeOf(tensor), columns, input.type);
  return input;
}

std::string textOf(Block &block) {
  AsmState state(block.getParentOp(),
                 OpPrintingFlags().useLocalScope().assumeVerified().enableDebugInfo(false));
  std::string text;
  llvm::raw_string_ostream stream(text);
  block.print(stream, state);
  return text;
}

Epilogue epilogueOf(MatmulOp op) {
  Epilogue epilogue{.gateUp = op.getGateUpOrder(), .outBlock = op.getOutBlock().value_or(0)};
  if (const ActivationAttr activation = op.getActivationAttr()) {
    epilogue.activation = activation.getValue();
    if (!epilogue.gateUp && (*findActivation(activation.getFunction()))->isGated)
      epilogue.gateUp = GateUpOrder::Halves;
  }
  for (Region &region : op.getEpilogue())
    epilogue.region = textOf(region.front());
  return epilogue;
}

/// All but those that have an operand of their own.
NamedTensors furtherTensorsOf(MatmulOp op) {
  NamedTensors tensors = namedTensorsOf(op.getNamesAttr(), op.getNamed());
  appendTensors(tensors, {{"out_scale", op.getScaleDestination()}});
  return tensors;
}

} // namespace

// Older text has no size for `scale_destination`, and counts it with `out`.
LogicalResult MatmulOp::convertFromAttribute(MutableArrayRef<int32_t> sizes, Attribute attribute,
                                             function_ref<InFlightDiagnostic()> emitError) {
  const auto given = dyn_cast<DenseI32ArrayAttr>(attribute);
  if (!given || given.size() <= odsIndex_out || given.size() >= std::ssize(sizes))
    return mlir::convertFromAttribute(sizes, attribute, emitError);
  SmallVector<int32_t> all(given.asArrayRef());
  const int32_t second = std::max(all[odsIndex_out], 1) - 1;
  all[odsIndex_out] -= second;
  all.insert(all.begin() + odsIndex_scale_destination, second);
  all.resize(sizes.size());
  llvm::copy(all, sizes.begin());
  return success();
}

NamedTensors MatmulOp::getTensors() {
  NamedTensors tensors;
  appendTensors(tensors, {{"a", getA()},
                          {"b", getB()},
                          {"out", getOut()},
                          {"out_scale", getScaleDestination()},
                          {"groups", getGroups()},
                          {"a_scale", getAScale()},
                          {"b_scale", getBScale()},
                          {"bias", getBias()}});
  tensors.append(namedTensorsOf(getNamesAttr(), getNamed()));
  return tensors;
}

Problem MatmulOp::getProblem() {
  const Extents b = extentsOfB(*this);
  Problem problem{.kind = kindOf(*this),
                  .layout = getLayout(),
                  .n = b.rows,
                  .k = hasLaunchK(kindOf(*this)) ? 0 : b.columns,
                  .a = operandOf(getA(), getAScale(), getABlockAttr()),
                  .b = operandOf(getB(), getBScale(), getBBlockAttr()),
                  .outType = elementOf(getOut()),
                  .accumulate = getAccumulate(),
                  .epilogue = epilogueOf(*this)};
  for (const auto &[name, tensor] : furtherTensorsOf(*this)) {
    if (isMatmulTensor(name))
      problem.namedTensors[name.str()] = elementOf(tensor);
    else
      problem.epilogue.inputs.push_back(inputOf(name, tensor, problem.outColumns()));
  }
  problem.outAlignment = getOutAlignment().value_or(
      alignmentOf(bufferTypeOf(getOut()), problem.outColumns(), problem.outType));
  if (getBias())
    problem.biasType = elementOf(getBias());
  if (getGroups())
    problem.indexType = elementOf(getGroups());
  return problem;
}

Sizes MatmulOp::getTypicalSizes() {
  auto known = [](int64_t extent, int64_t otherwise) {
    return extent == kDynamic ? otherwise : extent;
  };
  const Extents a = extentsOfA(*this), b = extentsOfB(*this);
  const int64_t groups = known(b.groups, known(extentsOf(getOut().getType()).groups, 1));
  const int64_t likelyRows = getExpectedM().value_or(kTypicalM);
  const bool ragged = kindOf(*this) == GroupKind::Offsets || kindOf(*this) == GroupKind::Indices;
  const int64_t rows = getTensor("a_rows") ? extentsOf(getOut().getType()).rows : a.rows;
  return {.m = known(rows, likelyRows * (ragged ? groups : 1)),
          .k = known(b.columns, kTypicalK * groups),
          .groups = groups,
          .expectedM = getExpectedM()};
}

} // namespace tilegemm::gemm
