// The AMD cost model's own constants. bench/fit_amd.py fits them to the timing model's times.
#pragma once

namespace tilegemm {

/// Slots are a wave's turns to issue.
struct AmdCosts {
  double groupSpread; ///< As `kUsualSpread`.

  // One step of the K loop.
  double loopSlots;
  double oddRingSlots; ///< For a ring whose depth is not a power of two.
  double copySetUpSlots;
  double gatherSetUpSlots;
  double promoteSlots; ///< For each accumulator register.
  double packedPromoteSlots;
  double exposedPhases; ///< Of the four, those that may have to wait for their reads.
  double staggeredLatencies;
  double idleWholeBuffers;  ///< The buffers that no copy is on its way to, on average.
  double idleHalvedBuffers; ///< Likewise, where operands are copied in halves.
  double halfTileSaving;    ///< The share of a step that a tile saves by skipping its lower half.
  double crowding;          ///< The share of each neighbour's work that a workgroup waits for.
  double typicalTraffic;    ///< In L2, as in `Rates::trafficSlowdown`.

  // The rest of a tile.
  double prologueSlots;
  double epilogueSlots;
  double epilogueSlotsPerRegister;
  double scanSlots;
  double combineMisses;
  double fillDelay;   ///< The share of each copy of the prologue that the first step waits for.
  double vectorShare; ///< Of the slots outside the loop, those that take a SIMD.
  double hiddenStart; ///< The share of a tile's start that a walk hides behind the tile before.
  double hiddenSteps; ///< Likewise for the steps whose copies go in front of that tile's stores...
  double hiddenStepsRunningOn; ///< ...and if the rings run on into the next tile.
  double unevenWalk; ///< The share by which a walk over uneven groups' tall tiles ends later.
};

const AmdCosts &amdCosts();

} // namespace tilegemm
