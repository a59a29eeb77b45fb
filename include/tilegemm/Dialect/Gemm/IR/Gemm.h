// The gemm dialect.
#pragma once

#include "tilegemm/Dialect/Tile/IR/Tile.h"
#include "tilegemm/Config/Manifest.h"

#include "mlir/IR/BuiltinOps.h"

#include "tilegemm/Dialect/Gemm/IR/GemmDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmAttrs.h.inc"
#define GET_OP_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmOps.h.inc"

namespace tilegemm::gemm {

constexpr llvm::StringLiteral kArgumentAttr = "gemm.argument";

/// The type that a kernel takes `argument` as.
mlir::Type argumentType(mlir::MLIRContext *context, Argument argument);

/// A module with one function, which holds the `gemm.matmul` for a verified problem.
mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext *context, const Problem &problem);

} // namespace tilegemm::gemm
