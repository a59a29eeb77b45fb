#include "tilegemm/Dialect/Tile/Utils/Products.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

using namespace mlir;

namespace tilegemm::tile {

std::pair<int, int> rangeOf(MmaOp mma) {
  if (const std::optional<ArrayRef<int>> range = mma.getKRange())
    return {range->front(), range->back()};
  return {0, mma.getA().getType().getColumns()};
}

void splitProducts(const Kernel &kernel) {
  kernel.function.walk([](Block *block) {
    Value previous;
    for (GroupMmaOp product : llvm::to_vector(block->getOps<GroupMmaOp>())) {
      Builder builder(product);
      const Value reused = previous && previous.getType() == product.getType() ? previous : nullptr;
      const Value pending = GroupMmaStartOp::create(
          builder, product.getType(), product.getTallFormat(), product.getTall(),
          product.getWideFormat(), product.getWide(), product.getK(), reused);
      previous = GroupMmaWaitOp::create(builder, pending);
      product.replaceAllUsesWith(previous);
      product.erase();
    }
  });
}

} // namespace tilegemm::tile
