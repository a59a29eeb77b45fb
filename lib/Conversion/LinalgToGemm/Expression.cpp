#include "Expression.h"

#include "Graph.h"

using namespace mlir;

namespace tilegemm::fusion {

bool Node::isConstant(double number) const {
  const auto value = dyn_cast_or_null<FloatAttr>(constant);
  return value && value.getValueAsDouble() == number;
}

SmallVector<const Node *> Node::all(const Node *stop) const {
  SetVector<const Node *, SmallVector<const Node *>> reached;
  reached.insert(this);
  for (size_t index = 0; index < reached.size(); ++index)
    if (const Node *node = reached[index]; node != stop)
      reached.insert_range(node->operands);
  return reached.takeVector();
}

bool Node::holds(Kind wanted) const {
  return llvm::any_of(all(), [&](const Node *node) { return node->kind == wanted; });
}

SmallVector<const Node *> Node::narrowLoads() const {
  return llvm::filter_to_vector(
      all(), [](const Node *node) { return node->kind == Kind::Load && isNarrow(node->type); });
}

Digits Node::digits() const {
  Digits used;
  for (const Node *node : all())
    used.append(flatten(node->indices));
  return used;
}

const Node *Node::unwidened() const {
  return is<arith::ExtFOp>() ? operands.front()->unwidened() : this;
}

const Node *NodePool::constant(TypedAttr value) {
  const Node *&node = constants[value];
  if (!node)
    node = add({.kind = Node::Kind::Constant, .type = value.getType(), .constant = value});
  return node;
}

const Node *NodePool::convert(const Node *node, Type type) {
  if (node->type == type)
    return node;
  if (node->type.isInteger(1))
    return apply<arith::UIToFPOp>(type, node);
  if (node->type.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return apply<arith::ExtFOp>(type, node);
  return apply<arith::TruncFOp>(type, node);
}

Value buildScalar(ImplicitLocOpBuilder &builder, const Node *node, NodeValues &known) {
  if (const Value value = known.lookup(node))
    return value;
  if (node->kind == Node::Kind::Scalar)
    return node->value;
  if (node->kind == Node::Kind::Constant)
    return known[node] = arith::ConstantOp::create(builder, node->constant);
  OperationState state(builder.getLoc(), *node->name);
  for (const Node *operand : node->operands)
    state.addOperands(buildScalar(builder, operand, known));
  state.addTypes(node->type);
  if (node->attributes)
    state.addAttributes(node->attributes.getValue());
  return known[node] = builder.OpBuilder::create(state)->getResult(0);
}

} // namespace tilegemm::fusion
