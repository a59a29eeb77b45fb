// The parts of the ops' syntax that their assembly formats leave to C++.
#pragma once

#include "mlir/IR/OpImplementation.h"

namespace tilegemm::gemm {

/// `with(name = %tensor : type, ...)`, or nothing.
mlir::ParseResult
parseNamedTensors(mlir::OpAsmParser &parser,
                  llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &tensors,
                  llvm::SmallVectorImpl<mlir::Type> &types, mlir::ArrayAttr &names);
void printNamedTensors(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::OperandRange tensors,
                       mlir::TypeRange types, mlir::ArrayAttr names);

/// `epilogue {...}`, or nothing.
mlir::ParseResult parseEpilogue(mlir::OpAsmParser &parser,
                                llvm::SmallVectorImpl<std::unique_ptr<mlir::Region>> &regions);
void printEpilogue(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                   llvm::MutableArrayRef<mlir::Region> regions);

} // namespace tilegemm::gemm
