#include "tilegemm/Abi/LaunchPlan.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>

namespace tilegemm {

Result<> verifyGrid(int64_t workgroups, int threads) {
  const int64_t most = std::min<int64_t>(std::numeric_limits<int32_t>::max(),
                                         std::numeric_limits<uint32_t>::max() / threads);
  if (workgroups > most)
    return fail("the launch needs ", workgroups, " workgroups of ", threads,
                " threads; allowed: at most ", most);
  return {};
}

Result<LaunchPlan> planLaunch(const KernelManifest &manifest, const Shapes &shapes,
                              int computeUnits) {
  int64_t workgroups = 1;
  for (const Axis &axis : manifest.signature.grid) {
    if (shapes.extent(axis) < 0)
      return fail("the grid depends on ", axis.size,
                  "; allowed: a size that some tensor's shape gives");
    workgroups = saturatingProduct(workgroups, shapes.extent(axis));
  }
  if (manifest.workgroupsPerUnit != 0)
    workgroups = std::min(workgroups, int64_t{manifest.workgroupsPerUnit} * computeUnits);
  TILEGEMM_TRY(verifyGrid(workgroups, manifest.threads));
  return LaunchPlan{.workgroups = workgroups};
}

} // namespace tilegemm
