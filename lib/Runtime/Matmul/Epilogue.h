// What a caller's options and named tensors say about a matmul's epilogue.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

/// Null if the list lacks it.
const Tensor *findNamed(const Matmul &matmul, std::string_view name);

/// For `out`, or an input with a value for each element: see `Problem::outAlignment`.
int alignmentOfRows(const Tensor &tensor, int64_t columns);

/// All but the inputs.
Result<> inferEpilogueOptions(const Matmul &matmul, const Problem *preferred, Epilogue &epilogue);

/// Adds the list's tensors to the description, whose sizes and options are known.
Result<> inferNamedTensors(const Matmul &matmul, const Problem *preferred,
                           Description &description);

} // namespace tilegemm
