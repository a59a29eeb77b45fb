// How one-shot bufferization treats the ops on tensors.
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace tilegemm::gemm {
namespace {

std::vector<TensorSpec> specsOf(MatmulOp op) { return tensorsOf(op.getProblem()); }
std::vector<TensorSpec> specsOf(QuantizeOp op) { return tensorsOf(op.describe().problem); }
std::vector<TensorSpec> specsOf(FusedMoeOp op) { return tensorsOf(op.getProblem()); }

bool readsDestination(Operation *op) {
  auto matmul = dyn_cast<MatmulOp>(op);
  return matmul && matmul.readsDestination();
}

/// Whether a view starts at a column or takes steps that only the running program knows. A launch
/// could then find it misaligned, though the function's arguments were not.
bool isCutAtRunTime(Value buffer) {
  auto view = buffer.getDefiningOp<ViewLikeOpInterface>();
  if (!view)
    return false;
  auto slice = dyn_cast<memref::SubViewOp>(view.getOperation());
  const bool movesColumns = slice && slice.getSourceType().getRank() > 0 &&
                            slice.getStaticOffsets().back() != 0 &&
                            ShapedType::isDynamic(slice.getType().getStridesAndOffset().second);
  const bool skips = slice && !slice.hasUnitStride() &&
                     ShapedType::isDynamicShape(slice.getType().getStridesAndOffset().first);
  return movesColumns || skips || isCutAtRunTime(view.getViewSource());
}

/// States the strides of the axes that a kernel takes to be contiguous, where the type leaves them
/// open, as for a function's arguments by default. The launch checks them.
Value withContiguousAxes(OpBuilder &builder, Value buffer, const TensorSpec &spec) {
  const auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity())
    return buffer;
  auto [strides, offset] = type.getStridesAndOffset();
  int64_t dense = 1;
  for (int64_t axis = type.getRank() - 1; axis >= 0; --axis) {
    if (spec.axes.end()[axis - type.getRank()].stride)
      break;
    if (ShapedType::isDynamic(strides[axis]))
      strides[axis] = dense;
    if (type.isDynamicDim(axis))
      break;
    dense *= type.getDimSize(axis);
  }
  const MemRefType stated = MemRefType::Builder(type).setLayout(
      StridedLayoutAttr::get(type.getContext(), offset, strides));
  return stated == type ? buffer : memref::CastOp::create(builder, buffer.getLoc(), stated, buffer);
}

bool suitsKernel(Value buffer, const TensorSpec &spec) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity())
    return true;
  if (!type.isStrided() || isCutAtRunTime(buffer) || !verifyBuffer(spec, type))
    return false;
  // The verifiers want a stride of 1 even on an axis with one entry.
  const int64_t last = type.getRank() == 0 ? 1 : type.getStridesAndOffset().first.back();
  return last == 1 || ShapedType::isDynamic(last) || spec.axes.back().stride.has_value();
}

FailureOr<Value> allocateLike(OpBuilder &builder, Value buffer,
                              const BufferizationOptions &options) {
  const auto type = cast<MemRefType>(buffer.getType());
  SmallVector<Value> extents;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    if (type.isDynamicDim(axis))
      extents.push_back(memref::DimOp::create(builder, buffer.getLoc(), buffer, axis));
  return options.createAlloc(builder, buffer.getLoc(), MemRefType::Builder(type).setLayout({}),
                             extents);
}

template <typename Op>
struct Model : DstBufferizableOpInterfaceExternalModel<Model<Op>, Op> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand, const AnalysisState &) const {
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand) || readsDestination(op);
  }

  /// A view that no kernel can take, such as every other column, goes through a dense copy.
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options, BufferizationState &state) const {
    auto withDestinations = cast<DestinationStyleOpInterface>(op);
    const std::vector<TensorSpec> specs = specsOf(cast<Op>(op));
    SmallVector<Value> operands(op->getOperands()), results;
    SmallVector<std::pair<Value, Value>> copiesBack;
    for (auto [named, operand] : llvm::zip_equal(cast<Op>(op).getTensors(), op->getOpOperands())) {
      if (!isa<TensorType>(operand.get().getType()))
        continue;
      const FailureOr<Value> buffer = getBuffer(rewriter, operand.get(), options, state);
      if (failed(buffer))
        return failure();
      const bool isWritten = withDestinations.isDpsInit(&operand);
      if (isWritten)
        results.push_back(*buffer);
      const TensorSpec &spec = *std::ranges::find(specs, named.first.str(), &TensorSpec::name);
      Value &given = operands[operand.getOperandNumber()];
      if (suitsKernel(*buffer, spec)) {
        given = withContiguousAxes(rewriter, *buffer, spec);
        continue;
      }
      given = allocateLike(rewriter, *buffer, options).value_or(Value());
      if (!given || ((!isWritten || readsDestination(op)) &&
                     failed(options.createMemCpy(rewriter, op->getLoc(), *buffer, given))))
        return failure();
      if (isWritten)
        copiesBack.emplace_back(given, *buffer);
    }

    OperationState onBuffers(op->getLoc(), op->getName(), operands, {}, op->getAttrs());
    for (Region &region : op->getRegions())
      onBuffers.addRegion()->takeBody(region);
    rewriter.create(onBuffers);
    for (const auto &[from, to] : copiesBack)
      if (failed(options.createMemCpy(rewriter, op->getLoc(), from, to)))
        return failure();
    replaceOpWithBufferizedValues(rewriter, op, results);
    return success();
  }
};

} // namespace

void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GemmDialect *) {
    MatmulOp::attachInterface<Model<MatmulOp>>(*context);
    QuantizeOp::attachInterface<Model<QuantizeOp>>(*context);
    FusedMoeOp::attachInterface<Model<FusedMoeOp>>(*context);
  });
}

} // namespace tilegemm::gemm
