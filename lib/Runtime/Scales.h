// What the shape of a scale tensor means.
#pragma once

#include "tilegemm/Runtime/Call.h"

namespace tilegemm {

/// Reads the sizes and the kind from `call`, and sets both scales and their arguments there.
/// `preferred`, which may be null, settles a choice between readings that mean the same.
Result<> describeScales(const Matmul &matmul, const Problem *preferred, Call &call);

} // namespace tilegemm
