// The passes that refine a kernel within the tile dialect.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

namespace tilegemm::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

/// The patterns of `tile-expand-indexing`. They build ops of `arith`, `scf` and the wave level.
void populateExpandIndexingPatterns(mlir::RewritePatternSet &patterns, const Target &target);

} // namespace tilegemm::tile
