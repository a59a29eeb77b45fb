#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_ATTACHTARGETPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

struct AttachTarget : impl::AttachTargetPassBase<AttachTarget> {
  using Base::Base;

  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    if (llvm::none_of(module.getOps<gpu::GPUFuncOp>(),
                      [](gpu::GPUFuncOp function) { return function->hasAttr(kConfigAttr); }))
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
