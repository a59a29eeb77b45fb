// Finds the K loops whose pipe is worked while their matrix instructions run.
//
// Two warp groups take turns on the matrix units, so whatever one does between two of its products
// must fit into one product of the other. The promotion nearly fills that time. So a step gives
// back the slot before it and reads its factors during its first product, and waits for the next
// slot during its last.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilegemm::tile::nvvm {

/// An await, products and a release. An unrolled loop has several.
struct OverlappedStep {
  mlir::scf::ForOp loop;
  AwaitOp await;
  GroupMmaOp firstProduct, lastProduct;
  bool opensBody = false;
  bool closesBody = false;
};

/// By each op of the step that works the pipe or multiplies.
using OverlappedSteps = llvm::DenseMap<mlir::Operation *, OverlappedStep>;

/// Also moves each such step's reads of shared memory to just behind its first product.
OverlappedSteps overlapSteps(const Kernel &kernel);

} // namespace tilegemm::tile::nvvm
