// Lowers `arith` and `math` with no device library. An op that LLVM has no instructions for is
// taken apart in steps: from a vector to scalars, from a narrow float to f32, and then to a
// formula.
#include "ConvertModule.h"
#include "NarrowFloats.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Builder::Values;
using arith::FastMathFlags;

// Upstream's calls of a device library have benefit 1 at most, and are never reached.
constexpr int kIntrinsicBenefit = 2;
constexpr int kPolynomialBenefit = 3;
constexpr int kOwnBenefit = 4;

constexpr int kMostMultiplies = 4;

bool hasFlag(Operation *op, FastMathFlags flags) {
  auto fast = dyn_cast<arith::ArithFastMathInterface>(op);
  return fast && fast.getFastMathFlagsAttr() &&
         bitEnumContainsAny(fast.getFastMathFlagsAttr().getValue(), flags);
}

bool hasFloatBelow(Operation *op, unsigned bits) {
  auto isBelow = [&](Type type) {
    auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
    return element && element.getWidth() < bits;
  };
  return llvm::any_of(op->getOperandTypes(), isBelow) ||
         llvm::any_of(op->getResultTypes(), isBelow);
}

/// LLVM has f16 and bf16, but knows FP8 and FP4 only as integers. A quotient that is rounded to f32
/// and then to half as many bits is the same as one rounded once.
bool worksInF32(Operation *op) {
  if (isa<math::IsNormalOp>(op))
    return false;
  const bool needsFormula = isa<math::MathDialect>(op->getDialect()) && !isa<math::FmaOp>(op);
  return hasFloatBelow(op, needsFormula || isa<arith::DivFOp, arith::RemFOp>(op) ? 32 : 16);
}

bool needsScalars(Operation *op) {
  if (isa<vector::BitCastOp>(op))
    return false;
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op) &&
      getElementTypeOrSelf(op->getResult(0)).isInteger(1))
    return true;
  return isa<math::MathDialect>(op->getDialect()) || worksInF32(op) ||
         isa<arith::DivFOp, arith::RemFOp, arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
}

Operation *cloneWith(Builder &builder, Operation *op, ValueRange operands, TypeRange results) {
  return builder.create(
      OperationState(op->getLoc(), op->getName(), operands, results, op->getAttrs()));
}

Values unroll(Builder &builder, Operation *op) {
  const SmallVector<Values> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value vector) { return elementsOf(builder, vector); });
  const SmallVector<Type> types = llvm::map_to_vector(
      op->getResultTypes(), [](Type type) { return getElementTypeOrSelf(type); });
  SmallVector<Operation *> scalarOps;
  for (size_t index = 0; index < operands.front().size(); ++index)
    scalarOps.push_back(cloneWith(
        builder, op, llvm::map_to_vector(operands, [&](const Values &all) { return all[index]; }),
        types));
  return llvm::map_to_vector(op->getResults(), [&](OpResult result) -> Value {
    return vector::FromElementsOp::create(
        builder, result.getType(), llvm::map_to_vector(scalarOps, [&](Operation *scalar) -> Value {
          return scalar->getResult(result.getResultNumber());
        }));
  });
}

Values computeInF32(Builder &builder, Operation *op) {
  const Values operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
    return isa<FloatType>(operand.getType()) ? toF32(builder, operand) : operand;
  });
  const SmallVector<Type> types = llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Type {
    return isa<FloatType>(type) ? builder.getF32Type() : type;
  });
  Values results = isa<arith::ExtFOp, arith::TruncFOp>(op)
                       ? operands
                       : Values(cloneWith(builder, op, operands, types)->getResults());
  for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
    if (isa<FloatType>(type))
      result = fromF32(builder, {builder, result}, type);
  return results;
}

/// `arith.scaling_extf` and `arith.scaling_truncf`, which use only the exponent of their scale.
Value applyScale(Builder &builder, Operation *op) {
  const Value exponent =
      fromF32(builder, toF32(builder, op->getOperand(1)), builder.getType<Float8E8M0FNUType>());
  const Real value = toF32(builder, op->getOperand(0)), scale = toF32(builder, exponent);
  return fromF32(builder, isa<arith::ScalingExtFOp>(op) ? value * scale : value / scale,
                 op->getResult(0).getType());
}

