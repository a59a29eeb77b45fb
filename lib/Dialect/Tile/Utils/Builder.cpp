#include "tilegemm/Dialect/Tile/Utils/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {

using arith::CmpIPredicate;

Value Int::materialize(Term term, Type type) const {
  if (const int64_t *constant = std::get_if<int64_t>(&term.content))
    return builder->constant(type, *constant);
  return std::get<Value>(term.content);
}

template <typename Op, typename... Extra>
Int Int::binary(Term other, Extra... extra) const {
  return {*builder,
          builder->createOrFold<Op>(extra..., value, materialize(other, value.getType()))};
}

Int Int::operator+(Term other) const { return binary<arith::AddIOp>(other); }
Int Int::operator-(Term other) const { return binary<arith::SubIOp>(other); }
Int Int::operator*(Term other) const { return binary<arith::MulIOp>(other); }
Int Int::operator/(Term other) const { return binary<arith::DivUIOp>(other); }
Int Int::operator%(Term other) const { return binary<arith::RemUIOp>(other); }
Int Int::operator&(Term other) const { return binary<arith::AndIOp>(other); }
Int Int::operator|(Term other) const { return binary<arith::OrIOp>(other); }
Int Int::operator^(Term other) const { return binary<arith::XOrIOp>(other); }
Int Int::operator<<(Term other) const { return binary<arith::ShLIOp>(other); }
Int Int::operator>>(Term other) const { return binary<arith::ShRUIOp>(other); }
Int Int::ceilDiv(int64_t divisor) const { return (*this + (divisor - 1)) / divisor; }
Int Int::roundDown(int64_t powerOfTwo) const { return *this & -powerOfTwo; }

Int Int::operator<(Term other) const { return binary<arith::CmpIOp>(other, CmpIPredicate::slt); }
Int Int::operator>(Term other) const { return binary<arith::CmpIOp>(other, CmpIPredicate::sgt); }
Int Int::atLeast(Term lowest) const { return binary<arith::MaxSIOp>(lowest); }
Int Int::atMost(Term highest) const { return binary<arith::MinSIOp>(highest); }
Int Int::clamp(Term lowest, Term highest) const { return atLeast(lowest).atMost(highest); }
Int Int::equals(Term other) const { return binary<arith::CmpIOp>(other, CmpIPredicate::eq); }
Int Int::isBelow(Term other) const { return binary<arith::CmpIOp>(other, CmpIPredicate::ult); }

Int Int::select(Term ifTrue, Term ifFalse) const {
  Type type = builder->getI32Type();
  for (const Term &term : {ifTrue, ifFalse})
    if (const Value *choice = std::get_if<Value>(&term.content))
      type = choice->getType();
  const Value first = materialize(ifTrue, type);
  const Value second = materialize(ifFalse, type);
  return {*builder, builder->createOrFold<arith::SelectOp>(value, first, second)};
}

Int Int::toWidth(unsigned bits) const {
  const Type type = builder->getIntegerType(bits);
  if (value.getType() == type)
    return *this;
  return {*builder, bits > value.getType().getIntOrFloatBitWidth()
                        ? builder->createOrFold<arith::ExtUIOp>(type, value)
                        : builder->createOrFold<arith::TruncIOp>(type, value)};
}

Int Builder::constant(Type type, int64_t value) {
  const APInt bits = APInt(64, value).trunc(type.getIntOrFloatBitWidth());
  return integer<arith::ConstantOp>(getIntegerAttr(type, bits));
}

Value Builder::zero(Type type) { return arith::ConstantOp::create(*this, getZeroAttr(type)); }

void Builder::when(Value condition, function_ref<void()> then, function_ref<void()> otherwise) {
  auto branch =
      scf::IfOp::create(*this, condition, /*withElseRegion=*/static_cast<bool>(otherwise));
  const InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

Builder::Values Builder::loopWhile(ValueRange initial, function_ref<Value(ValueRange)> condition,
                                   function_ref<Values(ValueRange)> body) {
  auto loop = scf::WhileOp::create(*this, initial.getTypes(), initial, nullptr, nullptr);
  const InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBeforeBody());
  scf::ConditionOp::create(*this, condition(loop.getBeforeArguments()), loop.getBeforeArguments());
  setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(*this, body(loop.getAfterArguments()));
  return loop.getResults();
}

Value Builder::reinterpret(Value value, Type type) {
  // Unlike vector.bitcast, this goes between scalars and vectors.
  return value.getType() == type ? value : LLVM::BitcastOp::create(*this, type, value);
}

Value Builder::join(ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  const Value low = join(vectors.take_front(vectors.size() / 2));
  const Value high = join(vectors.drop_front(vectors.size() / 2));
  const int64_t size = 2 * cast<VectorType>(low.getType()).getNumElements();
  return vector::ShuffleOp::create(*this, low, high, llvm::to_vector(llvm::seq(size)));
}

Value Builder::slice(Value vector, int first, int count) {
  if (count == 1)
    return createOrFold<vector::ExtractOp>(vector, static_cast<int64_t>(first));
  if (count == cast<VectorType>(vector.getType()).getNumElements())
    return vector;
  return vector::ShuffleOp::create(*this, vector, vector,
                                   llvm::to_vector(llvm::seq<int64_t>(first, first + count)));
}

} // namespace tilegemm::tile
