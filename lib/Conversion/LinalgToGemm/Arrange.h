// Makes the tensors that a gemm.matmul takes from those that the graph has.
#pragma once

#include "Expression.h"
#include "tilegemm/Support/Result.h"

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

namespace tilegemm::fusion {

/// The digits along each axis of a tensor.
using Axes = llvm::SmallVector<Digits, 4>;

Axes axesOf(const Indices &indices);

/// Builds views where it can. Otherwise it builds a `linalg.generic`, but never on memrefs.
class Arranger {
public:
  Arranger(mlir::ImplicitLocOpBuilder &builder, bool onBuffers)
      : builder(builder), onBuffers(onBuffers) {}

  /// A tensor with these axes that holds the node's values. They must hold all of its digits.
  Result<mlir::Value> arrange(const Node *node, Axes axes);

  /// A new tensor, for a destination.
  mlir::Value makeEmpty(const Axes &axes, mlir::Type element);

  /// Frees the memrefs that were made for scalars.
  void release();

private:
  mlir::Value slice(const Node *load);
  Result<mlir::Value> reshape(mlir::Value tensor, Axes from, Axes to);
  Result<mlir::Value> castTo(mlir::Value tensor, llvm::ArrayRef<int64_t> shape);
  Result<mlir::Value> collapse(mlir::Value tensor, llvm::ArrayRef<mlir::ReassociationIndices> axes);
  Result<mlir::Value> expand(mlir::Value tensor, llvm::ArrayRef<mlir::ReassociationIndices> axes,
                             const Axes &to);
  Result<mlir::Value> transposeView(const Node *load, Axes axes);
  Result<mlir::Value> compute(const Node *node, Axes axes);
  mlir::Value hold(const Node *scalar);

  mlir::ImplicitLocOpBuilder &builder;
  bool onBuffers;
  llvm::SmallVector<mlir::Value> allocated;
};

} // namespace tilegemm::fusion
