// The ops around a product on memrefs. With no results to follow, their order links them.
#pragma once

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace tilegemm::fusion {

/// A product, and elementwise ops that follow it with no other access to memory in between.
using BufferRun = llvm::ArrayRef<mlir::linalg::LinalgOp>;

/// An op that fills the product's result with zeros, if nothing touches memory in between.
mlir::Operation *findZeroFill(mlir::linalg::LinalgOp product);

/// The longest run.
llvm::SmallVector<mlir::linalg::LinalgOp> runOf(mlir::linalg::LinalgOp product);

/// Whether nothing can see what the run writes, but for the result of its last op.
bool closesRun(BufferRun run);

/// The op of the run that wrote what `operand` reads, or null.
mlir::linalg::LinalgOp writerOf(mlir::OpOperand &operand, BufferRun run);

/// Also erases the buffers that only the run used. `fill` may be null.
void eraseRun(BufferRun run, mlir::Operation *fill);

} // namespace tilegemm::fusion
