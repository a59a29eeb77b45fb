// A region can run on partial sums if it is `sum * c + d`, where c and d do not depend on the sum.
#include "Epilogue.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilegemm::tile {

LogicalResult distributeOverParts(MapOp map, Value isFirstPart) {
  // The parts are rounded one by one anyway, so nothing is lost by rounding the product too.
  for (auto fma : llvm::make_early_inc_range(map.getBody()->getOps<math::FmaOp>())) {
    Builder builder(fma);
    const Value product = arith::MulFOp::create(builder, fma.getA(), fma.getB());
    fma.replaceAllUsesWith(arith::AddFOp::create(builder, product, fma.getC()).getResult());
    fma.erase();
  }
  DenseSet<Value> linear{map.getBody()->getArgument(0)};
  auto keepInFirstPart = [&](OpOperand &term) {
    Builder builder(term.getOwner());
    const Value zero = builder.zero(builder.getF32Type());
    term.set(arith::SelectOp::create(builder, isFirstPart, term.get(), zero));
  };
  for (Operation &op : *map.getBody()) {
    const auto dependent =
        llvm::count_if(op.getOperands(), [&](Value operand) { return linear.contains(operand); });
    if (dependent == 0 && !isa<ElementOp>(op))
      continue;
    const bool adds = isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, ElementOp>(op);
    const bool scales =
        dependent == 1 &&
        (isa<arith::MulFOp>(op) || (isa<arith::DivFOp>(op) && linear.contains(op.getOperand(0))));
    if (!adds && !scales)
      return op.emitOpError(
          "is not linear in the sum; allowed with stream-k-atomic, which runs the epilogue on "
          "each partial sum: addf, subf and negf, and mulf or divf by what does not depend on it");
    for (OpOperand &operand : op.getOpOperands())
      if (adds && !linear.contains(operand.get()))
        keepInFirstPart(operand);
    linear.insert_range(op.getResults());
  }
  return success();
}

} // namespace tilegemm::tile
