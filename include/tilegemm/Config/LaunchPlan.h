// The path that version 0.1 gave this header, and its call for that version's manifest.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Ops/Matmul/LaunchPlan.h"

namespace tilegemm {

Result<LaunchPlan> planLaunch(const Manifest &manifest, const Sizes &sizes, int computeUnits);

} // namespace tilegemm
