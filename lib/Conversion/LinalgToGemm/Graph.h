// Questions about the ops around a product, and the changes to them that fusion needs.
#pragma once

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "llvm/ADT/SetVector.h"

namespace tilegemm::fusion {

/// Whether it is, or has elements of, a float of at most 8 bits other than the scale type E8M0.
bool isNarrow(mlir::Type type);

/// Whether each element of its one tensor result follows from one element of each operand.
bool isElementwise(mlir::Operation *op);

/// The same for a structured op, also on memrefs.
bool mapsElements(mlir::linalg::LinalgOp op);

/// Whether an elementwise op only moves or widens elements.
bool onlyMoves(mlir::Operation *op);

/// False for a use that needs only the shape, as `tensor.dim` or an `outs` that is overwritten.
bool readsElements(mlir::OpOperand &use);

/// Whether a tensor is made of narrow elements, by ops for which `passes` holds.
bool stemsFromNarrow(mlir::Value tensor, llvm::function_ref<bool(mlir::Operation *)> passes);

/// A product's result and then the elementwise results that follow from it, in order.
llvm::SetVector<mlir::Value> chainOf(mlir::Value product);

/// Whether computing `root` in one step would make all of the chain that leads to it unused.
bool closesChain(mlir::Value root, const llvm::SetVector<mlir::Value> &chain);

/// Erases an op whose elements nothing reads, and then the ops that only it needed.
void eraseUnread(mlir::Operation *op, llvm::function_ref<void(mlir::Operation *)> willErase);

/// Front ends keep functions such as `relu` apart, and a product's chain would end at their calls.
void inlineSmallFunctions(mlir::Operation *root);

} // namespace tilegemm::fusion
