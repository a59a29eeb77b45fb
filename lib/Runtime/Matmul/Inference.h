// The two halves of `describe`, for callers that find a kernel between them.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

/// Fills in the problem and the sizes, and gathers the tensors in `binding`. It checks only what it
/// needs for that, so the problem may be one that `verifyProblem` refuses.
Result<> infer(const Matmul &matmul, const Problem *preferred, Description &description);

/// Checks the tensors that `infer` gathered. `signature` is that of a valid problem like theirs.
Result<> bindInferred(const Signature &signature, Description &description);

/// Verifies the inferred problem, and binds the tensors to its own signature.
Result<> verifyInferred(Description &description);

/// Refuses a tensor too large for the 31-bit offsets with which a tile takes rows from all over it.
Result<> verifyScatteredRows(const Problem &problem, const Binding &binding);

/// Takes a kernel that assumes less alignment than the tensors have for one made for them.
void weakenTo(const Problem &kernel, Problem &problem);

/// A signature that lacks only the arguments.
inline Signature tensorSignatureOf(const Problem &problem) {
  return {.sizes = sizesOf(problem), .tensors = tensorsOf(problem)};
}

} // namespace tilegemm
