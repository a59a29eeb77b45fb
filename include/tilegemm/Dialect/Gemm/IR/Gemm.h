// The gemm dialect.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Dialect/Gemm/IR/OperandType.h"
#include "tilegemm/Dialect/Tile/IR/Segments.h"
#include "tilegemm/Dialect/Tile/IR/Tile.h"
#include "tilegemm/Ops/Moe/Stage.h"
#include "tilegemm/Ops/Quantize/Kernel.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

namespace tilegemm {

/// For `gemm::SignatureAttr`.
llvm::hash_code hash_value(const Signature &signature); // NOLINT(readability-identifier-naming)

namespace gemm {

using NamedTensors =
    llvm::SmallVector<std::pair<llvm::StringRef, mlir::TypedValue<mlir::ShapedType>>>;

/// Null if there is none of that name.
mlir::TypedValue<mlir::ShapedType> findTensor(const NamedTensors &tensors, llvm::StringRef name);

/// The results of an op that has these destinations: one for each that is a tensor.
llvm::SmallVector<mlir::Type> tensorTypesOf(mlir::ValueRange destinations);

} // namespace gemm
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

/// An operand's own type, or for a tensor that of a dense buffer.
mlir::MemRefType bufferTypeOf(mlir::Value tensor);

/// Refuses a memory space, or a static offset or stride, that no launch would accept for `tensor`.
/// The shape is taken to be right.
Result<> verifyBuffer(const TensorSpec &tensor, mlir::MemRefType type);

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
