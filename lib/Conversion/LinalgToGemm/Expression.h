// One element of a tensor, as scalar arithmetic on elements of other tensors.
#pragma once

#include "Digits.h"

namespace tilegemm::fusion {

struct Node {
  enum class Kind : uint8_t {
    Sum,      ///< The product's f32 sum, or in a region one of its first arguments.
    Load,     ///< `value` at `indices`
    Scalar,   ///< `value`
    Constant, ///< `constant`
    Apply,    ///< The op `name`, with `attributes`, on `operands`
    Half,     ///< Its operand, with the digit that parts gates from up values set to `half`
  };

  Kind kind;
  mlir::Type type;
  mlir::Value value;
  Indices indices;
  mlir::TypedAttr constant;
  std::optional<mlir::OperationName> name;
  mlir::DictionaryAttr attributes;
  llvm::SmallVector<const Node *, 2> operands;
  int half = 0;

  template <typename Op>
  bool is() const {
    return name && name->getTypeID() == mlir::TypeID::get<Op>();
  }
  bool isConstant(double number) const;

  /// This node and all below it, each once, but none of those below `stop`.
  llvm::SmallVector<const Node *> all(const Node *stop = nullptr) const;
  bool holds(Kind wanted) const;
  /// The loads of FP8 or FP4 elements.
  llvm::SmallVector<const Node *> narrowLoads() const;
  /// Those that its value depends on.
  Digits digits() const;
  /// Without the `arith.extf` ops on top.
  const Node *unwidened() const;
};

/// Owns nodes.
class NodePool {
public:
  const Node *add(Node node) { return &nodes.emplace_back(std::move(node)); }
  const Node *constant(mlir::TypedAttr value);

  template <typename Op>
  const Node *apply(mlir::Type type, llvm::ArrayRef<const Node *> operands) {
    return add({.kind = Node::Kind::Apply,
                .type = type,
                .name = mlir::OperationName(Op::getOperationName(), type.getContext()),
                .operands = llvm::to_vector<2>(operands)});
  }

  /// Widens or rounds a float, or turns an i1 into 0 or 1.
  const Node *convert(const Node *node, mlir::Type type);

private:
  std::deque<Node> nodes;
  llvm::DenseMap<mlir::Attribute, const Node *> constants;
};

using NodeValues = llvm::DenseMap<const Node *, mlir::Value>;

/// Builds the scalar ops. `known` holds at least the sums and the loads, and gains the others.
mlir::Value buildScalar(mlir::ImplicitLocOpBuilder &builder, const Node *node, NodeValues &known);

/// The types that an epilogue can read and write.
inline bool isWideFloat(mlir::Type type) { return type.isF32() || type.isBF16() || type.isF16(); }

} // namespace tilegemm::fusion
