// The C++ type of a matmul's operands. In version 0.1 they were always memrefs, and code that
// takes them for memrefs still compiles.
#pragma once

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace tilegemm::gemm {

/// A memref or a ranked tensor. What it adds to `ShapedType` is only for a memref.
class OperandType : public mlir::ShapedType {
public:
  using mlir::ShapedType::ShapedType;

  operator mlir::MemRefType() const {
    return llvm::cast<mlir::MemRefType>(static_cast<const mlir::Type &>(*this));
  }

  mlir::MemRefLayoutAttrInterface getLayout() const { return memref().getLayout(); }
  mlir::Attribute getMemorySpace() const { return memref().getMemorySpace(); }
  unsigned getMemorySpaceAsInt() const { return memref().getMemorySpaceAsInt(); }
  bool isStrided() const { return memref().isStrided(); }
  bool isLastDimUnitStride() const { return memref().isLastDimUnitStride(); }
  bool areTrailingDimsContiguous(int64_t count) const {
    return memref().areTrailingDimsContiguous(count);
  }
  auto getStridesAndOffset(auto &...results) const {
    return memref().getStridesAndOffset(results...);
  }

private:
  mlir::MemRefType memref() const { return *this; }
};

} // namespace tilegemm::gemm

/// Unlike MLIR's own conversions, these let an absent operand stay null.
template <>
struct mlir::detail::TypedValue<tilegemm::gemm::OperandType> : Value {
  using Value::Value;
  using ValueType = tilegemm::gemm::OperandType;

  static bool classof(Value value) { return llvm::isa<ShapedType>(value.getType()); }

  ValueType getType() const { return ValueType(Value::getType().getImpl()); }

  operator TypedValue<ShapedType>() const { return getImpl(); }
  operator TypedValue<MemRefType>() const { return getImpl(); }
};
