#include "tilegemm/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

LogicalResult verifyRole(Operation *op, StringRef name, FragType type, Role role) {
  if (type.getRole() == role)
    return success();
  return op->emitOpError() << "has " << name << " of role " << nameOf(type.getRole())
                           << "; allowed: " << nameOf(role);
}

LogicalResult verifyEqual(Operation *op, const Twine &what, int found, int allowed) {
  if (found == allowed)
    return success();
  return op->emitOpError() << "has " << found << " " << what << "; allowed: " << allowed;
}

/// `factor` may be absent.
LogicalResult verifyFactor(Operation *op, StringRef name, Value factor, Role role, FragType acc) {
  if (!factor)
    return success();
  auto type = cast<FragType>(factor.getType());
  return success(succeeded(verifyRole(op, name, type, role)) &&
                 succeeded(verifyEqual(op, "rows in " + name, type.getRows(),
                                       role == Role::PerRow ? acc.getRows() : acc.getColumns())));
}

LogicalResult verifyViewHolds(Operation *op, TypedValue<ViewType> view, FragType tile) {
  if (!view.getDefiningOp<ViewOp>())
    return op->emitOpError("takes its view from elsewhere; allowed: the result of tile.view");
  const ViewType type = view.getType();
  const bool matches = tile.getRole() == Role::Acc
                           ? type.getStorage() == Storage::Rows &&
                                 type.getElementType().getIntOrFloatBitWidth() >= 16
                           : type.getElementType() == tile.getElementType() &&
                                 isScaleStorage(type.getStorage()) == tile.isFactor() &&
                                 type.getRowBlock() == tile.getRowBlock() &&
                                 type.getColumnBlock() == tile.getColumnBlock();
  if (matches)
    return success();
  return op->emitOpError() << "has " << tile << ", which " << type << " does not hold";
}

LogicalResult verifyRing(Operation *op, Value ring) {
  if (ring.getDefiningOp<RingOp>())
    return success();
  return op->emitOpError("takes its ring from elsewhere; allowed: the result of tile.ring");
}

} // namespace

LogicalResult ViewOp::verify() {
  return verifyEqual(*this, "strides", static_cast<int>(getStrides().size()),
                     getType().getStorage() == Storage::Strided ? 2 : 1);
}

LogicalResult LoadOp::verify() {
  const FragType type = getType();
  const bool alongK = type.getRole() != Role::Acc && type.getColumnBlock() != kWholeAxis;
  if (alongK != (getStep() != nullptr))
    return emitOpError() << "of " << type << (alongK ? " needs a step" : " cannot have a step");
  if (type.getRole() != Role::Acc && failed(verifyEqual(*this, "as its column", getColumn(), 0)))
    return failure();
  return verifyViewHolds(*this, getView(), type);
}

LogicalResult StoreOp::verify() {
  if (failed(verifyRole(*this, "a value", getValue().getType(), Role::Acc)) ||
      failed(verifyViewHolds(*this, getView(), getValue().getType())))
    return failure();
  const ViewType view = getView().getType();
  if (getMode() == StoreMode::Atomic && !view.getElementType().isF32())
    return emitOpError() << "adds atomically to " << view.getElementType() << "; allowed: f32";
  if (getMode() == StoreMode::Staged &&
      (view.getAlignment() != kChunkBytes || getView().getDefiningOp<ViewOp>().getSkip()))
    return emitOpError("can be staged only to a view with an alignment of 16 and no skip");
  return success();
}

bool CopyOp::canJoin(CopyOp earlier) {
  return getStep() == earlier.getStep() && getAhead() == earlier.getAhead() &&
         getUntil() == earlier.getUntil() &&
         getRing().getType().getDepth() == earlier.getRing().getType().getDepth();
}

std::vector<CopyOp> CopyOp::getGroup() {
  CopyOp copy = *this;
  while (copy.getJoined())
    copy = cast<CopyOp>(copy->getPrevNode());
  std::vector<CopyOp> group{copy};
  while ((copy = dyn_cast_or_null<CopyOp>(copy->getNextNode())) && copy.getJoined())
    group.push_back(copy);
  return group;
}

