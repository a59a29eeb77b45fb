// Where an AMD kernel departs from one K loop for each tile. The compiler and the cost model both
// ask here.
#pragma once

#include "tilegemm/Ops/Matmul/Layout/Staging.h"

namespace tilegemm {

/// Whether the next tile's first copies start before this tile's stores. The rings are then never
/// free, so the result leaves straight from the registers.
inline bool overlapsTiles(const KernelConfig &config) {
  return config.walksTiles() && !config.hasRoles();
}

/// Whether a ring holds scales that lanes fetch for several steps at once. It has no room for the
/// next tile's until the K loop ends, so its first copies start right behind the loop.
inline bool restartsBehindLoop(const StagedTile &tile, const KernelConfig &config,
                               const Target &target) {
  return isScaleStorage(tile.storage) && !isMoved(tile, target) &&
         (tile.wholeRow != 0 || scaleSlot(tile, target, config.waves()).stepsPerSpan > 1);
}

/// Whether this ring lets the last steps of a K loop start on the next tile's copies. Its step 0
/// must fall at the ring's start, and no copy may need a trip to memory for its rows.
inline bool ringRunsOn(const StagedTile &tile, const KernelConfig &config, const Target &target,
                       int64_t steps) {
  if (steps <= tile.depth || steps % tile.depth != 0 || tile.order == RowOrder::Gathered)
    return false;
  if (!isScaleStorage(tile.storage) || restartsBehindLoop(tile, config, target))
    return true;
  const ScaleSlot slot = scaleSlot(tile, target, config.waves());
  return slot.stepsPerSpan == 1 ||
         (isMoved(tile, target) && steps % (int64_t{slot.stepsPerSpan} * slot.spans) == 0);
}

/// Whether a tile whose lower half has no rows takes a K loop without that half's multiplies. Only
/// the device knows where groups end. Lower tiles, and gfx1250's, wait for memory as much as for
/// the multiplies, and gain nothing in the timing model.
inline bool skipsEmptyHalves(GroupKind kind, const KernelConfig &config, const Target &target) {
  return target.copyEngine == CopyEngine::LaneLoads && hasIndexTensor(kind) &&
         kind != GroupKind::KOffsets && config.tileM > 128 &&
         scheduleOf(config.schedule).parts == 2 && !config.needsWorkspace();
}

} // namespace tilegemm
