#include "tilegemm/Host/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_EXPANDNARROWFLOATSPASS
#include "tilegemm/Host/Passes.h.inc"

namespace {

using enum arith::CmpIPredicate;
using llvm::APFloatBase;

bool isExpanded(Type type) {
  const Type element = getElementTypeOrSelf(type);
  return isa<FloatType>(element) && !isa<BaseMemRefType, TensorType>(type) &&
         (element.isBF16() || element.getIntOrFloatBitWidth() <= 8);
}

/// The bit patterns of a float type.
struct Format {
  explicit Format(Type type)
      : semantics(cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics()),
        width(static_cast<int>(APFloatBase::getSizeInBits(semantics))),
        fraction(static_cast<int>(APFloatBase::semanticsPrecision(semantics)) - 1),
        bias(1 - APFloatBase::semanticsMinExponent(semantics)) {}

  static uint64_t codeOf(const APFloat &value) { return value.bitcastToAPInt().getZExtValue(); }

  uint64_t sign() const { return uint64_t{1} << (width - 1); }
  uint64_t largest() const { return codeOf(APFloat::getLargest(semantics)); }
  double smallest() const { return APFloat::getSmallest(semantics).convertToDouble(); }
  bool hasNegativeZero() const { return APFloat::getZero(semantics, true).isNegative(); }
  /// Infinity if there is one, else NaN, else the largest value.
  uint64_t overflow() const {
    APFloat huge(std::numeric_limits<double>::max());
    bool isInexact = false;
    huge.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
    return codeOf(huge);
  }
  uint64_t nan() const {
    return APFloatBase::semanticsHasNaN(semantics) ? codeOf(APFloat::getNaN(semantics)) : largest();
  }

  const llvm::fltSemantics &semantics;
  int width, fraction, bias;
};

/// Builds scalar or vector code in one wide float type, and in integers of its width.
class Converter {
public:
  Converter(ImplicitLocOpBuilder &builder, Type shape, Type wideElement)
      : builder(builder), wide(wideElement), floats(like(shape, wideElement)),
        integers(like(shape, builder.getIntegerType(wide.width))) {}

  static Type like(Type shape, Type element) {
    auto vector = dyn_cast<VectorType>(shape);
    return vector ? vector.clone(element) : element;
  }

  Value widen(Value value) {
    const Format narrow(value.getType());
    const Value code = arith::ExtUIOp::create(
        builder, integers, arith::BitcastOp::create(builder, bitsOf(narrow), value));
    if (getElementTypeOrSelf(value).isBF16())
      return asFloat(apply<arith::ShLIOp>(code, wide.width - narrow.width));
    if (isa<Float8E8M0FNUType>(getElementTypeOrSelf(value))) {
      const Value power = select(compare(eq, code, 0), real(narrow.smallest()),
                                 asFloat(apply<arith::ShLIOp>(code, wide.fraction)));
      return select(compare(eq, code, narrow.nan()), asFloat(integer(wide.nan())), power);
    }
    const Value magnitude = apply<arith::AndIOp>(code, narrow.sign() - 1);
    const Value normal = apply<arith::AddIOp>(
        apply<arith::ShLIOp>(magnitude, wide.fraction - narrow.fraction), rebias(narrow));
    const Value subnormal = asBits(arith::MulFOp::create(
        builder, arith::UIToFPOp::create(builder, floats, magnitude), real(narrow.smallest())));
    Value bits = select(compare(ult, magnitude, 1U << narrow.fraction), subnormal, normal);
    bits = select(compare(ugt, magnitude, narrow.largest()), integer(wide.nan()), bits);
    if (APFloatBase::semanticsHasInf(narrow.semantics))
      bits = select(compare(eq, magnitude, narrow.overflow()), integer(wide.overflow()), bits);
    if (!narrow.hasNegativeZero())
      bits = select(compare(eq, code, narrow.nan()), integer(wide.nan()), bits);
    const Value sign =
        apply<arith::ShLIOp>(apply<arith::AndIOp>(code, narrow.sign()), wide.width - narrow.width);
    return asFloat(arith::OrIOp::create(builder, bits, sign));
  }

  Value round(Value value, Type type) {
    const Format narrow(type);
    const Value bits = asBits(value), magnitude = apply<arith::AndIOp>(bits, wide.sign() - 1);
    const Value code = isa<Float8E8M0FNUType>(getElementTypeOrSelf(type))
                           ? apply<arith::ShRUIOp>(magnitude, wide.fraction)
                           : withSign(roundMagnitude(magnitude, narrow), bits, narrow);
    return arith::BitcastOp::create(builder, type,
                                    arith::TruncIOp::create(builder, bitsOf(narrow), code));
  }

private:
  Value roundMagnitude(Value magnitude, const Format &narrow) {
    const int dropped = wide.fraction - narrow.fraction;
    const Value isOdd = apply<arith::AndIOp>(apply<arith::ShRUIOp>(magnitude, dropped), 1);
    const Value biased = apply<arith::AddIOp>(arith::AddIOp::create(builder, magnitude, isOdd),
                                              (uint64_t{1} << (dropped - 1)) - 1 - rebias(narrow));
    // Beside this number, the host's own addition rounds to whole multiples of the smallest value.
    const Value big = real(std::ldexp(narrow.smallest(), wide.fraction));
    const Value subnormal = arith::SubIOp::create(
        builder, asBits(arith::AddFOp::create(builder, asFloat(magnitude), big)), asBits(big));
    Value code = select(compare(ult, magnitude, rebias(narrow) + (uint64_t{1} << wide.fraction)),
                        subnormal, apply<arith::ShRUIOp>(biased, dropped));
    code = select(compare(ugt, code, narrow.largest()), integer(narrow.overflow()), code);
    return select(compare(ugt, magnitude, wide.overflow()), integer(narrow.nan()), code);
  }

