// The file that --tune adds to. Several runs may add to one file at once.
#pragma once

#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"

#include <span>

namespace tilegemm::bench {

/// Refuses a file that `addToTuningFile` would refuse.
Result<> verifyTuningFile(const std::string &path);

/// Keeps what the file holds now, which another run may have added to. It may be missing or empty.
Result<> addToTuningFile(const std::string &path, std::span<const TunedConfig> entries);

} // namespace tilegemm::bench
