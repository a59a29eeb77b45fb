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
    const int run = tile.order == RowOrder::Paired ? tile.rows / 2 : tile.rows;
    if (isScaleStorage(tile.storage) && isShuffled(tile.storage) && run % kPairedRows != 0)
      return fail("the config copies ", run, " rows of ", tile.side == Side::A ? "a" : "b",
                  " at a time; allowed with shuffled scales: a multiple of ", kPairedRows);
  }
  return {};
}

} // namespace

Result<> verifyConfigShape(const KernelConfig &config, const Target &target) {
  return backendOf(target).verifyShape(config, target);
}

Result<> verifyEpilogueFits(const Problem &problem, const KernelConfig &config) {
  const Epilogue &epilogue = problem.epilogue;
  if (config.split == WorkSplit::StreamKAtomic && (epilogue.activation || problem.reshapesResult()))
    return fail("the work split is stream-k-atomic, which runs the epilogue on each partial sum; "
                "allowed with an activation, a gate or a quantised result: any other");
  if (!epilogue.reshapes())
    return {};
  const ResultPart part = resultPart(problem, config);
  if (part.waveColumns == 0)
    return fail("tile N is ", config.tileN, " with ", config.wavesM, "x", config.wavesN,
                " waves, which parts gates from their up values; allowed with gate and up ",
                epilogue.gateUp == GateUpOrder::Halves ? "in halves" : "interleaved",
                ": a wider tile, or fewer waves along N");
  if (epilogue.outBlock != 0 && part.columns % epilogue.outBlock != 0)
    return fail("tile N is ", config.tileN, ", which gives results in parts of ", part.columns,
                " columns; allowed: a multiple of ", epilogue.outBlock, ", the block of out_scale");
  if (config.clusterK > 1 && reductionBytes(problem, config) != 0)
    return fail("cluster K is ", config.clusterK,
                "; allowed where a block of out_scale lies in several waves: 1");
  return {};
}

Result<> verifyConfig(const Problem &problem, const KernelConfig &config, const Target &target) {
  TILEGEMM_TRY(verifyConfigShape(config, target));
  TILEGEMM_TRY(verifyEpilogueFits(problem, config));
  TILEGEMM_TRY(verifyAgainstProblem(problem, config, target));
  return backendOf(target).verifyResources(problem, config, target);
}

int sharedBytes(const Problem &problem, const KernelConfig &config, const Target &target) {
  return backendOf(config).sharedBytes(problem, config, target);
}

int promotionInterval(const Problem &problem, const Target &target) {
  int interval = 0;
  for (const std::optional<Scale> &scale : {problem.a.scale, problem.b.scale})
    if (scale && placeScale(scale->type, scale->kBlock, target, widenedType(problem, target)) ==
                     ScalePlace::Promote)
      interval = interval == 0 ? scale->kBlock : std::min(interval, scale->kBlock);
  return interval;
}

} // namespace tilegemm
