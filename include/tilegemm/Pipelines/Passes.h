// The passes that run a pipeline of their own.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilegemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilegemm/Pipelines/Passes.h.inc"

} // namespace tilegemm
