// What the passes that know of device memory share.
#pragma once

#include "tilegemm/Support/Names.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tilegemm {

enum class Memory : uint8_t { Host, Device };

template <>
struct Names<Memory> {
  static constexpr std::array all{"host", "device"};
};

inline bool accesses(mlir::Operation *op, mlir::Value buffer) {
  return mlir::hasEffect<mlir::MemoryEffects::Read>(op, buffer) ||
         mlir::hasEffect<mlir::MemoryEffects::Write>(op, buffer);
}

inline bool hasBuffer(mlir::TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<mlir::BaseMemRefType>);
}

/// The stream of the function that the builder is in, or the null stream.
mlir::Value streamAt(mlir::ImplicitLocOpBuilder &builder);

} // namespace tilegemm
