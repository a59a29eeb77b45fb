#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "Wave.h"
#include "tilegemm/Dialect/Tile/Utils/Expansion.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class Distribution : public Expansion {
public:
  explicit Distribution(const Kernel &kernel) : kernel(kernel) {
    if (!kernel.target.hasAccumulatorFile() || kernel.config.waves() > kernel.target.simdsPerUnit)
      return;
    for (scf::ForOp loop : kernel.all<scf::ForOp>())
      for (auto [initial, carried, result] :
           llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults()))
        if (initial.getDefiningOp<ZeroOp>() &&
            llvm::all_of(carried.getUsers(), llvm::IsaPred<MmaOp>))
          inAccumulatorFile.insert_range(std::array<Value, 2>{initial, result});
  }

private:
  /// Without an anchor before the loop, LLVM splits accumulators into ordinary registers. Without
  /// one at each use, it copies all of them there as the loop ends. Either way it spills.
  Values anchored(Wave &wave, Value fragment, Values atoms) const {
    if (inAccumulatorFile.contains(fragment))
      for (Value &atom : atoms)
        atom = AnchorOp::create(wave, atom);
    return atoms;
  }

  LogicalResult expand(Operation *op) override {
    Wave wave(op, kernel, /*anchored=*/isa<LoadOp, StoreOp>(op));
    auto pieces = [&](Value fragment) { return anchored(wave, fragment, piecesOf(fragment)); };
    if (auto store = dyn_cast<StoreOp>(op)) {
      distributeStore(wave, store, pieces(store.getValue()));
      return success();
    }
    setPieces(
        op->getResult(0),
        TypeSwitch<Operation *, Values>(op)
            .Case([&](ZeroOp zero) { return anchored(wave, zero, distributeZero(wave, zero)); })
            .Case([&](MmaOp mma) { return distributeMma(wave, mma, pieces); })
            .Case([&](ScaleOp scale) { return distributeScale(wave, scale, pieces); })
            .Case([&](AddOp add) { return distributeAdd(wave, add, pieces); })
            .Case([&](ReadOp read) {
              return read.getType().isFactor() ? distributeScaleRead(wave, read)
                                               : distributeRead(wave, read);
            })
            .Case([&](LoadOp load) {
              return load.getType().isFactor() ? distributeFactorLoad(wave, load)
                                               : distributeAccumulatorLoad(wave, load);
            }));
    return success();
  }

  const Kernel &kernel;
  DenseSet<Value> inAccumulatorFile;
};

/// The pass that should have dealt with `op` by now, if any.
StringRef missingPass(Operation *op, const Kernel &kernel) {
  auto isPlaced = [&](TypedValue<FragType> scale, bool inInstruction) {
    if (!scale)
      return true;
    return inInstruction == (placeOf(scale.getType(), kernel.target) == ScalePlace::Instruction);
  };
  if (auto load = dyn_cast<LoadOp>(op); load && load.getStep())
    return "tile-stage-operands";
  if (auto ring = dyn_cast<RingOp>(op); ring && !ring.getAddress())
    return "tile-allocate-shared";
  if (auto mma = dyn_cast<MmaOp>(op);
      mma && !(isPlaced(mma.getAScale(), true) && isPlaced(mma.getBScale(), true)))
    return "tile-place-scales";
  if (auto scale = dyn_cast<ScaleOp>(op);
      scale && !(isPlaced(scale.getAScale(), false) && isPlaced(scale.getBScale(), false)))
    return "a tile.mma to take its E8M0 scales, and tile-place-scales";
  return isa<ForEachWorkOp>(op) ? "tile-lower-work" : "";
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

LogicalResult verifyReady(const Kernel &kernel) {
  for (Operation *op : kernel.all<Operation *>()) {
    if (const StringRef pass = missingPass(op, kernel); !pass.empty())
      return op->emitOpError() << "cannot be distributed; it needs " << pass << " first";
    for (const Type type : op->getResultTypes())
      if (auto frag = dyn_cast<FragType>(type); frag && failed(verifyDivides(op, frag, kernel)))
        return failure();
    if (auto copy = dyn_cast<CopyOp>(op);
        copy && copy.getJoined() && failed(verifyJoined(copy, kernel)))
      return failure();
    auto read = dyn_cast<ReadOp>(op);
    if (!read || read.getType().getPacking() == 0)
      continue;
    const ScaleSlot slot =
        scaleSlot(read.getRing().getType().getStagedTile(), kernel.target, kernel.config.waves());
    if (slot.packing() != read.getType().getPacking())
      return read.emitOpError() << "has packing " << read.getType().getPacking()
                                << "; allowed by its ring: " << slot.packing();
  }
  return success();
}

LogicalResult distribute(const Kernel &kernel) {
  if (failed(verifyReady(kernel)))
    return failure();
  const SmallVector<CopyOp> copies = kernel.all<CopyOp>();
  for (CopyOp copy : copies) {
    if (copy.getJoined())
      continue;
    Wave wave(copy, kernel);
    const StagedTile tile = copy.getRing().getType().getStagedTile();
    if (isMoved(tile, kernel.target))
      distributeMovedCopies(wave, copy);
    else if (isScaleStorage(tile.storage))
      distributeScaleCopy(wave, copy);
    else
      distributeCopy(wave, copy);
  }
  // Reads look at their ring's copies.
  if (failed(Distribution(kernel).run(kernel)))
    return failure();
  for (CopyOp copy : copies)
    copy.erase();
  kernel.function.walk([](Operation *op) {
    if (isa<ViewOp, RingOp>(op) && op->use_empty())
      op->erase();
  });
  return success();
}

struct Distribute : impl::DistributePassBase<Distribute> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), distribute)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
