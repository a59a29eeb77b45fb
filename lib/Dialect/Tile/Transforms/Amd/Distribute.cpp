#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "../Distribute/Distribution.h"
#include "AmdWave.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class AmdDistribution : public Distribution {
public:
  explicit AmdDistribution(const Kernel &kernel) : kernel(kernel) {
    if (!kernel.target.hasAccumulatorFile() || kernel.config.waves() > kernel.target.simdsPerUnit)
      return;
    for (scf::ForOp loop : kernel.all<scf::ForOp>())
      for (auto [initial, carried, result] :
           llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults()))
        if ((initial.getDefiningOp<ZeroOp>() || inAccumulatorFile.contains(initial)) &&
            llvm::all_of(carried.getUsers(), llvm::IsaPred<MmaOp>))
          inAccumulatorFile.insert_range(std::array<Value, 2>{initial, result});
  }

private:
  /// Without an anchor before the loop, LLVM splits accumulators into ordinary registers. Without
  /// one at each use, it copies all of them there as the loop ends. Either way it spills.
  Values anchored(AmdWave &wave, Value fragment, Values atoms) const {
    if (inAccumulatorFile.contains(fragment))
      for (Value &atom : atoms)
        atom = AnchorOp::create(wave, atom);
    return atoms;
  }

  LogicalResult expand(Operation *op) override {
    AmdWave wave(op, kernel, needsAnchor(op));
    auto pieces = [&](Value fragment) { return anchored(wave, fragment, piecesOf(fragment)); };
    auto store = dyn_cast<StoreOp>(op);
    if (store && store.getMode() == StoreMode::Staged) {
      storeStaged(wave, store, pieces(store.getValue()));
    } else if (auto mma = dyn_cast<MmaOp>(op)) {
      setPieces(mma, (kernel.widened ? distributeWidenedMma : distributeMma)(wave, mma, pieces));
    } else if (auto read = dyn_cast<ReadOp>(op)) {
      setPieces(read, read.getType().isFactor() ? distributeScaleRead(wave, read)
                                                : distributeRead(wave, read));
    } else if (failed(expandByLayout(wave, op, pieces))) {
      return failure();
    } else if (store) {
      // Left to itself, LLVM starts on every part at once and runs out of registers.
      FenceOp::create(wave);
    } else if (auto zero = dyn_cast<ZeroOp>(op)) {
      setPieces(zero, pieces(zero));
    }
    return success();
  }

  const Kernel &kernel;
  DenseSet<Value> inAccumulatorFile;
};

LogicalResult distribute(const Kernel &kernel) {
  if (failed(verifyReady(kernel)))
    return failure();
  for (CopyOp copy : kernel.all<CopyOp>()) {
    if (copy.getJoined())
      continue;
    const StagedTile tile = copy.getRing().getType().getStagedTile();
    if (tile.wholeRow != 0 && copy.getAhead() != 0)
      continue;
    AmdWave wave(copy, kernel, /*anchored=*/tile.wholeRow != 0);
    if (tile.wholeRow != 0)
      distributeWholeCopy(wave, copy);
    else if (isMoved(tile, kernel.target))
      distributeMovedCopies(wave, copy);
    else if (isScaleStorage(tile.storage))
      distributeScaleCopy(wave, copy);
    else
      distributeCopy(wave, copy);
  }
  return AmdDistribution(kernel).distribute(kernel);
}

struct Distribute : impl::DistributePassBase<Distribute> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Amd, distribute)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
