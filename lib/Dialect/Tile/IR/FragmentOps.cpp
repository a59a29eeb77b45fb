#include "Verifiers.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {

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

LogicalResult verifyFactor(Operation *op, StringRef name, Value factor, Role role, FragType acc) {
  if (!factor)
    return success();
  auto type = cast<FragType>(factor.getType());
  return success(succeeded(verifyRole(op, name, type, role)) &&
                 succeeded(verifyEqual(op, "rows in " + name, type.getRows(),
                                       role == Role::PerRow ? acc.getRows() : acc.getColumns())));
}

ViewOp matrixOf(Value view) {
  Operation *op = view.getDefiningOp();
  if (isa_and_nonnull<GatherRowsOp, PairRowsOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return dyn_cast_or_null<ViewOp>(op);
}

RowOrder rowOrderOf(Value view) {
  if (view.getDefiningOp<GatherRowsOp>())
    return RowOrder::Gathered;
  return view.getDefiningOp<PairRowsOp>() ? RowOrder::Paired : RowOrder::Plain;
}

namespace {

bool isNarrow(ViewType type) { return type.getElementType().getIntOrFloatBitWidth() < 16; }

/// Whether the rows that `tile` takes to share a scale do.
bool sharesRows(Value view, int viewBlock, FragType tile) {
  auto pair = view.getDefiningOp<PairRowsOp>();
  if (!pair || viewBlock <= 1 || tile.getRowBlock() == kWholeAxis)
    return tile.getRowBlock() == viewBlock;
  return std::gcd(std::gcd(viewBlock, pair.getDistance()), pair.getRun()) % tile.getRowBlock() == 0;
}

LogicalResult verifyIsMatrix(Operation *op, Value view) {
  if (view.getDefiningOp<ViewOp>())
    return success();
  return op->emitOpError("takes its view from elsewhere; allowed: the result of tile.view");
}

LogicalResult verifyViewHolds(Operation *op, TypedValue<ViewType> view, FragType tile) {
  if ((tile.getRole() == Role::Acc || !matrixOf(view)) && failed(verifyIsMatrix(op, view)))
    return failure();
  const ViewType type = view.getType();
  const bool matches =
      tile.getRole() == Role::Acc
          ? type.getStorage() == Storage::Rows && (isa<StoreOp>(op) || !isNarrow(type))
          : type.getElementType() == tile.getElementType() &&
                isScaleStorage(type.getStorage()) == tile.isFactor() &&
                sharesRows(view, type.getRowBlock(), tile) &&
                type.getColumnBlock() == tile.getColumnBlock();
  if (matches)
    return success();
  return op->emitOpError() << "has " << tile << ", which " << type << " does not hold";
}

LogicalResult verifyStoresScales(StoreOp store) {
  const ViewType view = store.getView().getType();
  const int block = view.getColumnBlock();
  if (view.getRowBlock() == 1 && block != kWholeAxis && store.getColumn() % block == 0 &&
      store.getValue().getType().getColumns() % block == 0)
    return verifyIsMatrix(store, store.getView());
  return store.emitOpError() << "stores " << store.getValue().getType() << " at column "
                             << store.getColumn() << " of " << view
                             << "; allowed for scales: whole blocks of one row";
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

LogicalResult GatherRowsOp::verify() {
  const Storage storage = getType().getStorage();
  if (storage == Storage::Columns || isShuffled(storage) || getType().getRowBlock() == kWholeAxis)
    return emitOpError() << "gathers from " << getType()
                         << "; allowed: rows, or unshuffled scales that differ between rows";
  return verifyIsMatrix(*this, getView());
}

LogicalResult PairRowsOp::verify() {
  const Storage storage = getType().getStorage();
  const int multiple = storage == Storage::Columns || storage == Storage::Tiled16
                           ? kChunkBytes
                           : (isShuffled(storage) ? kPairedRows : 1);
  if (getDistance() % multiple != 0 || getRun() % std::max(multiple, 8) != 0)
    return emitOpError() << "has distance " << getDistance() << " and run " << getRun()
                         << "; allowed with " << nameOf(storage) << " storage: multiples of "
                         << multiple << " and of " << std::max(multiple, 8);
  return verifyIsMatrix(*this, getView());
}

LogicalResult verifyFills(Operation *op, TypedValue<ViewType> view, RingType ring) {
  if (view.getType().getStorage() != ring.getStorage())
    return op->emitOpError() << "copies from " << nameOf(view.getType().getStorage())
                             << " storage; allowed by the ring: " << nameOf(ring.getStorage());
  auto pair = view.getDefiningOp<PairRowsOp>();
  const bool isOneRun = pair && ring.getTile().getRows() <= pair.getRun();
  if (const RowOrder order = isOneRun ? RowOrder::Plain : rowOrderOf(view);
      order != ring.getOrder())
    return op->emitOpError() << "copies " << nameOf(order)
                             << " rows; allowed by the ring: " << nameOf(ring.getOrder());
  return verifyViewHolds(op, view, ring.getTile());
}

LogicalResult LoadOp::verify() {
  const FragType type = getType();
  const bool alongK = type.getRole() != Role::Acc && type.getColumnBlock() != kWholeAxis;
  if (alongK != (getStep() != nullptr))
    return emitOpError() << "of " << type << (alongK ? " needs a step" : " cannot have a step");
  if (!type.isFactor() && type.getRole() != Role::Acc &&
      getView().getType().getAlignment() != kChunkBytes)
    return emitOpError() << "loads an operand from " << getView().getType()
                         << "; allowed: an alignment of " << kChunkBytes;
  if (type.getRole() != Role::Acc && failed(verifyEqual(*this, "as its column", getColumn(), 0)))
    return failure();
  return verifyViewHolds(*this, getView(), type);
}

LogicalResult StoreOp::verify() {
  const ViewType view = getView().getType();
  const bool storesScales = view.getStorage() == Storage::Strided;
  if (failed(verifyRole(*this, "a value", getValue().getType(), Role::Acc)) ||
      failed(storesScales ? verifyStoresScales(*this)
                          : verifyViewHolds(*this, getView(), getValue().getType())))
    return failure();
  if ((storesScales || isNarrow(view)) && getMode() != StoreMode::Overwrite)
    return emitOpError() << "has mode " << nameOf(getMode()) << "; allowed for " << view
                         << ": overwrite";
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
  return success(succeeded(verifyRing(*this, getRing())) &&
                 succeeded(verifyFills(*this, getView(), ring)));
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
