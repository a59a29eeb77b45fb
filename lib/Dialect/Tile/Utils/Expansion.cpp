#include "tilegemm/Dialect/Tile/Utils/Expansion.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile {

Expansion::Values Expansion::flatten(ValueRange values) {
  Values flat;
  for (const Value value : values)
    flat.append(isa<FragType>(value.getType()) ? piecesOf(value) : Values{value});
  return flat;
}

void Expansion::assign(ValueRange values, ValueRange flat, ValueRange like) {
  for (auto [value, twin] : llvm::zip_equal(values, like)) {
    const size_t count = flatten(twin).size();
    if (isa<FragType>(value.getType()))
      setPieces(value, flat.take_front(count));
    else
      value.replaceAllUsesWith(flat.front());
    flat = flat.drop_front(count);
  }
}

void Expansion::expandLoop(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  const Values initial = flatten(loop.getInitArgs());
  Builder builder(loop);
  auto expanded = scf::ForOp::create(builder, loop.getLowerBound(), loop.getUpperBound(),
                                     loop.getStep(), initial, nullptr, loop.getUnsignedCmp());
  expanded.getBody()->getOperations().splice(expanded.getBody()->end(),
                                             loop.getBody()->getOperations());
  loop.getInductionVar().replaceAllUsesWith(expanded.getInductionVar());
  assign(loop.getRegionIterArgs(), expanded.getRegionIterArgs(), loop.getInitArgs());
  assign(loop.getResults(), expanded.getResults(), loop.getInitArgs());
}

LogicalResult Expansion::run(const Kernel &kernel) {
  auto hasFragment = [](TypeRange types) { return llvm::any_of(types, llvm::IsaPred<FragType>); };
  SmallVector<Operation *> ops;
  for (Operation *op : kernel.all<Operation *>()) {
    const bool foreignArguments =
        !isa<scf::ForOp, CombineOp>(op) && llvm::any_of(op->getRegions(), [&](Region &region) {
          return llvm::any_of(region,
                              [&](Block &block) { return hasFragment(block.getArgumentTypes()); });
        });
    if (!foreignArguments && !hasFragment(op->getOperandTypes()) &&
        !hasFragment(op->getResultTypes()))
      continue;
    if (!isa<scf::ForOp, scf::YieldOp>(op) && !isa_and_nonnull<TileDialect>(op->getDialect()))
      return op->emitOpError("handles a fragment; allowed: only tile ops and scf.for");
    ops.push_back(op);
  }

  for (Operation *op : ops) {
    willUse(op);
    if (isa<scf::ForOp>(op)) {
      expandLoop(op);
    } else if (isa<scf::YieldOp>(op)) {
      const Values yielded = flatten(op->getOperands());
      Builder builder(op);
      scf::YieldOp::create(builder, yielded);
    } else if (failed(expand(op))) {
      return failure();
    }
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  return success();
}

} // namespace tilegemm::tile
