#include "tilegemm/Ops/Matmul/LaunchPlan.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <limits>

namespace tilegemm {
namespace {

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();
constexpr int64_t kPartialsAlignment = 256;

/// Every tile counts for at least one step, since even an empty K range has a result to store.
int64_t stepBound(const MatmulKernel &kernel, const Sizes &sizes, int64_t tiles) {
  int tileK = kernel.config.tileK;
  if (kernel.problem.kind == GroupKind::KOffsets)
    return saturatingProduct(tiles / sizes.groups, ceilDiv(sizes.k, tileK) + sizes.groups);
  return saturatingProduct(
      tiles, std::max<int64_t>(
                 ceilDiv(hasLaunchK(kernel.problem.kind) ? sizes.k : kernel.problem.k, tileK), 1));
}

} // namespace

int64_t rowTileBound(GroupKind kind, const KernelConfig &config, int rowAlignment,
                     const Sizes &sizes) {
  int64_t rows = int64_t{config.tileM} * config.clusterM;
  switch (kind) {
  case GroupKind::Dense:
  case GroupKind::Indices:
    return ceilDiv(sizes.m, rows);
  case GroupKind::Masked:
  case GroupKind::KOffsets:
  case GroupKind::Table:
  case GroupKind::Batch:
    return sizes.groups * ceilDiv(sizes.m, rows);
  case GroupKind::Offsets:
    break;
  }
  int64_t slack = rows - 1 + rowAlignment - 1;
  return (sizes.m + std::min(sizes.groups, sizes.m) * slack) / rows;
}

Result<LaunchPlan> planLaunch(const MatmulKernel &kernel, int threads, const Sizes &sizes,
                              int computeUnits) {
  if (sizes.m < 0 || sizes.m > kMaxExtent)
    return fail("M is ", sizes.m, "; allowed: 0 to ", kMaxExtent);
  if (sizes.k < 0 || sizes.k > kMaxExtent)
    return fail("K is ", sizes.k, "; allowed: 0 to ", kMaxExtent);
  if (sizes.groups < 1 || sizes.groups > kMaxGroups)
    return fail("the number of groups is ", sizes.groups, "; allowed: 1 to ", kMaxGroups);

  const KernelConfig &config = kernel.config;
  int64_t columnTiles = ceilDiv(kernel.problem.n, int64_t{config.tileN} * config.clusterN);
  int64_t tiles =
      saturatingProduct(rowTileBound(kernel.problem.kind, config, kernel.rowAlignment, sizes),
                        columnTiles * config.clusterSize());
  LaunchPlan plan;
  if (tiles == 0)
    return plan;

  if (config.isPersistent()) {
    if (int64_t steps = stepBound(kernel, sizes, tiles); steps > kMaxIndex)
      return fail("stream-K would take ", steps, " K steps; allowed: at most ", kMaxIndex);
    plan.workgroups =
        int64_t{std::max(computeUnits / config.clusterSize(), 1)} * config.clusterSize();
  } else {
    plan.workgroups = saturatingProduct(tiles, config.splitCount);
  }
  if (config.walksTiles() && tiles <= kMaxIndex / 2)
    plan.workgroups = std::min(tiles, int64_t{std::max(computeUnits / config.clusterSize(), 1)} *
                                          config.clusterSize());
  TILEGEMM_TRY(verifyGrid(plan.workgroups, threads));
  if (!config.needsWorkspace())
    return plan;

  int64_t counters = config.isPersistent() ? plan.workgroups : tiles;
  int64_t slots = config.isPersistent() ? 2 * plan.workgroups : plan.workgroups;
  plan.counterBytes = counters * config.waves() * int64_t{sizeof(int32_t)};
  plan.partialsOffset = ceilDiv(plan.counterBytes, kPartialsAlignment) * kPartialsAlignment;
  plan.workspaceBytes =
      plan.partialsOffset + slots * config.tileM * config.tileN * int64_t{sizeof(float)};
  return plan;
}

} // namespace tilegemm