LogicalResult CopyOp::verify() {
  const RingType ring = getRing().getType();
  if (auto earlier = dyn_cast_or_null<CopyOp>((*this)->getPrevNode());
      getJoined() && (!earlier || !canJoin(earlier)))
    return emitOpError("is joined; allowed: right behind a copy with the same step, ahead, until "
                       "and depth");
  if (getView().getType().getStorage() != ring.getStorage())
    return emitOpError() << "copies from " << nameOf(getView().getType().getStorage())
                         << " storage; allowed by the ring: " << nameOf(ring.getStorage());
  return success(succeeded(verifyRing(*this, getRing())) &&
                 succeeded(verifyViewHolds(*this, getView(), ring.getTile())));
}

LogicalResult ReadOp::verify() {
  const FragType slot = getRing().getType().getTile();
  const int rows = getType().getRows();
  if (getType().withPacking(0) != slot.withShape(rows, slot.getColumns()))
    return emitOpError() << "reads " << getType() << "; allowed: some rows of " << slot;
  if (getRow() % rows != 0 || getRow() + rows > slot.getRows())
    return emitOpError() << "reads rows " << getRow() << " to " << getRow() + rows
                         << "; allowed: from a multiple of " << rows << ", up to "
                         << slot.getRows();
  return verifyRing(*this, getRing());
}

LogicalResult ZeroOp::verify() { return verifyRole(*this, "a result", getType(), Role::Acc); }

LogicalResult MmaOp::verify() {
  const FragType a = getA().getType(), b = getB().getType(), acc = getType();
  if (failed(verifyRole(*this, "a", a, Role::A)) || failed(verifyRole(*this, "b", b, Role::B)) ||
      failed(verifyRole(*this, "acc", acc, Role::Acc)) ||
      failed(verifyEqual(*this, "elements of K in b", b.getColumns(), a.getColumns())) ||
      failed(verifyEqual(*this, "rows in acc", acc.getRows(), a.getRows())) ||
      failed(verifyEqual(*this, "columns in acc", acc.getColumns(), b.getRows())) ||
      failed(verifyFactor(*this, "a_scale", getAScale(), Role::PerRow, acc)) ||
      failed(verifyFactor(*this, "b_scale", getBScale(), Role::PerColumn, acc)))
    return failure();
  for (TypedValue<FragType> scale : {getAScale(), getBScale()})
    if (scale && failed(verifyEqual(*this, "elements of K in a scale", scale.getType().getColumns(),
                                    a.getColumns())))
      return failure();
  const std::optional<ArrayRef<int32_t>> range = getKRange();
  if (range &&
      (range->size() != 2 || range->front() < 0 || range->front() >= range->back() ||
       range->back() > a.getColumns() || range->front() % 32 != 0 || range->back() % 32 != 0))
    return emitOpError() << "has k_range [" << *range
                         << "]; allowed: two rising multiples of 32, up to " << a.getColumns();
  return success();
}

LogicalResult ScaleOp::verify() {
  if (!getAScale() && !getBScale())
    return emitOpError("needs a_scale or b_scale");
  for (TypedValue<FragType> scale : {getAScale(), getBScale()})
    if (scale && getK() >= scale.getType().getColumns())
      return emitOpError() << "has k " << getK() << "; allowed: below "
                           << scale.getType().getColumns();
  return success(
      succeeded(verifyRole(*this, "an input", getType(), Role::Acc)) &&
      succeeded(verifyFactor(*this, "a_scale", getAScale(), Role::PerRow, getType())) &&
      succeeded(verifyFactor(*this, "b_scale", getBScale(), Role::PerColumn, getType())));
}

LogicalResult AddOp::verify() {
  const FragType addend = getAddend().getType();
  if (failed(verifyRole(*this, "an input", getType(), Role::Acc)))
    return failure();
  if (addend.isFactor() && addend.getColumnBlock() == kWholeAxis)
    return verifyFactor(*this, "the addend", getAddend(), addend.getRole(), getType());
  if (addend != getType())
    return emitOpError() << "adds " << addend << "; allowed: " << getType()
                         << ", or a value for each row or column with column_block = 0";
  return success();
}

} // namespace tilegemm::tile
