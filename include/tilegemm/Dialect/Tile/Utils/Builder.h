// Builds integer arithmetic in the notation of C++.
#pragma once

#include "mlir/IR/Builders.h"

#include <variant>

namespace tilegemm::tile {

class Builder;

/// An integer SSA value. Its operators fold, or add an op at the builder's insertion point.
/// Division and shifts are unsigned. A C++ integer takes the type of the other operand.
class Int {
public:
  class Term;

  Int(Builder &builder, mlir::Value value) : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }

  Int operator+(Term other) const;
  Int operator-(Term other) const;
  Int operator*(Term other) const;
  Int operator/(Term other) const;
  Int operator%(Term other) const;
  Int operator&(Term other) const;
  Int operator|(Term other) const;
  Int operator^(Term other) const;
  Int operator<<(Term other) const;
  Int operator>>(Term other) const;
  Int ceilDiv(int64_t divisor) const;
  Int roundDown(int64_t powerOfTwo) const;

  // Signed.
  Int operator<(Term other) const;
  Int operator>(Term other) const;
  Int atLeast(Term lowest) const;
  Int atMost(Term highest) const;
  Int clamp(Term lowest, Term highest) const;

  Int equals(Term other) const;
  /// Unsigned.
  Int isBelow(Term other) const;

  /// Of an i1. Constants are i32 unless the other choice has a type.
  Int select(Term ifTrue, Term ifFalse) const;
  /// Extends with zeros, or truncates.
  Int toWidth(unsigned bits) const;
  Int wide() const { return toWidth(64); }

private:
  mlir::Value materialize(Term term, mlir::Type type) const;
  template <typename Op, typename... Extra>
  Int binary(Term other, Extra... extra) const;

  Builder *builder;
  mlir::Value value;
};

class Int::Term {
public:
  Term(Int value) : content(static_cast<mlir::Value>(value)) {}
  Term(int64_t constant) : content(constant) {}

  std::variant<mlir::Value, int64_t> content;
};

inline Int lesser(Int first, Int::Term second) { return first.atMost(second); }

class Builder : public mlir::ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, with its location.
  explicit Builder(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Int operator()(mlir::Value value) { return {*this, value}; }
  Int constant(mlir::Type type, int64_t value);
  Int i32(int64_t value) { return constant(getI32Type(), value); }
  Int i64(int64_t value) { return constant(getI64Type(), value); }
  mlir::Value zero(mlir::Type type);

  /// Creates an op with one integer result.
  template <typename Op, typename... Arguments>
  Int integer(Arguments &&...arguments) {
    return {*this, Op::create(*this, std::forward<Arguments>(arguments)...).getResult()};
  }

  /// Creates an `scf.if` with no results. `otherwise` may be absent.
  void when(mlir::Value condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);

  using Values = llvm::SmallVector<mlir::Value>;
  /// Creates an `scf.while` whose condition and body both see the carried values.
  Values loopWhile(mlir::ValueRange initial,
                   llvm::function_ref<mlir::Value(mlir::ValueRange)> condition,
                   llvm::function_ref<Values(mlir::ValueRange)> body);

  /// Reads the bytes of a scalar or vector as another of the same size.
  mlir::Value reinterpret(mlir::Value value, mlir::Type type);
  /// Joins a power-of-two number of vectors of one type.
  mlir::Value join(llvm::ArrayRef<mlir::Value> vectors);
  /// A scalar if `count` is 1.
  mlir::Value slice(mlir::Value vector, int first, int count);
};

} // namespace tilegemm::tile
