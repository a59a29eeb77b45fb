// The gemm dialect.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Dialect/Tile/IR/Segments.h"
#include "tilegemm/Dialect/Tile/IR/Tile.h"
#include "tilegemm/Ops/Moe/Stage.h"
#include "tilegemm/Ops/Quantize/Kernel.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilegemm {

/// For `gemm::SignatureAttr`.
llvm::hash_code hash_value(const Signature &signature); // NOLINT(readability-identifier-naming)

} // namespace tilegemm

#include "tilegemm/Dialect/Gemm/IR/GemmDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmAttrs.h.inc"
#define GET_OP_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmOps.h.inc"

namespace tilegemm::gemm {

constexpr llvm::StringLiteral kArgumentAttr = "gemm.argument";
constexpr llvm::StringLiteral kSignatureAttr = "gemm.signature";

/// The type that a kernel takes `argument` as.
mlir::Type argumentType(mlir::MLIRContext *context, Field field);
mlir::Type argumentType(mlir::MLIRContext *context, Argument argument);

/// What each of a kernel's arguments stands for. Reports an error if one does not say.
mlir::FailureOr<std::vector<KernelArgument>> declaredArguments(mlir::gpu::GPUFuncOp kernel);

/// The memref that holds a tensor of a signature. Its launch sizes are dynamic.
mlir::MemRefType memrefFor(mlir::MLIRContext *context, const TensorSpec &tensor,
                           const std::vector<Size> &sizes);

/// Parses the text of one block into `region`, or reports why it cannot.
mlir::LogicalResult parseEpilogueText(mlir::MLIRContext *context, llvm::StringRef text,
                                      mlir::Region &region);

/// The op for a verified problem, on the tensors of its signature. It has no region.
MatmulOp createOp(mlir::ImplicitLocOpBuilder &builder, const Problem &problem,
                  const llvm::StringMap<mlir::Value> &tensors);
MoeStageOp createOp(mlir::ImplicitLocOpBuilder &builder, const StageKernel &kernel,
                    const llvm::StringMap<mlir::Value> &tensors);

/// A module with one function, which holds the `gemm.matmul` for a verified problem. Null, after
/// a diagnostic, if the text of its epilogue is bad.
mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext *context, const Problem &problem);
/// The same for a `gemm.quantize`.
mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext *context,
                                              const QuantizeKernel &kernel);
/// The same for a `gemm.moe_stage`.
mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext *context,
                                              const StageKernel &kernel);

} // namespace tilegemm::gemm
