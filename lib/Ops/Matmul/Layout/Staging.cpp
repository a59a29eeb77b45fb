#include "tilegemm/Ops/Matmul/Layout/Staging.h"

#include "tilegemm/Ops/Matmul/Backend.h"

#include <numeric>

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

ScalePlace placeScale(ElementType type, int kBlock, const Target &target, WidenedType widened) {
  if (kBlock == kWholeAxis)
    return ScalePlace::Epilogue;
  const bool isPower = type == ElementType::E8M0, isOfFormat = findBlockFormat(type, kBlock);
  // A widened operand may take in its scale where that rounds nothing. An FP4 element times an FP8
  // scale has six significant bits, and E8M0 has the range of BF16.
  if (widened)
    return (isPower ? widened == ElementType::BF16 : isOfFormat) ? ScalePlace::Instruction
                                                                 : ScalePlace::Promote;
  // A block format that the chip does not take is always widened.
  const bool native = isOfFormat || (isPower && target.atom.scaleBlock != 0 &&
                                     kBlock % target.atom.scaleBlock == 0);
  return native ? ScalePlace::Instruction : ScalePlace::Promote;
}

int slotBytes(const StagedTile &tile, const Target &target, int waves) {
  return backendOf(target).slotBytes(tile, target, waves);
}

RowOrder rowOrder(const Problem &problem, Side side) {
  if (side == Side::A)
    return problem.gathers() ? RowOrder::Gathered : RowOrder::Plain;
  return problem.epilogue.gateUp == GateUpOrder::Halves ? RowOrder::Paired : RowOrder::Plain;
}

RowOrder scaleRowOrder(const Problem &problem, Side side) {
  const bool coversAll =
      side == Side::A && problem.a.scale && problem.a.scale->rowBlock == kWholeAxis;
  return coversAll ? RowOrder::Plain : rowOrder(problem, side);
}

int scaleRowsInTile(const Problem &problem, const KernelConfig &config, Side side) {
  constexpr int kAtomRows = 16;
  const int block = (side == Side::A ? problem.a : problem.b).scale.value_or(Scale()).rowBlock;
  if (block <= 1 || rowOrder(problem, side) != RowOrder::Paired)
    return block;
  const int shared = std::gcd(std::gcd(block, static_cast<int>(problem.outColumns())),
                              resultPart(problem, config).pairRun);
  return shared < kAtomRows ? 1 : shared;
}

ResultPart resultPart(const Problem &problem, const KernelConfig &config) {
  return backendOf(config).resultPart(problem.epilogue, config);
}

int reductionBytes(const Problem &problem, const KernelConfig &config) {
  const int block = problem.epilogue.outBlock;
  if (block == 0)
    return 0;
  const ResultPart part = resultPart(problem, config);
  const int segment = std::gcd(part.waveColumns, block);
  return segment == block ? 0 : part.rows * (part.columns / segment) * int{sizeof(float)};
}

std::vector<StagedTile> stagedTiles(const Problem &problem, const KernelConfig &config,
                                    const Target &target) {
  const int copyParts = scheduleOf(config.schedule).copyParts;
  // Copied in two parts, the gate rows and the up rows are each a plain tile.
  auto inSlot = [&](RowOrder order) {
    return order == RowOrder::Paired && copyParts > 1 ? RowOrder::Plain : order;
  };
  std::vector<StagedTile> tiles;
  for (Side side : {Side::A, Side::B}) {
    const Operand &operand = side == Side::A ? problem.a : problem.b;
    StagedTile tile{.side = side,
                    .storage = operandStorage(problem, side),
                    .elementBits = bitWidth(operand.type),
                    .rows = (side == Side::A ? config.tileM : config.tileN) / copyParts,
                    .k = config.tileK,
                    .mayEndInsideStep = hasLaunchK(problem.kind) || problem.k % config.tileK != 0,
                    .depth = config.buffers,
                    .order = inSlot(rowOrder(problem, side))};
    tiles.push_back(tile);
    if (!operand.scale ||
        placeScale(operand.scale->type, operand.scale->kBlock, target) == ScalePlace::Epilogue)
      continue;
    tile.storage = scaleStorage(*operand.scale);
    tile.elementBits = bitWidth(operand.scale->type);
    tile.rowBlock = scaleRowsInTile(problem, config, side);
    tile.order = inSlot(scaleRowOrder(problem, side));
    tile.kBlock = operand.scale->kBlock;
    tiles.push_back(tile);
  }
  if (target.copyEngine == CopyEngine::LaneLoads && tiles.size() > 2)
    keepScalesWhole(tiles, problem.k, config, target, reductionBytes(problem, config));
  return tiles;
}

int stagedStoreBytes(const KernelConfig &config, const Target &target, int elementBytes,
                     int alignment) {
  return backendOf(config).stagedStoreBytes(config, target, elementBytes, alignment);
}

} // namespace tilegemm
