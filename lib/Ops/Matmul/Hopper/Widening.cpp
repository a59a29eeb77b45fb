// The rules and the cost of a product whose b is widened in registers.
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Legality.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// The operands of the product that runs and of the next, and the bytes of the one after.
constexpr int kOperandRegisters = 48;
/// With more rows, one `wgmma` takes less time to issue than the `mma`s that it replaces.
constexpr int kMostRowsOfWarpMma = 32;

int promotionsInStep(const Problem &problem, const KernelConfig &config, const Target &target) {
  int interval = promotionInterval(problem, target);
  if (interval == 0 && !has16Bits(widenedType(problem, target)))
    interval = target.atom.promoteEvery;
  return interval == 0 ? 0 : config.tileK / interval;
}

Result<> verifyWarpMma(const Problem &problem, const KernelConfig &config, const Target &target) {
  if (problem.b.type != ElementType::E2M1 || bitWidth(problem.a.type) != 16)
    return fail("the schedule is warpmma, for ", nameOf(problem.a.type), " by ",
                nameOf(problem.b.type), "; allowed: for bf16 or f16 by e2m1");
  const std::optional<Scale> &scale = problem.b.scale;
  if (promotionsInStep(problem, config, target) != 0 ||
      (scale && scale->kBlock != kWholeAxis && (scale->rowBlock != 1 || scale->kBlock > 32)))
    return fail("the schedule is warpmma; allowed with this b_scale, which is not one for each 32 "
                "elements that widening takes in: roles");
  if (config.tileM > kMostRowsOfWarpMma || config.wavesM != 1)
    return fail("tile M is ", config.tileM, " with ", config.wavesM,
                " wave(s) along it; allowed under warpmma: up to ", kMostRowsOfWarpMma, " with 1");
  return {};
}

} // namespace

Result<> verifyRoleFormats(const Problem &problem, const Target &target) {
  if (problem.a.type == ElementType::E2M1)
    return fail("a has type e2m1; allowed on ", target.name,
                ": e4m3, e5m2, bf16, f16, since it has no FP4 instruction and can widen only b");
  if (problem.a.blockFormat())
    return fail("a_scale is in blocks of ", problem.a.scale->kBlock, "; allowed on ", target.name,
                ", which can widen only b: 32 or more");
  if (const auto format = problem.b.blockFormat(); format && bitWidth(problem.a.type) != 16)
    return fail("a has type ", nameOf(problem.a.type), "; allowed on ", target.name, " beside ",
                findBlockFormat(format->scale, format->block)->name,
                ", which no FP8 type holds with its scales: bf16, f16");
  return {};
}

Result<> verifyRoleWidening(const Problem &problem, const KernelConfig &config,
                            const Target &target) {
  if (config.multipliesByWarps())
    TILEGEMM_TRY(verifyWarpMma(problem, config, target));
  const bool widens = widenedType(problem, target).has_value();
  const bool bIsTall = groupLayout(config).tall == Side::B;
  if (widens && !bIsTall)
    return fail("the waves are ", config.wavesM, "x", config.wavesN,
                "; allowed where b is widened in registers: 1x4, 1x8, 1x12, 2x4 or 3x4");
  if (widens && config.accumulatesFast())
    return fail("the schedule is fastaccum; allowed where b is widened in registers: roles");
  // Only lanes that read b themselves can take a gate and its up value from neighbouring rows.
  if (!widens && bIsTall && problem.epilogue.gateUp == GateUpOrder::Interleaved)
    return fail("the waves are ", config.wavesM, "x", config.wavesN,
                ", which parts gates from their up values; allowed with gate and up interleaved: "
                "a multiple of 4 along M");
  return {};
}

int widenedProductRegisters(const Problem &problem, const KernelConfig &config,
                            const Target &target) {
  const bool promotes = promotionsInStep(problem, config, target) != 0;
  return kOperandRegisters + (promotes ? groupLayout(config).accumulators() : 0);
}

double widenedStepCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                         const HopperRates &rates, int rows) {
  const double results = 1.0 * rows * config.tileN;
  // One warp group alone has nobody to fill the time in which it waits.
  const double groups = 1.0 * config.waves() / kGroupWaves;
  // An `mma` keeps its scheduler from issuing anything else.
  if (config.multipliesByWarps())
    return config.tileK * (results / rates.warpMultiplies + config.tileN / rates.widenedByWarps) +
           rates.widenedWait / groups;
  const int promotions = promotionsInStep(problem, config, target);
  const double matrix =
      results * config.tileK / rates.wideMultiplies * bitWidth(problem.a.type) / 16;
  const double lanes =
      config.tileN * config.tileK / rates.widened +
      promotions * results * (problem.a.scale ? 2 : 1) * rates.promotePerColumn / kGroupRows;
  return std::max(matrix, lanes) + rates.exposedWidening * std::min(matrix, lanes) +
         (std::max(promotions, 1) * rates.widenedWait + rates.widenedStalls * lanes) / groups;
}

} // namespace tilegemm
