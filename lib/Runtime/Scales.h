// What the shape of a scale tensor means.
#pragma once

#include "tilegemm/Runtime/Call.h"

namespace tilegemm {

/// The operand that a scale belongs to.
struct ScaledOperand {
  const OperandArguments &arguments;
  int rank;
  bool isTransposed; ///< K is the second axis from the end.
  int64_t rows;
  const Scale *preferred; ///< Settles a choice between equal readings. May be null.
};

/// Reads the sizes and the kind from `call`, and sets the scale's arguments there.
Result<Scale> describeScale(const Tensor &tensor, const ScaledOperand &operand, Call &call);

} // namespace tilegemm
