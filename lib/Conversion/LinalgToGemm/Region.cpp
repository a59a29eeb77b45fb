// What is left behind the scales and the bias becomes an activation or the region.
#include "Plan.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilegemm::fusion {
namespace {

using enum Node::Kind;

/// The operand of a commutative op beside the one that `matches`, or null.
template <typename Op>
const Node *besides(const Node *node, function_ref<bool(const Node *)> matches) {
  if (!node || !node->is<Op>())
    return nullptr;
  if (matches(node->operands[0]))
    return node->operands[1];
  return matches(node->operands[1]) ? node->operands[0] : nullptr;
}

/// `gate * (1 / (1 + exp(-gate)))` or `gate / (1 + exp(-gate))`
bool isSilu(const Node *node, const Node *gate) {
  const Node *sigmoid = besides<arith::MulFOp>(node, [&](const Node *x) { return x == gate; });
  const Node *quotient = sigmoid ? sigmoid : node;
  if (!quotient || !quotient->is<arith::DivFOp>() ||
      !(sigmoid ? quotient->operands[0]->isConstant(1) : quotient->operands[0] == gate))
    return false;
  const Node *power =
      besides<arith::AddFOp>(quotient->operands[1], [](const Node *x) { return x->isConstant(1); });
  return power && power->is<math::ExpOp>() && power->operands[0]->is<arith::NegFOp>() &&
         power->operands[0]->operands[0] == gate;
}

class RegionPlanner {
public:
  RegionPlanner(Trace &trace, Plan &plan)
      : trace(trace), nodes(trace.nodes), plan(plan), f32(trace.sum->type),
        arguments{nodes.add({Sum, f32}), nodes.add({.kind = Sum, .type = f32, .half = 1})} {}

  Result<> run(const Node *given, ArrayRef<Factor> factors) {
    const Node *scaled = trace.sum;
    for (const Factor &factor : factors) {
      const std::array operands{scaled, nodes.convert(factor.node, f32)};
      scaled = factor.divides ? nodes.apply<arith::DivFOp>(f32, operands)
                              : nodes.apply<arith::MulFOp>(f32, operands);
    }
    const Node *result = resolveHalves(replaced(trace.result, given, scaled), std::nullopt);
    if (!isResolved)
      return fail("a tensor is cut into gates and up values in another way than the product");
    if (trace.pair)
      result = takeActivation(result);
    // The store rounds to 16 bits by itself. To FP8 it would saturate, which arith.truncf does not.
    const bool isRounded = result->is<arith::TruncFOp>() && isWideFloat(result->type) &&
                           !(result->attributes && result->attributes.contains("roundingmode"));
    result = isRounded && result->operands[0]->type == f32 ? result->operands[0]
                                                           : nodes.convert(result, f32);
    if (result == arguments[0] && (!trace.pair || !plan.activation.empty()))
      return {};
    plan.region = result;
    return findInputs(result);
  }

private:
  using Copies = DenseMap<const Node *, const Node *>;

  const Node *withOperands(const Node *node, function_ref<const Node *(const Node *)> change) {
    Node copy = *node;
    llvm::transform(node->operands, copy.operands.begin(), change);
    return copy.operands == node->operands ? node : nodes.add(copy);
  }

  const Node *replaced(const Node *node, const Node *from, const Node *to) {
    Copies copies{{from, to}};
    return replaced(node, copies);
  }

  const Node *replaced(const Node *node, Copies &copies) {
    if (const Node *known = copies.lookup(node))
      return known;
    const Node *copy = withOperands(node, [&](const Node *part) { return replaced(part, copies); });
    return copies[node] = copy;
  }

  /// Gives each half its own copy of what lies below it.
  const Node *resolveHalves(const Node *node, std::optional<int> half) {
    Copies &copies = resolved[half.value_or(2)];
    if (const Node *known = copies.lookup(node))
      return known;
    const Node *copy = nullptr;
    if (node->kind == Sum)
      copy = arguments[half.value_or(0)];
    else if (node->kind == Half)
      copy = resolveHalves(node->operands[0], node->half);
    else if (node->kind == Load && half)
      copy = loadOfHalf(node, *half);
    else
      copy = withOperands(node, [&](const Node *part) { return resolveHalves(part, half); });
    isResolved &= node->kind != Half || !half;
    return copies[node] = copy;
  }

  const Node *loadOfHalf(const Node *load, int half) {
    Node copy = *load;
    for (Index &index : copy.indices) {
      index.digits = flatten(index.digits);
      if (!index.digits.empty() && index.digits.front() == trace.pair) {
        index.digits.erase(index.digits.begin());
        index.offset += half * index.stride * extentOf(index.digits);
      } else if (!index.digits.empty() && index.digits.back() == trace.pair) {
        index.digits.pop_back();
        index.offset += half * std::exchange(index.stride, 2 * index.stride);
      }
      isResolved &= !llvm::is_contained(index.digits, trace.pair);
    }
    return copy.indices == load->indices ? load : nodes.add(copy);
  }

  /// The library's SwiGLU uses the chip's own exponential, and is the kernel that other callers
  /// get.
  const Node *takeActivation(const Node *result) {
    for (const Node *node : result->all()) {
      const Node *gated =
          besides<arith::MulFOp>(node, [&](const Node *x) { return x == arguments[1]; });
      if (!gated || !isSilu(gated, arguments[0]) ||
          llvm::any_of(result->all(node), [](const Node *other) { return other->kind == Sum; }))
        continue;
      plan.activation = "silu";
      return replaced(result, node, arguments[0]);
    }
    return result;
  }

  static bool isLeaf(const Node *node) { return node->kind == Load || node->kind == Scalar; }

  /// A kernel reads only wide floats. What stems from anything else is computed beforehand.
  Result<> findInputs(const Node *node) {
    if (!visited.insert(node).second)
      return {};
    const bool needsCopy = !node->holds(Sum) && llvm::any_of(node->all(), [](const Node *part) {
      return isLeaf(part) && !isWideFloat(part->type);
    });
    const bool fitsFloat = node->type.isInteger(1) ||
                           (isa<FloatType>(node->type) && node->type.getIntOrFloatBitWidth() <= 32);
    if (fitsFloat && (isLeaf(node) || needsCopy)) {
      const Node *stored = isWideFloat(node->type) ? node : nodes.convert(node, f32);
      plan.inputs.emplace_back(node, Part{stored, axesOfInput(node)});
      return {};
    }
    if (isLeaf(node))
      return fail("an op behind it reads integers or f64; allowed: floats of up to 32 bits, or i1");
    for (const Node *operand : node->operands)
      TILEGEMM_TRY(findInputs(operand));
    return {};
  }

  Axes axesOfInput(const Node *node) const {
    Axes axes;
    for (const Digits &digits : {plan.loops.groups, plan.loops.m, plan.loops.n})
      if (const bool varies = variesAlong(node, digits); varies || !axes.empty())
        axes.push_back(varies ? digits : Digits());
    return axes;
  }

  Trace &trace;
  NodePool &nodes;
  Plan &plan;
  Type f32;
  std::array<const Node *, 2> arguments;
  std::array<Copies, 3> resolved; ///< For each half, and for neither.
  bool isResolved = true;
  DenseSet<const Node *> visited;
};

} // namespace

Result<> planRegion(Trace &trace, const Node *given, ArrayRef<Factor> factors, Plan &plan) {
  return RegionPlanner(trace, plan).run(given, factors);
}

} // namespace tilegemm::fusion
