// What the passes that handle products share.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// The first element of K that the product takes, and the end of those.
std::pair<int, int> rangeOf(MmaOp mma);

/// Makes each `tile.group_mma` a start and a wait, where the start reuses the registers of the
/// product before it in its block. Given fresh registers, ptxas starts a product before the last
/// one is promoted, and spills.
void splitProducts(const Kernel &kernel);

} // namespace tilegemm::tile
