// The passes that go from one dialect to the next.
#pragma once

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilegemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilegemm/Conversion/Passes.h.inc"

} // namespace tilegemm
