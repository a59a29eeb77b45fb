// What the shape of a scale tensor means.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

/// Sets both scales of the problem, whose sizes are known, and gives their tensors the axes of its
/// signature. `preferred`, which may be null, settles a choice between readings that mean the same.
Result<> inferScales(const Matmul &matmul, const Problem *preferred, Description &description);

/// An operand that is not a matmul's own, with K along its last axis.
struct OtherOperand {
  const char *name, *scaleName, *scalingName, *rowAxis;
  const Tensor &tensor;
};

/// Reads its scale by the same rules, and warns at once if that has two readings. A scale that is
/// not shuffled gets three axes: groups, rows and K.
Result<std::optional<Scale>> inferScale(const OtherOperand &operand, const char *scaling,
                                        Tensor *scale);

} // namespace tilegemm
