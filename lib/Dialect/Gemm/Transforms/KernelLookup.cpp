#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

using namespace mlir;

namespace tilegemm::gemm {

FailureOr<gpu::GPUFuncOp> findKernel(MatmulOp op) {
  if (!op.getKernel())
    return op.emitOpError("names no kernel; run gemm-outline-kernels first");
  auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(op, op.getKernelAttr());
  if (!kernel || !kernel.isKernel() || !kernel->hasAttr(tile::kConfigAttr))
    return op.emitOpError() << "names " << op.getKernelAttr()
                            << "; allowed: a gpu.func kernel that has a tile.config";
  return kernel;
}

bool namesLoweredKernel(MatmulOp op) {
  const SymbolRefAttr kernel = op.getKernelAttr();
  return kernel &&
         (SymbolTable::lookupNearestSymbolFrom<gpu::BinaryOp>(op, kernel.getRootReference()) ||
          SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(op, kernel));
}

FailureOr<std::vector<Argument>> argumentsOf(gpu::GPUFuncOp kernel) {
  const FailureOr<std::vector<KernelArgument>> declared = declaredArguments(kernel);
  if (failed(declared))
    return failure();
  std::vector<Argument> arguments;
  for (const KernelArgument &argument : *declared) {
    const Result<Argument> known = parseName<Argument>(argument.name(), kArgumentAttr.str());
    if (!known)
      return kernel.emitOpError(known.error().message);
    arguments.push_back(*known);
  }
  return arguments;
}

SymbolRefAttr referenceTo(gpu::GPUFuncOp kernel) {
  return SymbolRefAttr::get(kernel->getParentOfType<gpu::GPUModuleOp>().getNameAttr(),
                            FlatSymbolRefAttr::get(kernel));
}

gpu::GPUFuncOp declareKernel(Operation *op, StringRef name, ArrayRef<KernelArgument> arguments) {
  ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
  Operation *host = SymbolTable::getNearestSymbolTable(op);
  auto module = gpu::GPUModuleOp::create(builder, "tilegemm_kernels");
  SymbolTable(host).insert(module);
  if (isa<ModuleOp>(host))
    host->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());

  SmallVector<Type> types;
  for (const KernelArgument &argument : arguments)
    types.push_back(argumentType(op->getContext(), argument.field));
  builder.setInsertionPointToStart(module.getBody());
  auto kernel = gpu::GPUFuncOp::create(builder, name, builder.getFunctionType(types, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  for (auto [index, argument] : llvm::enumerate(arguments))
    kernel.setArgAttr(index, kArgumentAttr, builder.getStringAttr(argument.name()));
  builder.setInsertionPointToStart(&kernel.front());
  gpu::ReturnOp::create(builder);
  return kernel;
}

} // namespace tilegemm::gemm
