#include "Verifiers.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

LogicalResult verifyAccumulator(Operation *op, FragType type) {
  if (type.getRole() == Role::Acc)
    return success();
  return op->emitOpError() << "has a value of role " << nameOf(type.getRole()) << "; allowed: acc";
}

LogicalResult verifyProduct(Operation *op, VectorType type, int k) {
  const int64_t results = type.getNumElements();
  if (results % 4 != 0 || results > 128)
    return op->emitOpError() << "has " << results << " results; allowed: a multiple of 4 up to 128";
  if (k % 32 != 0)
    return op->emitOpError() << "has k " << k << "; allowed: a multiple of 32";
  return success();
}

} // namespace

LogicalResult CommitOp::verify() {
  if (getBytes() && getGathers())
    return emitOpError("has both bytes and gathers; allowed: at most one");
  return success();
}

LogicalResult RegistersOp::verify() {
  if (getCount() % 8 != 0)
    return emitOpError() << "has count " << getCount() << "; allowed: a multiple of 8";
  return success();
}

LogicalResult FillOp::verify() {
  ViewOp view = matrixOf(getView());
  if (!view || !getRing().getDefiningOp<RingOp>())
    return emitOpError("takes its view or ring from elsewhere; allowed: tile.view and tile.ring");
  const RingType ring = getRing().getType();
  const ViewType type = view.getType();
  if (failed(verifyFills(*this, getView(), ring)))
    return failure();
  const bool canCopy = ring.getOrder() == RowOrder::Gathered || view.getMap();
  if (ring.getTile().isFactor() ? isShuffled(type.getStorage())
                                : type.getStorage() != Storage::Rows || !canCopy)
    return emitOpError() << "copies from " << type
                         << "; allowed: rows with a tensor map, or scales that are not shuffled";
  return success();
}

LogicalResult NarrowOp::verify() {
  if (getWidth() % 8 != 0)
    return emitOpError() << "has width " << getWidth() << "; allowed: a multiple of 8";
  return success();
}

LogicalResult SendOp::verify() { return verifyAccumulator(*this, getValue().getType()); }

LogicalResult CollectOp::verify() { return verifyAccumulator(*this, getType()); }

LogicalResult GroupMmaOp::verify() { return verifyProduct(*this, getType(), getK()); }

LogicalResult GroupMmaStartOp::verify() {
  if (getReused() && getReused().getType() != getType())
    return emitOpError() << "reuses " << getReused().getType() << "; allowed: " << getType();
  if (getAccumulates() && !getReused())
    return emitOpError("accumulates into nothing; allowed: into the value that it reuses");
  Operation *user = getResult().hasOneUse() ? *getResult().user_begin() : nullptr;
  if (!isa_and_nonnull<GroupMmaWaitOp>(user) || user->getBlock() != (*this)->getBlock())
    return emitOpError("has a result that is not ready; allowed: one use, by a "
                       "tile.group_mma_wait in the same block");
  return verifyProduct(*this, getType(), getK());
}

LogicalResult RegisterMmaStartOp::verify() {
  if (getAcc() && getAcc().getType() != getType())
    return emitOpError() << "adds to " << getAcc().getType() << "; allowed: " << getType();
  if (getTallFormat() != getWideFormat() &&
      getTallFormat().getIntOrFloatBitWidth() + getWideFormat().getIntOrFloatBitWidth() != 16)
    return emitOpError() << "multiplies " << getTallFormat() << " by " << getWideFormat()
                         << "; allowed: one type, or two of 8 bits";
  Operation *user = getResult().hasOneUse() ? *getResult().user_begin() : nullptr;
  if (!isa_and_nonnull<GroupMmaWaitOp, RegisterMmaStartOp>(user) ||
      user->getBlock() != (*this)->getBlock())
    return emitOpError("has a result that is not ready; allowed: one use in the same block, by a "
                       "tile.group_mma_wait or another tile.register_mma_start");
  return verifyProduct(*this, getType(), 0);
}

LogicalResult ClearTailOp::verify() {
  for (const Value ring : getRings())
    if (!ring.getDefiningOp<RingOp>() ||
        cast<RingType>(ring.getType()).getStorage() != Storage::Rows)
      return emitOpError() << "clears " << ring.getType()
                           << "; allowed: the result of tile.ring, for an operand's rows";
  return success();
}

LogicalResult GroupMmaWaitOp::verify() {
  if (!isa_and_nonnull<GroupMmaStartOp, RegisterMmaStartOp>(getPending().getDefiningOp()))
    return emitOpError("waits for no product; allowed: the result of tile.group_mma_start");
  return success();
}

} // namespace tilegemm::tile
