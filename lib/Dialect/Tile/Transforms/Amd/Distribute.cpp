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
