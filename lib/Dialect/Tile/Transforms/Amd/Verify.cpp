// What a kernel must be like before it can be distributed. It may have been written by hand.
#include "../Distribute/Distribution.h"
#include "AmdWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// The pass that should have dealt with `op` by now, if any.
StringRef missingPass(Operation *op, const Kernel &kernel) {
  auto isPlaced = [&](TypedValue<FragType> scale, bool inInstruction) {
    if (!scale)
      return true;
    return inInstruction ==
           (placeOf(scale.getType(), kernel.target, kernel.widened) == ScalePlace::Instruction);
  };
  if (auto mma = dyn_cast<MmaOp>(op);
      mma && !(isPlaced(mma.getAScale(), true) && isPlaced(mma.getBScale(), true)))
    return "tile-place-scales";
  if (auto scale = dyn_cast<ScaleOp>(op);
      scale && !(isPlaced(scale.getAScale(), false) && isPlaced(scale.getBScale(), false)))
    return "a tile.mma to take its E8M0 scales, and tile-place-scales";
  return "";
}

LogicalResult verifyDivides(Operation *op, FragType type, const Kernel &kernel) {
  const int atomRows = kernel.target.atom.rows;
  const int rowUnit = kernel.wavesAlong(type.getSide()) * atomRows * (type.getPacking() ? 2 : 1);
  const int columnUnit = type.getRole() == Role::Acc
                             ? kernel.config.wavesN * atomRows
                             : kernel.target.atom.k * std::max(type.getPacking(), 1);
  if (type.getRows() % rowUnit == 0 && type.getColumns() % columnUnit == 0)
    return success();
  return op->emitOpError() << "makes " << type << "; allowed with " << kernel.config.wavesM << "x"
                           << kernel.config.wavesN << " waves: multiples of " << rowUnit << "x"
                           << columnUnit;
}

LogicalResult verifyJoined(CopyOp copy, const Kernel &kernel) {
  const std::vector<CopyOp> group = copy.getGroup();
  const bool allMoved = llvm::all_of(group, [&](CopyOp member) {
    return isMoved(member.getRing().getType().getStagedTile(), kernel.target);
  });
  if (allMoved && std::ssize(group) <= kernel.config.waves())
    return success();
  return copy.emitOpError() << "is one of " << group.size() << " joined copies; allowed: up to "
                            << kernel.config.waves() << ", all made by a tensor mover";
}

LogicalResult verifyWholeCopy(CopyOp copy, const StagedTile &tile, const Kernel &kernel) {
  if (kernel.target.copyEngine != CopyEngine::LaneLoads)
    return copy.emitOpError() << "fills a ring with whole_row; allowed on " << kernel.target.name
                              << ": a ring of slots";
  const std::optional<int64_t> k = getConstantIntValue(matrixOf(copy.getView()).getColumns());
  if (!k || llvm::divideCeilSigned(*k, tile.kBlock) != tile.wholeRow)
    return copy.emitOpError() << "copies rows of "
                              << (k ? concat(llvm::divideCeilSigned(*k, tile.kBlock))
                                    : "any number of")
                              << " scales; allowed by the ring's whole_row: " << tile.wholeRow;
  return success();
}

LogicalResult verifyCopy(CopyOp copy, const Kernel &kernel) {
  if (copy.getJoined() && failed(verifyJoined(copy, kernel)))
    return failure();
  const StagedTile tile = copy.getRing().getType().getStagedTile();
  if (auto pair = copy.getView().getDefiningOp<PairRowsOp>();
      pair && (pair.getRun() != kernel.config.tileN / 2 || copy.getRow() % pair.getRun() != 0 ||
               (tile.rows != pair.getRun() && tile.rows != 2 * pair.getRun()) ||
               (isMoved(tile, kernel.target) && !llvm::isPowerOf2_32(tile.rows))))
    return copy.emitOpError() << "copies " << tile.rows << " rows in runs of " << pair.getRun()
                              << "; allowed on " << kernel.target.name
                              << ": one or both halves of the tile, and for a TDM a power of two";
  if (tile.wholeRow != 0 && failed(verifyWholeCopy(copy, tile, kernel)))
    return failure();
  auto loop = dyn_cast<scf::ForOp>(copy->getParentOp());
  if (copy.getAhead() == 0 && loop && loop.getOps<scf::ForOp>().empty() &&
      copy.getStep() != loop.getInductionVar() && isScaleStorage(tile.storage) &&
      scaleSlot(tile, kernel.target, kernel.config.waves()).stepsPerSpan > 1)
    return copy.emitOpError(
        "has ahead 0 from a step of its own; allowed for scales that are fetched "
        "several steps at a time: the loop's variable as the step");
  return success();
}

LogicalResult verifyPacking(ReadOp read, const Kernel &kernel) {
  const int packing = read.getType().getPacking();
  if (packing == 0)
    return success();
  const int allowed =
      scaleSlot(read.getRing().getType().getStagedTile(), kernel.target, kernel.config.waves())
          .packing();
  if (packing == allowed)
    return success();
  return read.emitOpError() << "has packing " << packing << "; allowed by its ring: " << allowed;
}

/// Rings may share memory only if no loop uses both.
LogicalResult verifyPlaces(const Kernel &kernel) {
  auto endOf = [&](RingOp ring) {
    return ringAddressOf(ring) +
           int64_t{ring.getType().getDepth()} *
               slotBytes(ring.getType().getStagedTile(), kernel.target, kernel.config.waves());
  };
  auto usedTogether = [](RingOp first, RingOp second) {
    return llvm::any_of(first->getUsers(), [&](Operation *user) {
      return isa<scf::ForOp>(user->getParentOp()) &&
             llvm::any_of(second->getUsers(),
                          [&](Operation *other) { return other->getBlock() == user->getBlock(); });
    });
  };
  const SmallVector<RingOp> rings = kernel.all<RingOp>();
  for (RingOp ring : rings) {
    int64_t limit = declaredSharedBytes(kernel);
    for (RingOp other : rings)
      if (other != ring && ringAddressOf(other) >= ringAddressOf(ring) && usedTogether(ring, other))
        limit = std::min<int64_t>(limit, ringAddressOf(other));
    if (endOf(ring) > limit)
      return ring.emitOpError() << "ends at byte " << endOf(ring)
                                << "; allowed by the next ring and tile.shared_bytes: " << limit
                                << ". Leave its address to tile-allocate-shared";
  }
  return success();
}

} // namespace

LogicalResult verifyReady(const Kernel &kernel) {
  if (failed(verifyLowered(kernel)))
    return failure();
  for (Operation *op : kernel.all<Operation *>()) {
    if (const StringRef pass = missingPass(op, kernel); !pass.empty())
      return emitLacks(op, pass + " first");
    for (const Type type : op->getResultTypes())
      if (auto frag = dyn_cast<FragType>(type); frag && failed(verifyDivides(op, frag, kernel)))
        return failure();
    if (auto copy = dyn_cast<CopyOp>(op); copy && failed(verifyCopy(copy, kernel)))
      return failure();
    if (auto read = dyn_cast<ReadOp>(op); read && failed(verifyPacking(read, kernel)))
      return failure();
    if (auto read = dyn_cast<ReadOp>(op);
        read && read.getRing().getType().getWholeRow() != 0 && !copyBeside(read))
      return emitLacks(op, "a copy to its ring in the same block, whose view comes before it");
  }
  return verifyPlaces(kernel);
}

} // namespace tilegemm::tile
