// What the shape of a scale tensor means.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

/// Sets both scales of the problem, whose sizes are known, and gives their tensors the axes of its
/// signature. `preferred`, which may be null, settles a choice between readings that mean the same.
Result<> inferScales(const Matmul &matmul, const Problem *preferred, Description &description);

} // namespace tilegemm
