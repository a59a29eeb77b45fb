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

/// Whether this is the error by which the check of resources refuses a kernel that spills.
bool reportsSpill(mlir::Diagnostic &diagnostic);

} // namespace tilegemm
