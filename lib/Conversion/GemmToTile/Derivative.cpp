// Reverse mode: each op, from the last, passes its result's gradient on to its operands.
#include "Derivative.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include "llvm/ADT/SetVector.h"

#include <numbers>

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Builder::Values;

/// The ops that lead from `arguments` to `value`, each behind its operands'.
void collect(Value value, ValueRange arguments, SetVector<Operation *> &ops) {
  Operation *op = value.getDefiningOp();
  if (llvm::is_contained(arguments, value) || ops.contains(op) || isa<arith::ConstantOp>(op))
    return;
  for (const Value operand : op->getOperands())
    collect(operand, arguments, ops);
  ops.insert(op);
}

class Rules {
public:
  explicit Rules(Builder &builder) : builder(builder) {}

  /// What each operand of `op` gets.
  Values apply(Operation *op, Value gradient) {
    const Values in = op->getOperands();
    const Value out = op->getResult(0);
    if (isa<arith::AddFOp>(op))
      return {gradient, gradient};
    if (isa<arith::NegFOp>(op))
      return {negated(gradient)};
    if (isa<arith::MulFOp>(op))
      return {times(gradient, in[1]), times(gradient, in[0])};
    if (isa<math::FmaOp>(op))
      return {times(gradient, in[1]), times(gradient, in[0]), gradient};
    if (auto division = dyn_cast<arith::DivFOp>(op)) {
      const Value share = arith::DivFOp::create(builder, gradient, in[1], division.getFastmath());
      return {share, times(share, negated(out))};
    }
    // Where a sigmoid's exponential overflows, its gradient is zero, and must not become NaN.
    if (isa<math::ExpOp>(op))
      return {times(gradient, arith::MinNumFOp::create(
                                  builder, out, constant(std::numeric_limits<float>::max())))};
    if (isa<math::ErfOp>(op)) {
      const Value bell =
          math::ExpOp::create(builder, times(in[0], negated(in[0])), arith::FastMathFlags::afn);
      return {times(gradient, times(bell, constant(2 * std::numbers::inv_sqrtpi_v<float>)))};
    }
    assert((isa<arith::MinimumFOp, arith::MaximumFOp>(op)) && "an activation's op needs a rule");
    // The second operand is the limit. A value that equals it gets no gradient, as in torch's
    // clamp.
    const Value isFirst = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, in[1], out);
    const Value zero = constant(0);
    return {arith::SelectOp::create(builder, isFirst, gradient, zero),
            arith::SelectOp::create(builder, isFirst, zero, gradient)};
  }

private:
  Value constant(float value) {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
  }
  Value negated(Value value) { return arith::NegFOp::create(builder, value); }
  Value times(Value first, Value second) { return arith::MulFOp::create(builder, first, second); }

  Builder &builder;
};

} // namespace

Values differentiate(Builder &builder, ValueRange arguments, Value result, Value gradient) {
  SetVector<Operation *> ops;
  collect(result, arguments, ops);
  DenseMap<Value, Value> gradients{{result, gradient}};
  for (Operation *op : llvm::reverse(ops)) {
    const Values shares = Rules(builder).apply(op, gradients.lookup(op->getResult(0)));
    for (auto [operand, share] : llvm::zip_equal(op->getOperands(), shares)) {
      Value &sum = gradients[operand];
      sum = sum ? arith::AddFOp::create(builder, sum, share) : share;
    }
  }
  Values ofArguments;
  for (const Value argument : arguments)
    ofArguments.push_back(gradients.lookup(argument));
  return ofArguments;
}

} // namespace tilegemm::tile
