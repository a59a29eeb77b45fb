// The patterns of the wave-level ops, for a conversion to LLVM of your own.
//
// They rewrite each op in place, in any function, to ops of `arith`, `scf`, `vector`, `gpu`, `llvm`
// and the vendor's dialect, which must be loaded. The converter learns the types that the ops pass
// to each other, and `reconcile-unrealized-casts` must follow. An op that the chip has no
// instruction for does not match. For `tile.group_scan`, `tile.swizzle`, `tile.xcd_remap` and
// `tile.tile_order`, add `tile::populateExpandIndexingPatterns`.
#pragma once

#include "tilegemm/Chips/Target.h"

namespace mlir {
class LLVMTypeConverter;
class RewritePatternSet;
} // namespace mlir

namespace tilegemm {

/// `target` is one of AMD's chips, as `findTarget` gives it.
void populateTileToROCDLConversionPatterns(mlir::LLVMTypeConverter &converter,
                                           mlir::RewritePatternSet &patterns, const Target &target);

/// `target` is one of NVIDIA's chips, as `findTarget` gives it.
void populateTileToNVVMConversionPatterns(mlir::LLVMTypeConverter &converter,
                                          mlir::RewritePatternSet &patterns, const Target &target);

} // namespace tilegemm
