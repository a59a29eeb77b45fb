#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_JOINCOPIESPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// The latest copy that `copy` may move up to. Only a barrier frees a slot, so no other op that
/// the pipeline makes stands in the way.
CopyOp partnerOf(CopyOp copy, const Target &target) {
  for (Operation *op = copy->getPrevNode(); op; op = op->getPrevNode()) {
    if (auto earlier = dyn_cast<CopyOp>(op)) {
      if (earlier.getRing() == copy.getRing())
        return nullptr;
      if (isMoved(earlier.getRing().getType().getStagedTile(), target))
        return earlier;
    } else if (!isa<ReadOp, MmaOp, ScaleOp, AddOp, FenceOp>(op)) {
      return nullptr;
    }
  }
  return nullptr;
}

LogicalResult joinCopies(const Kernel &kernel) {
  for (CopyOp copy : kernel.all<CopyOp>()) {
    // Without a barrier it is yet to be scheduled, and counts rely on the copies as they are.
    Block *block = copy->getBlock();
    if (block->getOps<BarrierOp>().empty() || !block->getOps<WaitCountOp>().empty() ||
        !isMoved(copy.getRing().getType().getStagedTile(), kernel.target) ||
        copy.getGroup().size() > 1)
      continue;
    CopyOp partner = partnerOf(copy, kernel.target);
    if (!partner || !copy.canJoin(partner) ||
        std::ssize(partner.getGroup()) >= kernel.config.waves())
      continue;
    copy->moveAfter(partner);
    copy.setJoined(true);
  }
  return success();
}

struct JoinCopies : impl::JoinCopiesPassBase<JoinCopies> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Amd, joinCopies)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
