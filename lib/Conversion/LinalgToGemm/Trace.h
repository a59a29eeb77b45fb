// Follows one element of a tensor back through the ops that made it.
#pragma once

#include "Buffers.h"
#include "Expression.h"
#include "Graph.h"
#include "tilegemm/Support/Result.h"

namespace tilegemm::fusion {

/// The products that wait for their turn.
using Products = llvm::SetVector<mlir::Operation *>;

/// Whether a structured op only adds a term to its result, over some of its loops.
bool isSum(mlir::linalg::LinalgOp op);

/// `root[indices] = result`, in which the node `sum` stands for the sum of `term` over `k`.
struct Trace {
  DigitPool digits;
  NodePool nodes;
  Indices indices;
  const Node *result = nullptr, *sum = nullptr, *term = nullptr;
  Digits k;
  /// Set if the sums are used in two halves. This digit is then among theirs, and not the root's.
  Digit *pair = nullptr;
  /// Set if the sum is added to what the root's buffer or destination holds.
  mlir::Value accumulator;
};

/// The ops behind a product that may be fused: a `chain` on tensors, or a `run` on memrefs.
struct Scope {
  mlir::linalg::LinalgOp product;
  const Products &waiting;
  llvm::SetVector<mlir::Value> chain;
  BufferRun run;
  bool startsAtZero = false;
};

/// `root` is in the chain, or is what the run's last op writes. With `mayAccumulate`, the caller
/// can write to the product's own destination.
Result<> traceProduct(const Scope &scope, mlir::Value root, bool mayAccumulate, Trace &trace);

} // namespace tilegemm::fusion
