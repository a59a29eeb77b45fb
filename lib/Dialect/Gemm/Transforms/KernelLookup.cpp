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

FailureOr<std::vector<Argument>> argumentsOf(gpu::GPUFuncOp kernel) {
  std::vector<Argument> arguments;
  for (unsigned index = 0; index < kernel.getNumArguments(); ++index) {
    auto name = kernel.getArgAttrOfType<StringAttr>(index, kArgumentAttr);
    const Result<Argument> argument = parseName<Argument>(
        name ? name.getValue() : "", concat("gemm.argument of argument ", index));
    if (!argument)
      return kernel.emitOpError(argument.error().message);
    arguments.push_back(*argument);
  }
  return arguments;
}

} // namespace tilegemm::gemm
