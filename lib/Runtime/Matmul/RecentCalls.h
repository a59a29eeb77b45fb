// A model makes the same few calls again and again, on tensors at other addresses. Each thread
// remembers the ones that it has checked, so that a repeat costs only a look-up.
#pragma once

#include "tilegemm/Runtime/Kernel.h"
#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

/// Fills in a description that is bound to the kernel which it gives.
using CheckCall = std::function<Result<const Kernel *>(Description &)>;

/// What `check` gives, or gave for a `matmul` that differed only in its addresses. `owner` is the
/// identity of what `check` takes its kernel from. The description lacks the problem, which the
/// kernel has.
Result<const Kernel *> checkOnce(const Identity &owner, const Matmul &matmul,
                                 Description &description, const CheckCall &check);

} // namespace tilegemm
