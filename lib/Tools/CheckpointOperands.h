// The tensors that --weights, --tensor and --experts take from checkpoints.
#pragma once

#include "Options.h"
#include "Safetensors.h"

namespace tilegemm {

/// Adds them to `tensors`, which are the problem file's own.
Result<> addCheckpointOperands(const ProblemOptions &options, Layout layout,
                               StoredTensors &tensors);

} // namespace tilegemm
