// The ops of the epilogue, for any layout.
#pragma once

#include "Wave.h"

namespace tilegemm::tile {

Wave::Values distributeMap(Wave &wave, MapOp map, PiecesOf piecesOf);

/// These report a layout that they cannot work in.
mlir::LogicalResult distributePairs(Wave &wave, PairColumnsOp pair, Wave::Values pieces,
                                    Wave::Values &gates, Wave::Values &ups);
mlir::FailureOr<Wave::Values> distributeReduction(Wave &wave, ReduceBlocksOp reduce,
                                                  const Wave::Values &pieces);

} // namespace tilegemm::tile
