// The tensors of an expert layer that --weights, --tensor and --experts take from checkpoints.
#pragma once

#include "Options.h"
#include "Safetensors.h"

namespace tilegemm {

/// Adds them to `tensors`, which are the problem file's own. The experts are stacked, and gate and
/// up projections that are stored apart become the halves of `gate_up`.
Result<> addLayerFromCheckpoint(const ProblemOptions &options, StoredTensors &tensors);

} // namespace tilegemm
