#include "tilegemm/Abi/LaunchPlan.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>

namespace tilegemm {
namespace {

Result<int64_t> workgroupsIn(std::span<const Axis> grid, const Shapes &shapes) {
  int64_t workgroups = 1;
  for (const Axis &axis : grid) {
    if (shapes.extent(axis) < 0)
      return fail("the grid depends on ", axis.size,
                  "; allowed: a size that some tensor's shape gives");
    workgroups = saturatingProduct(workgroups, shapes.extent(axis));
  }
  return workgroups;
}

} // namespace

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
  const Signature &signature = manifest.signature;
  const Result<int64_t> leading =
      signature.leadingGrid.empty() ? 0 : workgroupsIn(signature.leadingGrid, shapes);
  const Result<int64_t> others = workgroupsIn(signature.grid, shapes);
  TILEGEMM_TRY(leading);
  TILEGEMM_TRY(others);
  int64_t workgroups = *others + std::min(*leading, std::numeric_limits<int64_t>::max() - *others);
  if (manifest.workgroupsPerUnit != 0)
    workgroups = std::min(workgroups, int64_t{manifest.workgroupsPerUnit} * computeUnits);
  TILEGEMM_TRY(verifyGrid(workgroups, manifest.threads));
  return LaunchPlan{.workgroups = workgroups};
}

} // namespace tilegemm
