#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_UNROLLSTEPSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

constexpr int kUnrolledSteps = 4;
constexpr int kLeastUnrolledWidth = 96;

/// Unrolled, a step's addresses are ready before it starts. That pays where a step is one wide
/// instruction. With two, ptxas overlaps the steps until it spills.
bool paysOff(scf::ForOp loop, const KernelConfig &config) {
  const GroupLayout layout = groupLayout(config);
  return llvm::hasSingleElement(loop.getOps<GroupMmaOp>()) && layout.chunk == layout.width &&
         layout.width >= kLeastUnrolledWidth && isZeroInteger(loop.getLowerBound()) &&
         isOneInteger(loop.getStep());
}

/// tile-distribute-groups hid the number of steps behind an anchor, since no step may become
/// straight code. It is shown to the unroller only where that spares the loop for the remainder.
void unroll(scf::ForOp loop) {
  auto hidden = loop.getUpperBound().getDefiningOp<AnchorOp>();
  const int64_t steps = hidden ? getConstantIntValue(hidden.getValue()).value_or(0) : 0;
  if (steps <= kUnrolledSteps)
    return;
  const bool isExact = steps % kUnrolledSteps == 0;
  if (isExact)
    loop.setUpperBound(hidden.getValue());
  (void)loopUnrollByFactor(loop, kUnrolledSteps);
  if (isExact)
    loop.setUpperBound(hidden);
}

LogicalResult unrollSteps(const Kernel &kernel) {
  for (const scf::ForOp loop : kernel.all<scf::ForOp>())
    if (paysOff(loop, kernel.config))
      unroll(loop);
  return success();
}

struct UnrollSteps : impl::UnrollStepsPassBase<UnrollSteps> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Nvidia, unrollSteps)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
