// Spares a group's last tile the multiplies of its lower half, where that has no rows.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// Gives a pipelined K loop a twin that leaves out the second part of `a`. Each tile takes all of
/// its steps in one of the two. A loop of any other form is left as it is.
void skipEmptyHalf(mlir::scf::ForOp loop, const Kernel &kernel);

} // namespace tilegemm::tile
