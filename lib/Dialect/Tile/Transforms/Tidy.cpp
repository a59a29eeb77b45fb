#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_TIDYPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

LogicalResult tidy(const Kernel &kernel) {
  kernel.function.walk([](scf::ForOp loop) { moveLoopInvariantCode(loop); });
  IRRewriter rewriter(kernel.function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel.function);
  return success();
}

struct Tidy : impl::TidyPassBase<Tidy> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), tidy)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
