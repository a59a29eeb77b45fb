// MLIR parses, verifies and prints by recursion, so input that nests too deep overflows the stack.
#pragma once

#include "tilegemm/Support/Result.h"

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace tilegemm {

/// How deep regions, attributes, types and expressions may lie within each other.
constexpr int kMaxNesting = 1000;

/// Checks text without parsing it. Any other mistake is left to the parser.
Result<> verifyTextNesting(llvm::MemoryBufferRef text);

/// Checks text, or bytecode in the dialects of `registry`.
Result<> verifyNesting(llvm::MemoryBufferRef input, const mlir::DialectRegistry &registry);

} // namespace tilegemm