  Value withSign(Value code, Value bits, const Format &narrow) {
    const Value sign =
        apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, wide.width - narrow.width), narrow.sign());
    const Value joined = arith::OrIOp::create(builder, code, sign);
    return narrow.hasNegativeZero() ? joined : select(compare(eq, code, 0), code, joined);
  }

  uint64_t rebias(const Format &narrow) const {
    return static_cast<uint64_t>(wide.bias - narrow.bias) << wide.fraction;
  }
  Type bitsOf(const Format &format) { return like(floats, builder.getIntegerType(format.width)); }

  Value constant(Type type, TypedAttr scalar) {
    auto vector = dyn_cast<VectorType>(type);
    return arith::ConstantOp::create(
        builder, vector ? cast<TypedAttr>(DenseElementsAttr::get(vector, scalar)) : scalar);
  }
  Value integer(uint64_t value) {
    return constant(integers, IntegerAttr::get(getElementTypeOrSelf(integers),
                                               APInt(64, value).trunc(wide.width)));
  }
  Value real(double value) {
    return constant(floats, FloatAttr::get(getElementTypeOrSelf(floats), value));
  }
  template <typename Op>
  Value apply(Value left, uint64_t right) {
    return Op::create(builder, left, integer(right));
  }
  Value compare(arith::CmpIPredicate predicate, Value left, uint64_t right) {
    return arith::CmpIOp::create(builder, predicate, left, integer(right));
  }
  Value select(Value condition, Value yes, Value no) {
    return arith::SelectOp::create(builder, condition, yes, no);
  }
  Value asFloat(Value bits) { return arith::BitcastOp::create(builder, floats, bits); }
  Value asBits(Value value) { return arith::BitcastOp::create(builder, integers, value); }

  ImplicitLocOpBuilder &builder;
  Format wide;
  Type floats, integers;
};

/// f64 is rounded directly, since a stop at f32 would round twice.
Value convert(ImplicitLocOpBuilder &builder, Value value, Type type) {
  const Type f32 = builder.getF32Type(), element = getElementTypeOrSelf(value);
  const bool staysWide = element.isF64() && !isa<Float8E8M0FNUType>(getElementTypeOrSelf(type));
  auto resize = [&](Type to) -> Value {
    const unsigned from = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    if (value.getType() == to)
      return value;
    if (from < getElementTypeOrSelf(to).getIntOrFloatBitWidth())
      return arith::ExtFOp::create(builder, to, value);
    return arith::TruncFOp::create(builder, to, value);
  };
  if (isExpanded(value.getType()))
    value = Converter(builder, type, f32).widen(value);
  if (!isExpanded(type))
    return resize(type);
  const Type wide = staysWide ? element : f32;
  return Converter(builder, type, wide).round(resize(Converter::like(type, wide)), type);
}

LogicalResult expand(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op) ||
      (llvm::none_of(op->getOperandTypes(), isExpanded) &&
       llvm::none_of(op->getResultTypes(), isExpanded)))
    return success();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    const Type type = op->getResult(0).getType();
    const auto mode = op->getAttrOfType<arith::RoundingModeAttr>("roundingmode");
    const arith::RoundingMode allowed = isa<Float8E8M0FNUType>(getElementTypeOrSelf(type))
                                            ? arith::RoundingMode::toward_zero
                                            : arith::RoundingMode::to_nearest_even;
    if (mode && mode.getValue() != allowed)
      return op->emitOpError() << "rounds " << stringifyEnum(mode.getValue())
                               << "; allowed: " << stringifyEnum(allowed);
    op->getResult(0).replaceAllUsesWith(convert(builder, op->getOperand(0), type));
    op->erase();
    return success();
  }
  auto inF32 = [&](Type type) { return Converter::like(type, builder.getF32Type()); };
  for (OpOperand &operand : op->getOpOperands())
    if (const Type type = operand.get().getType(); isExpanded(type))
      operand.set(convert(builder, operand.get(), inF32(type)));
  builder.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    const Type type = result.getType();
    if (!isExpanded(type))
      continue;
    const SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    result.setType(inF32(type));
    const Value rounded = convert(builder, result, type);
    for (OpOperand *use : uses)
      use->set(rounded);
  }
  return success();
}

struct ExpandNarrowFloats : impl::ExpandNarrowFloatsPassBase<ExpandNarrowFloats> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect>();
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.walk([](Operation *op) { return WalkResult(expand(op)); }).wasInterrupted())
        return signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
