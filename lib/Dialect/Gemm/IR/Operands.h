// What the ops share in reading and checking their operands.
#pragma once

#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

namespace tilegemm::gemm {

/// Leaves out the tensors that are null.
void appendTensors(NamedTensors &tensors,
                   llvm::ArrayRef<std::pair<llvm::StringRef, mlir::Value>> more);

/// The tensors behind `with`. `names` may be null.
NamedTensors namedTensorsOf(mlir::ArrayAttr names, mlir::ValueRange tensors);

/// The rules for mixing tensors with memrefs.
mlir::LogicalResult verifyTensorForm(mlir::DestinationStyleOpInterface op,
                                     const NamedTensors &tensors);

} // namespace tilegemm::gemm