Value isNormal(Builder &builder, Value value) {
  auto type = cast<FloatType>(value.getType());
  const Real wide = type.isF64() ? Real(builder, value) : toF32(builder, value);
  const Int isFinite = wide.isFinite();
  return isFinite &
         (wide.abs() >= APFloat::getSmallestNormalized(type.getFloatSemantics()).convertToDouble());
}

/// By squaring. A negative exponent gives 1 over the power, which is 0 unless the base is 1 or -1.
Value integerPower(Builder &builder, Int base, Int exponent) {
  const Int one = builder.constant(static_cast<Value>(base).getType(), 1);
  const Values last = builder.loopWhile(
      Values{one, base, exponent},
      [&](ValueRange state) { return builder(state[2]).equals(0) ^ 1; },
      [&](ValueRange state) {
        const Int product = builder(state[0]), square = builder(state[1]), bits = builder(state[2]);
        return Values{bits.toWidth(1).select(product * square, product), square * square,
                      bits >> 1};
      });
  const Int isUnit = base.equals(1) | base.equals(-1);
  return ((exponent < 0) & (isUnit ^ 1)).select(0, builder(last.front()));
}

/// A square or a cube is common in activations, and needs no logarithm.
std::optional<Real> smallPower(Real base, Value exponent) {
  APInt integer;
  APFloat real(0.F);
  for (int count = 1; count <= kMostMultiplies; ++count) {
    if ((matchPattern(exponent, m_ConstantInt(&integer)) && integer.trySExtValue() == count) ||
        (matchPattern(exponent, m_ConstantFloat(&real)) && real.isExactlyValue(count))) {
      Real power = base;
      while (--count > 0)
        power = power * base;
      return power;
    }
  }
  return std::nullopt;
}

/// Each takes the place of an exact op on f32, if its flags allow. Null if they do not.
Value estimateOf(Functions &functions, Operation *op, Real x, Real y) {
  const bool isDivision = isa<arith::DivFOp>(op);
  if (!op->getResult(0).getType().isF32() ||
      !hasFlag(op, isDivision ? FastMathFlags::afn | FastMathFlags::arcp : FastMathFlags::afn))
    return nullptr;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::DivFOp) { return x * functions.estimate(&Estimates::reciprocal, y); })
      .Case([&](math::SqrtOp) { return functions.estimate(&Estimates::sqrt, x); })
      .Case([&](math::RsqrtOp) { return functions.estimate(&Estimates::rsqrt, x); })
      .Case([&](math::TanhOp) { return functions.tanh(x); })
      .Default(Value());
}

/// The value of a scalar op that has one result. Null if upstream's patterns do it well.
Value formulaOf(Builder &builder, Functions &functions, Operation *op) {
  const Value first = op->getOperand(0), last = op->getOperands().back();
  const Real x(builder, first), y(builder, last);
  if (const Value estimate = estimateOf(functions, op, x, y))
    return estimate;
  if (isa<math::PowFOp, math::FPowIOp>(op))
    if (const std::optional<Real> power = smallPower(x, last))
      return *power;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp) { return functions.exp(x); })
      .Case([&](math::Exp2Op) { return functions.exp2(x); })
      .Case([&](math::LogOp) { return functions.log(x); })
      .Case([&](math::Log2Op) { return functions.log2(x); })
      .Case([&](math::Log10Op) { return functions.log10(x); })
      .Case([&](math::PowFOp) { return functions.pow(x, y); })
      .Case([&](math::FPowIOp) { return functions.powInteger(x, builder(last)); })
      .Case([&](math::IPowIOp) { return integerPower(builder, builder(first), builder(last)); })
      .Case([&](math::CbrtOp) { return functions.cbrt(x); })
      .Case([&](math::ErfOp) { return functions.erf(x); })
      .Case([&](math::SinhOp) { return functions.sinh(x); })
      .Case([&](math::CoshOp) { return functions.cosh(x); })
      .Case([&](math::AsinhOp) { return functions.asinh(x); })
      .Case([&](math::AcoshOp) { return functions.acosh(x); })
      .Case([&](math::AtanhOp) { return functions.atanh(x); })
      .Case([&](math::SinOp) { return functions.sinAndCos(x).first; })
      .Case([&](math::CosOp) { return functions.sinAndCos(x).second; })
      .Case([&](math::TanOp) { return std::apply(std::divides(), functions.sinAndCos(x)); })
      .Case([&](math::AtanOp) { return functions.atan2(x, x.like(1)); })
      .Case([&](math::Atan2Op) { return functions.atan2(x, y); })
      .Case([&](math::IsInfOp) { return x.abs().equals(kInfinity); })
      .Case([&](math::IsNormalOp) { return isNormal(builder, first); })
      .Case([&](arith::RemFOp) { return functions.remainder(x, y); })
      .Default(Value());
}

