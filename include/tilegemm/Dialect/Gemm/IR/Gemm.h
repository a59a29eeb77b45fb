// The gemm dialect.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Dialect/Tile/IR/Segments.h"
#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/BuiltinOps.h"

#include "tilegemm/Dialect/Gemm/IR/GemmDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmAttrs.h.inc"
#define GET_OP_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmOps.h.inc"

namespace tilegemm::gemm {

constexpr llvm::StringLiteral kArgumentAttr = "gemm.argument";

/// The type that a kernel takes `argument` as.
mlir::Type argumentType(mlir::MLIRContext *context, Field field);
mlir::Type argumentType(mlir::MLIRContext *context, Argument argument);

/// The memref that holds a tensor of a signature. Its launch sizes are dynamic.
mlir::MemRefType memrefFor(mlir::MLIRContext *context, const TensorSpec &tensor,
                           const std::vector<Size> &sizes);

/// Parses the text of one block into `region`, or reports why it cannot.
mlir::LogicalResult parseEpilogueText(mlir::MLIRContext *context, llvm::StringRef text,
                                      mlir::Region &region);

/// A module with one function, which holds the `gemm.matmul` for a verified problem. Null, after
/// a diagnostic, if the text of its epilogue is bad.
mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext *context, const Problem &problem);

} // namespace tilegemm::gemm
