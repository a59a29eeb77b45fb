#include "tilegemm/Ops/Matmul/Layout/Staging.h"

#include "tilegemm/Ops/Matmul/Backend.h"

namespace tilegemm {

Storage operandStorage(const Problem &problem, Side side) {
  if (side == Side::A)
    return problem.layout == Layout::TN ? Storage::Columns : Storage::Rows;
  if (problem.b.order == WeightOrder::Tiled16)
    return Storage::Tiled16;
  return problem.layout == Layout::NT ? Storage::Rows : Storage::Columns;
}

Storage scaleStorage(const Scale &scale) {
  if (scale.order == ScaleOrder::Strided)
    return scale.wordAligned ? Storage::Words : Storage::Strided;
  return scale.order == ScaleOrder::N32K8 ? Storage::N32K8 : Storage::N32K4;
}

ScalePlace placeScale(ElementType type, int kBlock, const Target &target) {
  if (kBlock == kWholeAxis)
    return ScalePlace::Epilogue;
  const bool native = type == ElementType::E8M0 && target.atom.scaleBlock != 0 &&
                      kBlock % target.atom.scaleBlock == 0;
  return native ? ScalePlace::Instruction : ScalePlace::Promote;
}

int slotBytes(const StagedTile &tile, const Target &target, int waves) {
  return backendOf(target).slotBytes(tile, target, waves);
}

std::vector<StagedTile> stagedTiles(const Problem &problem, const KernelConfig &config,
                                    const Target &target) {
  std::vector<StagedTile> tiles;
  for (Side side : {Side::A, Side::B}) {
    const Operand &operand = side == Side::A ? problem.a : problem.b;
    StagedTile tile{.side = side,
                    .storage = operandStorage(problem, side),
                    .elementBits = bitWidth(operand.type),
                    .rows = (side == Side::A ? config.tileM : config.tileN) /
                            scheduleOf(config.schedule).copyParts,
                    .k = config.tileK,
                    .mayEndInsideStep = hasLaunchK(problem.kind) || problem.k % config.tileK != 0,
                    .depth = config.buffers};
    tiles.push_back(tile);
    if (!operand.scale ||
        placeScale(operand.scale->type, operand.scale->kBlock, target) == ScalePlace::Epilogue)
      continue;
    tile.storage = scaleStorage(*operand.scale);
    tile.elementBits = bitWidth(operand.scale->type);
    tile.rowBlock = operand.scale->rowBlock;
    tile.kBlock = operand.scale->kBlock;
    tiles.push_back(tile);
  }
  return tiles;
}

int stagedStoreBytes(const KernelConfig &config, const Target &target, int elementBytes,
                     int alignment) {
  return backendOf(config).stagedStoreBytes(config, target, elementBytes, alignment);
}

} // namespace tilegemm