/// The same op in a form that LLVM 22 handles, or null if it has that form already.
Value plainerForm(Builder &builder, Operation *op) {
  const Value first = op->getOperand(0);
  const Type type = op->getResult(0).getType();
  if (isa<vector::BitCastOp>(op) && hasFloatBelow(op, 8))
    return regroupBits(builder, first, cast<VectorType>(type));
  // verifyElementwiseOp allows only the default mode, which upstream would still make a strict op.
  if (auto truncate = dyn_cast<arith::TruncFOp>(op); truncate && truncate.getRoundingmode())
    return arith::TruncFOp::create(builder, type, first);
  // AMD's back end ends the process on these two in bf16, which LLVM also narrows f32 to. The flag
  // gains nothing, since every chip has a minimum and a maximum that pass NaN on.
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) && hasFlag(op, FastMathFlags::nnan))
    return builder.create(OperationState(op->getLoc(), op->getName(), op->getOperands(), type))
        ->getResult(0);
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op) && type.isInteger(1))
    return builder.integer<arith::FPToSIOp>(builder.getI32Type(), first).toWidth(1);
  return nullptr;
}

std::optional<Values> expand(Builder &builder, Operation *op, const Estimates &estimates) {
  if (op->hasAttr(kForUpstreamAttr))
    return std::nullopt;
  if (const Value plain = plainerForm(builder, op))
    return Values{plain};
  if (isa<VectorType>(op->getResult(0).getType()))
    return needsScalars(op) ? std::optional(unroll(builder, op)) : std::nullopt;
  if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return Values{applyScale(builder, op)};
  if (worksInF32(op))
    return computeInF32(builder, op);
  Functions functions(builder, estimates, hasFlag(op, FastMathFlags::afn));
  if (isa<math::SincosOp>(op)) {
    const auto [sin, cos] = functions.sinAndCos({builder, op->getOperand(0)});
    return Values{sin, cos};
  }
  const Value result = formulaOf(builder, functions, op);
  return result ? std::optional(Values{result}) : std::nullopt;
}

bool hasGoodPolynomial(StringRef name) {
  return llvm::is_contained({"math.acos", "math.asin", "math.erf", "math.erfc", "math.expm1",
                             "math.log", "math.log1p", "math.log2", "math.tanh"},
                            name);
}

} // namespace

bool computesOnValues(OperationName name) {
  const StringRef dialect = name.getDialectNamespace();
  return dialect == "math" ||
         (dialect == "arith" &&
          !llvm::is_contained({"constant", "select", "bitcast"}, name.stripDialect()));
}

void populateScalarPatterns(const LLVMTypeConverter &converter, RewritePatternSet &patterns,
                            const Estimates &estimates) {
  auto rewrite = [&estimates](Operation *op, PatternRewriter &rewriter) {
    Builder builder(op);
    builder.setListener(rewriter.getListener());
    return expand(builder, op, estimates);
  };
  for (const RegisteredOperationName name : patterns.getContext()->getRegisteredOperations())
    if (computesOnValues(name) || name.getStringRef() == vector::BitCastOp::getOperationName())
      addRewrite(patterns, name.getStringRef(), rewrite, kOwnBenefit);
  populateMathPolynomialApproximationPatterns(patterns, hasGoodPolynomial, kPolynomialBenefit);
  math::populateExpansionPatterns(patterns, {"clampf"});
  populateMathToLLVMConversionPatterns(converter, patterns, /*approximateLog1p=*/false,
                                       kIntrinsicBenefit);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
}

} // namespace tilegemm::tile
