#include "tilegemm/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

LogicalResult verifyBodyArguments(Operation *op, TypeRange expected) {
  const TypeRange found = op->getRegion(0).getArgumentTypes();
  if (found == expected)
    return success();
  return op->emitOpError() << "has a body that takes (" << found << "); allowed: (" << expected
                           << ")";
}

LogicalResult verifyWorkItem(Operation *op, Value work) {
  auto argument = dyn_cast<BlockArgument>(work);
  if (argument && isa<ForEachWorkOp>(argument.getOwner()->getParentOp()))
    return success();
  return op->emitOpError("takes its work item from elsewhere; allowed: the argument of an "
                         "enclosing tile.for_each_work");
}

} // namespace

LogicalResult ForEachWorkOp::verify() {
  const bool grouped = getKind() != GroupKind::Dense, indexed = hasIndexTensor(getKind());
  if (getKind() == GroupKind::Batch && (getGroups() || getIndexType()))
    return emitOpError("of kind batch has an index tensor; allowed: only the number of groups");
  if (indexed != (getGroups() != nullptr) || grouped != (getGroupCount() != nullptr) ||
      indexed != getIndexType().has_value())
    return emitOpError() << "of kind " << nameOf(getKind()) << (grouped ? " needs" : " cannot have")
                         << " groups";
  if (!getCounters() != !getPartials())
    return emitOpError("needs both counters and partials, or neither");
  if (!llvm::isPowerOf2_32(getRowAlignment()) || !llvm::isPowerOf2_32(getKAlignment()))
    return emitOpError() << "has alignments " << getRowAlignment() << " and " << getKAlignment()
                         << "; allowed: powers of two";
  if ((*this)->getParentOfType<ForEachWorkOp>())
    return emitOpError("cannot be nested");
  return verifyBodyArguments(*this, WorkType::get(getContext()));
}

LogicalResult LocateOp::verify() { return verifyWorkItem(*this, getWork()); }

LogicalResult CombineOp::verify() {
  if (getPartials().empty())
    return emitOpError("needs an accumulator");
  for (Type type : getPartials().getTypes())
    if (cast<FragType>(type).getRole() != Role::Acc || type != getPartials().front().getType())
      return emitOpError() << "combines " << type << "; allowed: accumulators of one type";
  if (getBody()->walk([](BarrierOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return emitOpError("cannot hold a barrier, since its waves may run in different workgroups");
  return success(succeeded(verifyWorkItem(*this, getWork())) &&
                 succeeded(verifyBodyArguments(*this, getPartials().getTypes())));
}

LogicalResult IndexLoadOp::verify() {
  if (byteSize(getType()) > byteSize(getIndexType()))
    return emitOpError() << "gives " << getType() << "; allowed from " << getIndexType() << ": i32";
  return success();
}

LogicalResult GroupScanOp::verify() {
  if (getBody()->empty() || !isa<YieldOp>(getBody()->back()))
    return emitOpError("must end its body with tile.yield");
  const size_t yielded = cast<YieldOp>(getBody()->back()).getDetails().size();
  if (yielded != getDetails().size())
    return emitOpError() << "yields " << yielded << " details; allowed: " << getDetails().size();
  return verifyBodyArguments(*this, getCount().getType());
}

} // namespace tilegemm::tile
