#include "Distribution.h"

#include "Epilogue.h"
#include "Factors.h"
#include "Results.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

Wave::Values zeros(Wave &wave, FragType type) {
  const FragLayout layout = wave.layoutOf(type);
  Type piece = wave.getF32Type();
  if (layout.pieceSize > 1)
    piece = VectorType::get(layout.pieceSize, piece);
  return Wave::Values(layout.pieces.size(), wave.zero(piece));
}

Wave::Values loadFragment(Wave &wave, LoadOp load) {
  if (load.getType().isFactor())
    return loadFactors(wave, load);
  return ResultWindow(wave, load.getView(), load.getType(), {load.getRow(), load.getColumn()})
      .load();
}

void storeFragment(Wave &wave, StoreOp store, const Wave::Values &pieces) {
  ResultWindow window(wave, store.getView(), store.getValue().getType(),
                      {store.getRow(), store.getColumn()});
  if (isScaleStorage(store.getView().getType().getStorage()))
    window.storeScales(pieces);
  else
    window.store(pieces, store.getMode());
}

StringRef missingPass(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op); load && load.getStep())
    return "tile-stage-operands";
  if (isa<RingOp, ScratchOp>(op) && !op->getAttr("address"))
    return "tile-allocate-shared";
  return isa<ForEachWorkOp>(op) ? "tile-lower-work" : "";
}

} // namespace

LogicalResult emitLacks(Operation *op, const Twine &what) {
  return op->emitOpError() << "cannot be distributed; it needs " << what;
}

LogicalResult verifyLowered(const Kernel &kernel) {
  for (Operation *op : kernel.all<Operation *>())
    if (const StringRef pass = missingPass(op); !pass.empty())
      return emitLacks(op, pass + " first");
  return success();
}

LogicalResult Distribution::expandByLayout(Wave &wave, Operation *op, PiecesOf piecesOf) {
  auto give = [&](Values pieces) {
    setPieces(op->getResult(0), std::move(pieces));
    return success();
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](ZeroOp zero) { return give(zeros(wave, zero.getType())); })
      .Case([&](ScaleOp scale) { return give(distributeScale(wave, scale, piecesOf)); })
      .Case([&](AddOp add) { return give(distributeAdd(wave, add, piecesOf)); })
      .Case([&](MapOp map) { return give(distributeMap(wave, map, piecesOf)); })
      .Case([&](LoadOp load) { return give(loadFragment(wave, load)); })
      .Case([&](StoreOp store) {
        storeFragment(wave, store, piecesOf(store.getValue()));
        return success();
      })
      .Case([&](PairColumnsOp pair) {
        Values gates, ups;
        const LogicalResult paired =
            distributePairs(wave, pair, piecesOf(pair.getInput()), gates, ups);
        setPieces(pair.getGate(), gates);
        setPieces(pair.getUp(), ups);
        return paired;
      })
      .Case([&](ReduceBlocksOp reduce) {
        const FailureOr<Values> maxima =
            distributeReduction(wave, reduce, piecesOf(reduce.getInput()));
        return succeeded(maxima) ? give(*maxima) : failure();
      })
      .Default([&](Operation *) {
        return op->emitOpError() << "has no instruction on " << wave.target.name;
      });
}

LogicalResult Distribution::distribute(const Kernel &kernel) {
  if (failed(run(kernel)))
    return failure();
  const SmallVector<Operation *> ops = kernel.all<Operation *>();
  for (Operation *op : llvm::reverse(ops)) {
    if (auto scratch = dyn_cast<ScratchOp>(op))
      scratch.replaceAllUsesWith(
          static_cast<Value>(Builder(op).i32(scratch.getAddress().value_or(0))));
    if (isa<CopyOp, FillOp, ViewOp, GatherRowsOp, PairRowsOp, RingOp, ScratchOp>(op) &&
        op->use_empty())
      op->erase();
  }
  return success();
}

} // namespace tilegemm::tile
