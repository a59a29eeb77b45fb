// Lowers tile.combine.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// The work items that share one tile, and their places in the workspace, counted in clusters.
struct Sharing {
  mlir::Value parts;
  mlir::Value part; ///< This work item's, in the order of K.
  mlir::Value counter;
  mlir::Value firstSlot;
  mlir::Value otherSlots; ///< Part `j` above 0 has slot `otherSlots + j`.
};

/// Replaces the op by its body, for a tile that no other work item shares.
void inlineCombine(CombineOp combine);

/// For parts of K that form a cluster: each wave's sum is finished in one of its workgroups.
void lowerCombineInCluster(CombineOp combine, mlir::Value part, const Kernel &kernel);

/// `rows` of the tile exist; the rest never reach the workspace.
void lowerCombine(CombineOp combine, ForEachWorkOp work, const Sharing &sharing,
                  mlir::Value rankInCluster, mlir::Value rows, const Kernel &kernel);

/// The scratch through which the waves in the body exchange values, or null if each works alone.
mlir::Value sharedScratchOf(CombineOp combine);

} // namespace tilegemm::tile
