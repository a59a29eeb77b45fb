// The passes that make code objects.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilegemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilegemm/Target/Passes.h.inc"

/// The property of a `#gpu.object` that marks it as made by `tile-serialize`.
constexpr llvm::StringLiteral kProducerProperty = "tilegemm";

} // namespace tilegemm
