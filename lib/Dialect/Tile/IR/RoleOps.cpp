#include "tilegemm/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

LogicalResult verifyAccumulator(Operation *op, FragType type) {
  if (type.getRole() == Role::Acc)
    return success();
  return op->emitOpError() << "has a value of role " << nameOf(type.getRole()) << "; allowed: acc";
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
  auto view = getView().getDefiningOp<ViewOp>();
  if (!view || !getRing().getDefiningOp<RingOp>())
    return emitOpError("takes its view or ring from elsewhere; allowed: tile.view and tile.ring");
  const RingType ring = getRing().getType();
  const FragType tile = ring.getTile();
  const ViewType type = view.getType();
  if (type.getStorage() != ring.getStorage() || type.getElementType() != tile.getElementType() ||
      type.getRowBlock() != tile.getRowBlock() || type.getColumnBlock() != tile.getColumnBlock())
    return emitOpError() << "fills " << ring << ", which " << type << " does not hold";
  if (tile.isFactor() ? type.getStorage() > Storage::Words
                      : type.getStorage() != Storage::Rows || !view.getMap())
    return emitOpError() << "copies from " << type
                         << "; allowed: rows with a tensor map, or scales that are not shuffled";
  return success();
}

LogicalResult SendOp::verify() { return verifyAccumulator(*this, getValue().getType()); }

LogicalResult CollectOp::verify() { return verifyAccumulator(*this, getType()); }

LogicalResult GroupMmaOp::verify() {
  const int64_t results = getType().getNumElements();
  if (results % 4 != 0 || results > 128)
    return emitOpError() << "has " << results << " results; allowed: a multiple of 4 up to 128";
  if (getK() % 32 != 0)
    return emitOpError() << "has k " << getK() << "; allowed: a multiple of 32";
  return success();
}

} // namespace tilegemm::tile
