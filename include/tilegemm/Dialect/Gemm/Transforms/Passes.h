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

/// Lets one-shot bufferization take the ops on tensors. `registerDialects` calls it.
void registerBufferizableOpInterfaceExternalModels(mlir::DialectRegistry &registry);

/// Adds a `gpu.module` to the symbol table around `op`, with an empty kernel that takes
/// `arguments`.
mlir::gpu::GPUFuncOp declareKernel(mlir::Operation *op, llvm::StringRef name,
                                   llvm::ArrayRef<KernelArgument> arguments);

/// The name by which an op refers to a kernel.
mlir::SymbolRefAttr referenceTo(mlir::gpu::GPUFuncOp kernel);

/// Completes `manifest` with what the kernel and its module say, and puts it on the kernel. The
/// caller gives the signature, and the op if there is one.
mlir::LogicalResult writeManifest(mlir::gpu::GPUFuncOp kernel, KernelManifest manifest);

/// The kernel that `op` names. Reports an error if there is none.
mlir::FailureOr<mlir::gpu::GPUFuncOp> findKernel(MatmulOp op);

/// Whether `op` names a kernel that has left the tile dialect already, as in a pipeline's output.
bool namesLoweredKernel(MatmulOp op);

/// Gives `op` this `expected_m`, if that is not 0, it has none, and only a launch knows its M.
void assumeRows(MatmulOp op, int64_t expectedM);

/// Equal for two ops only if they get the same configs from `rankConfigsFor`.
std::string choiceKey(MatmulOp op);

/// A remark on why `op` has its config. `ranked` is from `rankConfigsFor`.
void explainConfig(MatmulOp op, const Target &target, const ConfigRequest &request,
                   llvm::ArrayRef<KernelConfig> ranked);

/// The configs that `op` may take, from the best: the tuning file's if nothing is requested, then
/// the cost model's.
Result<std::vector<KernelConfig>> rankConfigsFor(MatmulOp op, const Target &target,
                                                 const ConfigRequest &request);

/// `declaredArguments` in version 0.1's terms, for a plain product.
mlir::FailureOr<std::vector<Argument>> argumentsOf(mlir::gpu::GPUFuncOp kernel);

} // namespace tilegemm::gemm
