// The passes for the code around the kernels.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilegemm {

/// Marks the argument of a function that its launches and copies are queued on.
constexpr llvm::StringLiteral kStreamAttr = "tilegemm.stream";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilegemm/Host/Passes.h.inc"

} // namespace tilegemm
