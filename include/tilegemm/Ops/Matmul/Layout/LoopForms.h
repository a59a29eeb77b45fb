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

/// Whether the last steps of a K loop can already fill this ring for the next tile. Its step 0 must
/// fall at the ring's start, and no copy may need a trip to memory for its rows.
inline bool ringRunsOn(const StagedTile &tile, const KernelConfig &config, const Target &target,
                       int64_t steps) {
  if (steps <= tile.depth || steps % tile.depth != 0 || tile.order == RowOrder::Gathered)
    return false;
  if (!isScaleStorage(tile.storage))
    return true;
  // Lanes start on a span of scales before its first step's copy.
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
