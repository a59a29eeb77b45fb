// The grid and the workspace of one launch.
#pragma once

#include "tilegemm/Abi/Manifest.h"
#include "tilegemm/Abi/Shapes.h"

namespace tilegemm {

struct LaunchPlan {
  int64_t workgroups = 0;   ///< The grid, along x. 0 means that there is nothing to launch.
  int64_t counterBytes = 0; ///< Cleared on the stream before each launch.
  int64_t partialsOffset = 0;
  int64_t workspaceBytes = 0;
};

/// Refuses a grid whose workgroups or threads do not fit 32-bit arithmetic.
Result<> verifyGrid(int64_t workgroups, int threads);

/// By the signature's own rule, for a kernel whose op plans no launch. `shapes` has matched every
/// tensor.
Result<LaunchPlan> planLaunch(const KernelManifest &manifest, const Shapes &shapes,
                              int computeUnits);

} // namespace tilegemm
