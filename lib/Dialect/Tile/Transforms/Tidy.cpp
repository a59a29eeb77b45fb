#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_TIDYPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Whether `later` has, in each step of the loop, the value that `now` will have in the next.
bool isOneStepAhead(Value later, Value now, scf::ForOp loop) {
  Operation *laterOp = later.getDefiningOp(), *nowOp = now.getDefiningOp();
  if (now == loop.getInductionVar())
    return isa_and_nonnull<arith::AddIOp>(laterOp) && laterOp->getOperand(0) == now &&
           isOneInteger(laterOp->getOperand(1)) && isOneInteger(loop.getStep());
  if (loop.isDefinedOutsideOfLoop(now))
    return later == now;
  return isa_and_nonnull<arith::AddIOp, arith::MulIOp, arith::DivUIOp, arith::RemUIOp>(nowOp) &&
         laterOp && laterOp->getName() == nowOp->getName() &&
         isOneStepAhead(laterOp->getOperand(0), nowOp->getOperand(0), loop) &&
         isOneStepAhead(laterOp->getOperand(1), nowOp->getOperand(1), loop);
}

Value valueInFirstStep(OpBuilder &builder, Value value, scf::ForOp loop) {
  if (value == loop.getInductionVar())
    return loop.getLowerBound();
  if (loop.isDefinedOutsideOfLoop(value))
    return value;
  IRMapping first;
  for (const Value operand : value.getDefiningOp()->getOperands())
    first.map(operand, valueInFirstStep(builder, operand, loop));
  return builder.clone(*value.getDefiningOp(), first)->getResult(0);
}

using Addresses = SetVector<Value>;

Addresses readAddresses(scf::ForOp loop) {
  Addresses addresses;
  for (SharedReadOp read : loop.getOps<SharedReadOp>())
    if (!loop.isDefinedOutsideOfLoop(read.getAddress()))
      addresses.insert(read.getAddress());
  return addresses;
}

/// The terms of the reads' addresses that change from step to step.
Addresses slotOffsets(scf::ForOp loop) {
  Addresses offsets;
  for (const Value address : readAddresses(loop))
    if (auto sum = address.getDefiningOp<arith::AddIOp>())
      for (const Value term : sum->getOperands())
        if (!loop.isDefinedOutsideOfLoop(term) && term.getDefiningOp())
          offsets.insert(term);
  return offsets;
}

/// A step that reads ahead has worked out the next step's addresses already. Carrying them saves
/// the additions, and the stall when one overwrites what a matrix instruction has just read.
void carry(IRRewriter &rewriter, scf::ForOp loop, const Addresses &addresses) {
  SmallVector<Value> carried, initial, next;
  rewriter.setInsertionPoint(loop);
  for (const Value now : addresses) {
    const auto *later =
        llvm::find_if(addresses, [&](Value other) { return isOneStepAhead(other, now, loop); });
    if (later == addresses.end())
      continue;
    carried.push_back(now);
    initial.push_back(valueInFirstStep(rewriter, now, loop));
    next.push_back(*later);
  }
  if (carried.empty())
    return;
  (void)loop.replaceWithAdditionalYields(
      rewriter, initial, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument> arguments) {
        for (auto [address, argument] : llvm::zip_equal(carried, arguments))
          address.replaceAllUsesWith(argument);
        return next;
      });
}

/// To MLIR's CSE, any store or fence between two such ops might change the active lanes.
bool mergeCrossLaneOps(const Kernel &kernel) {
  bool merged = false;
  kernel.function.walk([&](Block *block) {
    llvm::DenseMap<size_t, Operation *> earlier;
    for (Operation &op : llvm::make_early_inc_range(*block)) {
      if (!readsOnlyActiveLanes(&op))
        continue;
      const size_t hash = OperationEquivalence::computeHash(
          &op, OperationEquivalence::directHashValue, OperationEquivalence::ignoreHashValue,
          OperationEquivalence::IgnoreLocations);
      const auto [first, isNew] = earlier.try_emplace(hash, &op);
      if (isNew || !OperationEquivalence::isEquivalentTo(first->second, &op,
                                                         OperationEquivalence::IgnoreLocations))
        continue;
      op.replaceAllUsesWith(first->second);
      op.erase();
      merged = true;
    }
  });
  return merged;
}

LogicalResult tidy(const Kernel &kernel) {
  kernel.function.walk([](scf::ForOp loop) { moveLoopInvariantCode(loop); });
  IRRewriter rewriter(kernel.function.getContext());
  do {
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, kernel.function);
  } while (mergeCrossLaneOps(kernel));
  kernel.function.walk([&](scf::ForOp loop) { carry(rewriter, loop, readAddresses(loop)); });
  if (kernel.spansBanks())
    kernel.function.walk([&](scf::ForOp loop) { carry(rewriter, loop, slotOffsets(loop)); });
  return success();
}

struct Tidy : impl::TidyPassBase<Tidy> {
  void runOnOperation() override {
    if (failed(forEachWaveKernel(getOperation(), tidy)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
