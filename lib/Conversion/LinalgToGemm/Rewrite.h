// Builds the gemm.matmul of a plan, and checks that it will run.
#pragma once

#include "Plan.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

namespace tilegemm::fusion {

/// Remembers its answers, since a model has many equal products.
class TargetCheck {
public:
  explicit TargetCheck(const Target &target) : target(target) {}

  Result<> verify(gemm::MatmulOp op);

private:
  const Target &target;
  llvm::StringMap<Result<>> verdicts;
};

/// Puts the ops in front of `place`, or on a refusal leaves nothing. Gives the value for `root`,
/// which is null on memrefs.
Result<mlir::Value> buildMatmul(Trace &trace, const Plan &plan, mlir::Value root,
                                mlir::Operation *place, mlir::Location location,
                                TargetCheck &check);

} // namespace tilegemm::fusion
