#include "tilegemm/Ops/Matmul/Legality.h"

#include "tilegemm/Ops/Matmul/Backend.h"

#include <algorithm>

namespace tilegemm {
namespace {

Result<> verifyAgainstProblem(const Problem &problem, const KernelConfig &config,
                              const Target &target) {
  if (problem.kind == GroupKind::Indices && kLabelBlockRows % (config.tileM * config.clusterM) != 0)
    return fail("tile M times cluster M is ", config.tileM * config.clusterM,
                "; allowed with m_indices: a divisor of ", kLabelBlockRows,
                ", the rows that share a label");
  if (config.split == WorkSplit::StreamKAtomic && problem.outType != ElementType::F32)
    return fail("out is ", nameOf(problem.outType), "; allowed with stream-k-atomic: f32");
  for (const StagedTile &tile : stagedTiles(problem, config, target)) {
    const bool shuffled = tile.storage == Storage::N32K8 || tile.storage == Storage::N32K4;
    if (shuffled && tile.rows % kPairedRows != 0)
      return fail("the config copies ", tile.rows, " rows of ", tile.side == Side::A ? "a" : "b",
                  " at a time; allowed with shuffled scales: a multiple of ", kPairedRows);
  }
  return {};
}

} // namespace

Result<> verifyConfigShape(const KernelConfig &config, const Target &target) {
  return backendOf(target).verifyShape(config, target);
}

Result<> verifyConfig(const Problem &problem, const KernelConfig &config, const Target &target) {
  TILEGEMM_TRY(verifyConfigShape(config, target));
  TILEGEMM_TRY(verifyAgainstProblem(problem, config, target));
  return backendOf(target).verifyResources(problem, config, target);
}

int sharedBytes(const Problem &problem, const KernelConfig &config, const Target &target) {
  return backendOf(config).sharedBytes(problem, config, target);
}

int promotionInterval(const Problem &problem, const Target &target) {
  int interval = 0;
  for (const std::optional<Scale> &scale : {problem.a.scale, problem.b.scale})
    if (scale && placeScale(scale->type, scale->kBlock, target) == ScalePlace::Promote)
      interval = interval == 0 ? scale->kBlock : std::min(interval, scale->kBlock);
  return interval;
}

} // namespace tilegemm
