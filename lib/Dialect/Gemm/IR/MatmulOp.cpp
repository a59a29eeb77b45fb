// Reads a gemm.matmul as a Problem.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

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

Extents extentsOf(MemRefType type, bool transposed = false) {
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

std::optional<Storage> shuffleOf(MemRefType type) {
  auto shuffled = dyn_cast<ShuffledAttr>(type.getLayout());
  return shuffled ? std::optional(shuffled.getOrder()) : std::nullopt;
}

ElementType elementOf(TypedValue<MemRefType> value) {
  return tile::toElementType(value.getType().getElementType()).value_or(ElementType::I64);
}

Operand operandOf(TypedValue<MemRefType> data, TypedValue<MemRefType> scale, ScaleAttr block) {
  Operand operand{.type = elementOf(data),
                  .order = shuffleOf(data.getType()) ? WeightOrder::Tiled16 : WeightOrder::Plain};
  if (!scale)
    return operand;
  operand.scale = Scale{.type = elementOf(scale),
                        .rowBlock = block.getRows(),
                        .kBlock = block.getK(),
                        .wordAligned = block.getWordAligned()};
  if (const std::optional<Storage> order = shuffleOf(scale.getType()))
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
EpilogueInput inputOf(StringRef name, TypedValue<MemRefType> tensor, int64_t columns) {
  const ArrayRef<int64_t> shape = tensor.getType().getShape();
  EpilogueInput input{.name = name.str(),
                      .type = elementOf(tensor),
                      .variesByRow = shape.size() >= 2 && shape[shape.size() - 2] != 1,
                      .variesByColumn = !shape.empty() && shape.back() != 1};
  if (input.variesByRow && input.variesByColumn)
    input.alignment = alignmentOf(tensor.getType(), columns, input.type);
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

auto namedTensorsOf(MatmulOp op) {
  const ArrayRef<Attribute> names =
      op.getNamesAttr() ? op.getNamesAttr().getValue() : ArrayRef<Attribute>();
  return llvm::map_range(llvm::zip(names, op.getNamed()), [](auto entry) {
    return std::pair(cast<StringAttr>(std::get<0>(entry)).getValue(),
                     cast<TypedValue<MemRefType>>(std::get<1>(entry)));
  });
}

} // namespace

SmallVector<std::pair<StringRef, TypedValue<MemRefType>>> MatmulOp::getTensors() {
  SmallVector<std::pair<StringRef, TypedValue<MemRefType>>> tensors{{"a", getA()},
                                                                    {"b", getB()},
                                                                    {"out", getOut()},
                                                                    {"groups", getGroups()},
                                                                    {"a_scale", getAScale()},
                                                                    {"b_scale", getBScale()},
                                                                    {"bias", getBias()}};
  llvm::erase_if(tensors, [](const auto &entry) { return !entry.second; });
  llvm::append_range(tensors, namedTensorsOf(*this));
  return tensors;
}

TypedValue<MemRefType> MatmulOp::getTensor(StringRef name) {
  for (const auto &[given, tensor] : getTensors())
    if (given == name)
      return tensor;
  return nullptr;
}

void MatmulOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  // A split may leave some rows as they are, so results count as read too.
  for (OpOperand &operand : (*this)->getOpOperands()) {
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (operand.get() == getOut() || operand.get() == getTensor("out_scale"))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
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
  for (const auto [name, tensor] : namedTensorsOf(*this)) {
    if (isMatmulTensor(name))
      problem.namedTensors[name.str()] = elementOf(tensor);
    else
      problem.epilogue.inputs.push_back(inputOf(name, tensor, problem.outColumns()));
  }
  problem.outAlignment = getOutAlignment().value_or(
      alignmentOf(getOut().getType(), problem.outColumns(), problem.outType));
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
