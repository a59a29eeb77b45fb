// Builds floating-point arithmetic in the notation of C++, as `Int` does for integers.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

namespace tilegemm::tile {

/// A scalar float. Its operators round as IEEE 754 says, and are never fused or reordered. A C++
/// number takes the type of the other operand.
class Real {
public:
  class Term;

  Real(Builder &builder, mlir::Value value) : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }
  /// The f32 or f64 that has these bits.
  static Real fromBits(Builder &builder, Int bits);

  /// A constant of the same type, or the term's own value.
  Real like(Term term) const;
  Int bits() const;
  /// Extends or rounds.
  Real to(mlir::Type type) const;

  Real operator+(Term other) const;
  Real operator-(Term other) const;
  Real operator*(Term other) const;
  Real operator/(Term other) const;
  Real operator-() const;
  /// `*this * factor + addend`, rounded once.
  Real fma(Term factor, Term addend) const;
  /// The polynomial in `*this` that has these coefficients, from the constant one up.
  Real polynomial(llvm::ArrayRef<double> coefficients) const;

  Real abs() const;
  Real withSignOf(Real other) const;
  /// NaN stays NaN.
  Real clamp(double lowest, double highest) const;
  /// These two give the other operand in place of a NaN.
  Real atLeast(Term lowest) const;
  Real atMost(Term highest) const;

  // False for NaN.
  Int operator<(Term other) const;
  Int operator>(Term other) const;
  Int operator>=(Term other) const;
  Int equals(Term other) const;
  Int isFinite() const;
  /// True for -0 too.
  Int hasSignBit() const;

  /// `replacement` where the condition holds, and `*this` elsewhere.
  Real unless(Int condition, Term replacement) const;

  /// Applies an op that takes one float and gives another.
  template <typename Op>
  Real apply() const {
    return {*builder, Op::create(*builder, value)};
  }

private:
  template <typename Op>
  Real binary(Term other) const;

  Builder *builder;
  mlir::Value value;
};

class Real::Term {
public:
  Term(Real value) : content(static_cast<mlir::Value>(value)) {}
  Term(double constant) : content(constant) {}

  std::variant<mlir::Value, double> content;
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

} // namespace tilegemm::tile
