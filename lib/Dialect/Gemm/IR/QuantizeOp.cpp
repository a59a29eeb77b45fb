// Reads a gemm.quantize as a kernel, and checks it against that kernel's signature.
#include "Operands.h"
#include "tilegemm/Abi/Shapes.h"
#include "tilegemm/Support/Math.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::gemm {
namespace {

constexpr int64_t kTypicalColumns = 4096;

/// Any other type is refused, as if it were i64.
ElementType elementOf(Value tensor) {
  return tile::toElementType(getElementTypeOrSelf(tensor)).value_or(ElementType::I64);
}

Value either(Value first, Value second) { return first ? first : second; }

int64_t columnsOf(QuantizeOp op) { return op.getX().getType().getShape().back(); }

/// What the types prove. Their offsets and strides count elements.
int provenAlignment(QuantizeOp op, int most, bool isGated) {
  int64_t alignment = most;
  auto divide = [&](int64_t step) {
    alignment = std::gcd(alignment, ShapedType::isDynamic(step) ? 1 : step);
  };
  divide(columnsOf(op) / (isGated && columnsOf(op) > 0 ? 2 : 1));
  for (const TypedValue<ShapedType> tensor :
       {op.getX(), op.getGradient(), op.getOut(), op.getColumnOut(), op.getColumnScale()}) {
    if (!tensor || bufferTypeOf(tensor).getLayout().isIdentity())
      continue;
    auto [steps, offset] = bufferTypeOf(tensor).getStridesAndOffset();
    steps.back() = offset;
    llvm::for_each(steps, divide);
  }
  return static_cast<int>(alignment);
}

/// In bytes, as far as the types tell.
int64_t longestRowStride(QuantizeOp op) {
  int64_t longest = 0;
  for (const Value operand : op->getOperands()) {
    const auto type = bufferTypeOf(operand);
    if (type.getRank() < 2)
      continue;
    const int64_t stride = type.getStridesAndOffset().first[type.getRank() - 2];
    longest = std::max(
        longest,
        saturatingProduct(std::max<int64_t>(stride, 0), type.getElementTypeBitWidth()) / 8);
  }
  return longest;
}

Result<QuantizeProblem> problemOf(QuantizeOp op) {
  const Result<const Scaling *> scaling = findQuantizeScaling(op.getScaling());
  TILEGEMM_TRY(scaling);
  QuantizeProblem problem{.type = elementOf(op.getX()),
                          .scaling = *scaling,
                          .byRows = op.getOut() != nullptr,
                          .byColumns = op.getColumnOut() != nullptr,
                          .isStack = op.getX().getType().getRank() == 3};
  const Value data = either(op.getOut(), op.getColumnOut());
  if (data) {
    const ElementType scaleType = elementOf(either(op.getOutScale(), op.getColumnScale()));
    problem.format = elementOf(data);
    problem.rounding = op.getRounding().value_or(usualRounding(scaleType));
  }
  if (!op.getGlobalScale() == problem.hasGlobalScale())
    return fail(op.getGlobalScale() ? "cannot have" : "needs", " a global_scale under the scaling ",
                problem.scaling->name);
  problem.transposes = op.getTransposed();
  if (op.getGroupOffsets())
    problem.groupIndexType = elementOf(op.getGroupOffsets());
  problem.prologue = {.gathers = op.getXRows() != nullptr,
                      .weighs = op.getRowWeights() != nullptr,
                      .differentiates = op.getGradient() != nullptr};
  if (const ActivationAttr activation = op.getActivationAttr())
    problem.prologue.activation = activation.getValue();
  if (op.getGroupSums())
    problem.sumType = elementOf(op.getGroupSums());
  if (op.getAmax())
    problem.amax = data ? AmaxTensor::Read : AmaxTensor::Written;
  const int most = mostAlignment(problem);
  problem.alignment =
      op.getAlignment().value_or(provenAlignment(op, most, problem.prologue.isGated()));
  if (llvm::isPowerOf2_32(problem.alignment))
    problem.alignment = std::min(problem.alignment, most);
  TILEGEMM_TRY(verifyProblem(problem));
  return problem;
}

Result<QuantizeKernel> kernelOf(QuantizeOp op) {
  const Result<QuantizeProblem> problem = problemOf(op);
  TILEGEMM_TRY(problem);
  const int64_t columns = ShapedType::isDynamic(columnsOf(op)) ? kTypicalColumns : columnsOf(op);
  const int64_t stride = longestRowStride(op);
  const Result<QuantizeTiling> tiling =
      op.getTiling() ? parseTiling(*op.getTiling()) : chooseTiling(*problem, columns, stride);
  TILEGEMM_TRY(tiling);
  TILEGEMM_TRY(verifyTiling(*tiling, *problem));
  if (stride > mostRowStride(*tiling))
    return fail("a tensor has a row stride of ", stride, " bytes; allowed with the tiling ",
                tilingName(*tiling), ": at most ", mostRowStride(*tiling));
  return QuantizeKernel{*problem, *tiling};
}

/// The problem is read from the types, so this comes before anything else.
LogicalResult verifyTypes(QuantizeOp op) {
  if (!op.getOut() != !op.getOutScale() || !op.getColumnOut() != !op.getColumnScale())
    return op.emitOpError("needs a scale for each output, and for nothing else");
  if (!op.getGroupOffsets() != !op.getKOffsets())
    return op.emitOpError("needs both tensors of groups or neither");
  if (!op.getWeightGradient() == (op.getGradient() && op.getRowWeights()))
    return op.emitOpError("needs a weight_gradient with both gradient and row_weights, and with "
                          "nothing else");
  if (const int64_t rank = op.getX().getType().getRank(); rank != 2 && rank != 3)
    return op.emitOpError() << "has x of rank " << rank << "; allowed: 2 or 3";
  for (const Value operand : op->getOperands()) {
    auto type = bufferTypeOf(operand);
    if (!tile::toElementType(type.getElementType()))
      return op.emitOpError() << "has a tensor of " << type.getElementType()
                              << "; allowed: x in bf16, f16 or f32, outputs in f8E4M3FN, f8E5M2 or "
                                 "f4E2M1FN, and scales in f32 or f8E8M0FNU";
    const bool takesAnyStrides = op.getTransposed() && operand == op.getOutScale();
    if (type.getRank() == 0 || !type.isStrided() ||
        !(takesAnyStrides || type.isLastDimUnitStride()))
      return op.emitOpError() << "has a tensor of type " << type
                              << "; allowed: strides that end in 1";
  }
  for (const char *name : {"amax", "group_sums"})
    if (MemRefType type = op.getTensor(name) ? bufferTypeOf(op.getTensor(name)) : nullptr;
        type && !type.areTrailingDimsContiguous(type.getRank()))
      return op.emitOpError() << "has " << name << " of type " << type
                              << "; allowed: a contiguous one";
  return success();
}

Result<> verifyTensors(QuantizeOp op, const QuantizeProblem &problem) {
  Shapes shapes(sizesOf(problem));
  for (const TensorSpec &spec : tensorsOf(problem)) {
    const TypedValue<ShapedType> tensor = op.getTensor(spec.name);
    TILEGEMM_TRY(verifyType(spec.name, elementOf(tensor), std::array{spec.type}));
    TILEGEMM_TRY(shapes.match(spec, tensor.getType().getShape()));
  }
  const int multiple = std::max(problem.alignment, 8 / bitWidth(problem.format));
  if (const int64_t columns = shapes.size("columns"); columns > 0 && columns % multiple != 0)
    return fail("x has ", columns,
                " columns; allowed with this format and alignment: a multiple of ", multiple);
  if (const auto known = {shapes.size("padded_rows"), shapes.size("rows"),
                          problem.groupIndexType ? shapes.size("group_count") : 0};
      problem.transposes && std::min(known) >= 0)
    TILEGEMM_TRY(verifyPaddedRows(problem, known.begin()[0], known.begin()[1], known.begin()[2]));
  TILEGEMM_TRY(verifyGatedColumns(problem, columnsOf(op), shapes.size("columns")));
  if (shapes.size("parts") == 0)
    return fail("amax has no parts; allowed: 1 or more");
  return {};
}

} // namespace

NamedTensors QuantizeOp::getTensors() {
  NamedTensors tensors;
  appendTensors(tensors, {{"x", getX()},
                          {"group_offsets", getGroupOffsets()},
                          {"x_rows", getXRows()},
                          {"row_weights", getRowWeights()},
                          {"gradient", getGradient()},
                          {"out", getOut()},
                          {"out_scale", getOutScale()},
                          {"column_out", getColumnOut()},
                          {"column_scale", getColumnScale()},
                          {"k_offsets", getKOffsets()},
                          {"weight_gradient", getWeightGradient()},
                          {"group_sums", getGroupSums()},
                          {"global_scale", getGlobalScale()},
                          {"amax", getAmax()}});
  return tensors;
}

QuantizeKernel QuantizeOp::describe() { return *kernelOf(*this); }

LogicalResult QuantizeOp::verify() {
  if (failed(verifyTensorForm(*this, getTensors())) || failed(verifyTypes(*this)))
    return failure();
  const Result<> verdict = kernelOf(*this).and_then(
      [&](const QuantizeKernel &kernel) { return verifyTensors(*this, kernel.problem); });
  if (!verdict)
    return emitOpError(verdict.error().message);
  return success();
}

} // namespace tilegemm::gemm
