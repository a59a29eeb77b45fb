// Splits a warp group's matrix instructions into a start and a wait.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// Makes each `tile.group_mma` a start and a wait, where the start reuses the registers of the
/// product before it in its block. Given fresh registers, ptxas starts a product before the last
/// one is promoted, and spills.
void splitProducts(const Kernel &kernel);

} // namespace tilegemm::tile
