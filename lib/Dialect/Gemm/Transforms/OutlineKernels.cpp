#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

LogicalResult outline(MatmulOp op) {
  if (op.getKernel())
    return success();
  if (!op.getConfig())
    return op.emitOpError("has no config; run gemm-select-config first");
  const KernelConfig config = op.getConfigAttr().getValue();
  const std::vector<Argument> arguments = kernelArguments(op.getProblem(), config);

  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  Operation *host = SymbolTable::getNearestSymbolTable(op);
  auto module = gpu::GPUModuleOp::create(builder, "tilegemm_kernels");
  SymbolTable(host).insert(module);
  if (isa<ModuleOp>(host))
    host->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());

  SmallVector<Type> types;
  for (const Argument argument : arguments)
    types.push_back(argumentType(op.getContext(), argument));
  builder.setInsertionPointToStart(module.getBody());
  auto kernel =
      gpu::GPUFuncOp::create(builder, kernelName(config), builder.getFunctionType(types, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  kernel->setAttr(tile::kConfigAttr, op.getConfigAttr());
  for (auto [index, argument] : llvm::enumerate(arguments))
    kernel.setArgAttr(index, kArgumentAttr, builder.getStringAttr(nameOf(argument)));
  builder.setInsertionPointToStart(&kernel.front());
  gpu::ReturnOp::create(builder);

  op.setKernelAttr(SymbolRefAttr::get(module.getNameAttr(), FlatSymbolRefAttr::get(kernel)));
  return success();
}

struct OutlineKernels : impl::OutlineKernelsPassBase<OutlineKernels> {
  void runOnOperation() override {
    if (getOperation().walk([](MatmulOp op) { return WalkResult(outline(op)); }).wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm
