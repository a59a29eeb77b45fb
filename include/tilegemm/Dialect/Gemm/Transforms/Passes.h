// The passes that go between a gemm.matmul and its kernel.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace tilegemm::gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

/// Adds a `gpu.module` to the symbol table around `op`, with an empty kernel that takes
/// `arguments`.
mlir::gpu::GPUFuncOp declareKernel(mlir::Operation *op, llvm::StringRef name,
                                   llvm::ArrayRef<KernelArgument> arguments);

/// The kernel that `op` names. Reports an error if there is none.
mlir::FailureOr<mlir::gpu::GPUFuncOp> findKernel(MatmulOp op);

/// The configs that `op` may take, from the best: the tuning file's if nothing is requested, then
/// the cost model's.
Result<std::vector<KernelConfig>> rankConfigsFor(MatmulOp op, const Target &target,
                                                 const ConfigRequest &request);

/// What each of a kernel's arguments stands for. Reports an error if one does not say.
mlir::FailureOr<std::vector<KernelArgument>> declaredArguments(mlir::gpu::GPUFuncOp kernel);
/// The same in version 0.1's terms, for a plain product.
mlir::FailureOr<std::vector<Argument>> argumentsOf(mlir::gpu::GPUFuncOp kernel);

} // namespace tilegemm::gemm
