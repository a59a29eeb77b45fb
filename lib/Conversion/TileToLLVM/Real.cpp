// What arith lacks, or what upstream would lower to a device library, is built in the LLVM dialect.
#include "Real.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilegemm::tile {

using arith::CmpFPredicate;

Real Real::fromBits(Builder &builder, Int bits) {
  const bool isWide = static_cast<Value>(bits).getType().isInteger(64);
  const Type type = isWide ? builder.getF64Type() : builder.getF32Type();
  return {builder, arith::BitcastOp::create(builder, type, static_cast<Value>(bits))};
}

Real Real::like(Term term) const {
  if (const double *constant = std::get_if<double>(&term.content))
    return {*builder,
            arith::ConstantOp::create(*builder, builder->getFloatAttr(value.getType(), *constant))};
  return {*builder, std::get<Value>(term.content)};
}

Int Real::bits() const {
  return builder->integer<arith::BitcastOp>(
      builder->getIntegerType(value.getType().getIntOrFloatBitWidth()), value);
}

Real Real::to(Type type) const {
  if (type == value.getType())
    return *this;
  if (type.getIntOrFloatBitWidth() > value.getType().getIntOrFloatBitWidth())
    return {*builder, arith::ExtFOp::create(*builder, type, value)};
  return {*builder, arith::TruncFOp::create(*builder, type, value)};
}

template <typename Op>
Real Real::binary(Term other) const {
  const Value second = like(other);
  return {*builder, Op::create(*builder, value, second)};
}

Real Real::operator+(Term other) const { return binary<arith::AddFOp>(other); }
Real Real::operator-(Term other) const { return binary<arith::SubFOp>(other); }
Real Real::operator*(Term other) const { return binary<arith::MulFOp>(other); }
Real Real::operator/(Term other) const { return binary<arith::DivFOp>(other); }
Real Real::operator-() const { return apply<arith::NegFOp>(); }

Real Real::fma(Term factor, Term addend) const {
  const Value second = like(factor), third = like(addend);
  return {*builder, LLVM::FMAOp::create(*builder, value, second, third)};
}

Real Real::polynomial(ArrayRef<double> coefficients) const {
  Real sum = like(coefficients.back());
  for (const double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, coefficient);
  return sum;
}

Real Real::abs() const { return apply<LLVM::FAbsOp>(); }
Real Real::withSignOf(Real other) const { return binary<LLVM::CopySignOp>(other); }
Real Real::atLeast(Term lowest) const { return binary<LLVM::MaxNumOp>(lowest); }
Real Real::atMost(Term highest) const { return binary<LLVM::MinNumOp>(highest); }

Real Real::clamp(double lowest, double highest) const {
  return binary<LLVM::MaximumOp>(lowest).binary<LLVM::MinimumOp>(highest);
}

Int Real::operator<(Term other) const {
  return builder->integer<arith::CmpFOp>(CmpFPredicate::OLT, value, like(other).value);
}

Int Real::operator>(Term other) const {
  return builder->integer<arith::CmpFOp>(CmpFPredicate::OGT, value, like(other).value);
}

Int Real::operator>=(Term other) const {
  return builder->integer<arith::CmpFOp>(CmpFPredicate::OGE, value, like(other).value);
}

Int Real::equals(Term other) const {
  return builder->integer<arith::CmpFOp>(CmpFPredicate::OEQ, value, like(other).value);
}

Int Real::isFinite() const { return abs() < kInfinity; }
Int Real::hasSignBit() const { return bits() < 0; }

Real Real::unless(Int condition, Term replacement) const {
  return {*builder, arith::SelectOp::create(*builder, static_cast<Value>(condition),
                                            like(replacement).value, value)};
}

} // namespace tilegemm::tile
