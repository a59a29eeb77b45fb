// The rules and the cost of a product whose b is widened in registers.
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Legality.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// The operands of the product that runs and of the next, and the bytes of the one after.
constexpr int kOperandRegisters = 48;

int promotionsInStep(const Problem &problem, const KernelConfig &config, const Target &target) {
  int interval = promotionInterval(problem, target);
  if (interval == 0 && !has16Bits(widenedType(problem, target)))
    interval = target.atom.promoteEvery;
  return interval == 0 ? 0 : config.tileK / interval;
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
  const int promotions = promotionsInStep(problem, config, target);
  const double matrix =
      results * config.tileK / rates.wideMultiplies * bitWidth(problem.a.type) / 16;
  const double lanes =
      config.tileN * config.tileK / rates.widened +
      promotions * results * (problem.a.scale ? 2 : 1) * rates.promotePerColumn / kGroupRows;
  // One warp group alone has nobody to fill the time in which it waits.
  const double groups = 1.0 * config.waves() / kGroupWaves;
  return std::max(matrix, lanes) + rates.exposedWidening * std::min(matrix, lanes) +
         (std::max(promotions, 1) * rates.widenedWait + rates.widenedStalls * lanes) / groups;
}

} // namespace tilegemm
