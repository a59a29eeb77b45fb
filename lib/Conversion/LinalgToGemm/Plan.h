// Reads a traced element as the parts of a gemm.matmul.
#pragma once

#include "Arrange.h"
#include "Trace.h"
#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm::fusion {

/// A tensor that the op takes: what it holds, and along which axes.
struct Part {
  const Node *node = nullptr;
  Axes axes;
};

struct ScalePart : Part {
  int rowBlock = kWholeAxis, kBlock = kWholeAxis;
};

/// The op's loops. `n` lacks the digit that parts gates from up values, and `rowsOfB` has it.
struct Loops {
  Digits groups, m, n, rowsOfB, k;

  /// With the groups in front, if there are any.
  Axes stacked(Digits outer, Digits inner) const;
};

struct Plan {
  Loops loops;
  Layout layout = Layout::NT;
  Part a, b, bias, globalScale;
  ScalePart aScale, bScale;
  std::optional<GateUpOrder> gateUp;
  std::string activation;
  /// In f32, from nodes of kind Sum that stand for the region's first arguments. Null if the op
  /// needs no region.
  const Node *region = nullptr;
  /// For each node that the region gets as an argument, the tensor that gives it.
  llvm::SmallVector<std::pair<const Node *, Part>> inputs;
};

struct Freedom {
  bool swapsOperands = false;
  /// Takes the layout nt, even if an operand must be copied for it.
  bool copiesOperands = false;
  bool transposesResult = false;
};

/// What a product is multiplied or divided by.
struct Factor {
  const Node *node;
  bool divides = false;
  /// The operand that it was applied to, if any.
  const Node *owner = nullptr;
};

/// Whether the term is a product of two FP8 or FP4 elements, whatever else it holds.
bool multipliesNarrow(const Trace &trace);

Result<Plan> planProduct(Trace &trace, Freedom freedom);

/// Sets the plan's region, with its activation and inputs. The kernel gives the value of `given`,
/// but for the `factors`.
Result<> planRegion(Trace &trace, const Node *given, llvm::ArrayRef<Factor> factors, Plan &plan);

/// Whether the node's value depends on any of these digits.
bool variesAlong(const Node *node, const Digits &digits);

} // namespace tilegemm::fusion
