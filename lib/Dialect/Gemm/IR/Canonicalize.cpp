// The canonical form of a gemm.matmul. Upstream's patterns for destination-style ops add to these.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

/// A config or a kernel is for one problem, which must then stay as it is.
bool isSettled(MatmulOp op) { return op.getConfig() || op.getKernel(); }

/// By its name, so that this dialect need not load linalg.
Value filledWith(Value tensor) {
  Operation *fill = tensor.getDefiningOp();
  return fill && fill->getName().getStringRef() == "linalg.fill" ? fill->getOperand(0) : tensor;
}

LogicalResult eraseEmptyProduct(MatmulOp op, PatternRewriter &rewriter) {
  if (!llvm::is_contained(op.getOut().getType().getShape(), 0) || op.getKernel())
    return failure();
  rewriter.replaceOp(op, op.getOuts().take_front(op.getNumResults()));
  return success();
}

LogicalResult dropAccumulationIntoZeros(MatmulOp op, PatternRewriter &rewriter) {
  if (isSettled(op) || !op.getAccumulate() || op.getNumResults() == 0 ||
      !matchPattern(filledWith(op.getOut()), m_AnyZeroFloat()))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.setAccumulate(false); });
  return success();
}

LogicalResult dropScalesOfOne(MatmulOp op, PatternRewriter &rewriter) {
  auto isOne = [](Value scale) { return scale && matchPattern(filledWith(scale), m_OneFloat()); };
  const bool dropsA = isOne(op.getAScale()), dropsB = isOne(op.getBScale());
  if (isSettled(op) || (!dropsA && !dropsB))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    if (dropsA) {
      op.getAScaleMutable().clear();
      op.removeABlockAttr();
    }
    if (dropsB) {
      op.getBScaleMutable().clear();
      op.removeBBlockAttr();
    }
  });
  return success();
}

/// Static sizes make for a better choice of config, and a dense layout for wider stores.
LogicalResult foldMemRefCasts(MatmulOp op, PatternRewriter &rewriter) {
  if (isSettled(op))
    return failure();
  for (OpOperand &operand : op->getOpOperands()) {
    auto cast = operand.get().getDefiningOp<memref::CastOp>();
    if (!cast || !memref::CastOp::canFoldIntoConsumerOp(cast))
      continue;
    rewriter.modifyOpInPlace(op, [&] { operand.set(cast.getSource()); });
    return success();
  }
  return failure();
}

} // namespace

void MatmulOp::getCanonicalizationPatterns(RewritePatternSet &patterns, MLIRContext *) {
  for (auto *pattern :
       {eraseEmptyProduct, dropAccumulationIntoZeros, dropScalesOfOne, foldMemRefCasts})
    patterns.add(pattern);
}

} // namespace tilegemm::gemm
