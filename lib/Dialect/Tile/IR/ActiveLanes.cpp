#include "tilegemm/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace tilegemm::tile {

bool readsOnlyActiveLanes(Operation *op) {
  const auto effects = getEffectsRecursively(op);
  return effects && !effects->empty() && llvm::all_of(*effects, [](const auto &effect) {
           return effect.getResource() == ActiveLanes::get();
         });
}

} // namespace tilegemm::tile
