#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_ATTACHTARGETPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// `known_block_size` alone claims no module: upstream's outlining sets it on anybody's kernels.
bool usesTile(gpu::GPUModuleOp module) {
  const WalkResult walk = module.walk([](Operation *op) {
    const bool isOurs = op->hasAttr(kConfigAttr) || op->hasAttr(kWavesAttr) ||
                        isa_and_nonnull<TileDialect>(op->getDialect());
    return isOurs ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

struct AttachTarget : impl::AttachTargetPassBase<AttachTarget> {
  using Base::Base;

  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    if (!usesTile(module))
      return;
    const Result<const Target *> wanted = findTarget(target.getValue());
    if (!wanted) {
      module.emitError(wanted.error().message);
      return signalPassFailure();
    }
    if (const Target *named = targetOf(module); named && named != *wanted) {
      module.emitError() << "the kernel was written for " << named->name << ", but the target is "
                         << target.getValue();
      return signalPassFailure();
    }
    module->setAttr(kTargetAttr, StringAttr::get(&getContext(), target.getValue()));
  }
};

} // namespace
} // namespace tilegemm::tile
