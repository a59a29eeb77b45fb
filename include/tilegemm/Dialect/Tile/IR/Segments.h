// Reads the generic form of an op that has gained operand groups since the text was printed.
#pragma once

#include "mlir/IR/ODSSupport.h"

#include <array>

namespace tilegemm {

/// An op's generated code reads `operandSegmentSizes` through this name, and prefers this overload
/// to MLIR's, which insists on every size. New groups go last, so the sizes that are missing are 0.
template <size_t N>
mlir::LogicalResult convertFromAttribute(std::array<int32_t, N> &sizes, mlir::Attribute attribute,
                                         llvm::function_ref<mlir::InFlightDiagnostic()> emitError) {
  const auto given = llvm::dyn_cast<mlir::DenseI32ArrayAttr>(attribute);
  const size_t count = given ? std::min<size_t>(given.size(), N) : N;
  sizes.fill(0);
  return mlir::convertFromAttribute(llvm::MutableArrayRef(sizes.data(), count), attribute,
                                    emitError);
}

} // namespace tilegemm
