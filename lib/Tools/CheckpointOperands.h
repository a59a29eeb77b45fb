// The tensors that --weights, --tensor and --experts take from checkpoints.
#pragma once

#include "Options.h"
#include "Safetensors.h"

namespace tilegemm {

struct CheckpointSource {
  std::string path, pattern;
};

/// Reads [FILE:]PATTERN. Without a file, it is that of --checkpoint.
Result<CheckpointSource> parseSource(const ProblemOptions &options, const std::string &text);

/// Adds them to `tensors`, which are the problem file's own.
Result<> addCheckpointOperands(const ProblemOptions &options, Layout layout,
                               StoredTensors &tensors);

} // namespace tilegemm
