// The inliner interface of both dialects.
#pragma once

#include "mlir/Transforms/InliningUtils.h"

namespace tilegemm {

/// None of our ops depends on the function that holds it.
struct InlinesEveryOp : mlir::DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  using DialectInlinerInterface::isLegalToInline;

  bool isLegalToInline(mlir::Operation *, mlir::Region *, bool, mlir::IRMapping &) const final {
    return true;
  }
};

} // namespace tilegemm
