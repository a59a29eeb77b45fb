// Operand tiles, from global to shared memory. A slot holds boxes of 128 bytes of K, one after
// another. In a box, the 16-byte chunks of row r are permuted by r % 8, as TMA and wgmma expect.
#include "../Distribute/Window.h"
#include "GroupWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kChunksInBox = kBoxBytes / kChunkBytes;
/// A copying wave has few registers. With more loads than this, its lanes share out the rows'
/// offsets, and hand them to each other in every step.
constexpr int kMostOffsetsInLane = 8;

/// The workgroups that share a tile each copy some of its rows, for all.
void fillByTma(GroupWave &wave, FillOp fill, Window &rows) {
  const KernelConfig &config = wave.kernel.config;
  const FragType tile = fill.getRing().getType().getTile();
  const int sharers = sharersOf(tile.getSide(), config), share = tile.getRows() / sharers;
  const Box box = rows.order == RowOrder::Paired ? pairedBox(config, rows.run)
                                                 : operandBox(tile.getSide(), config);
  const Int firstRow = wave.integer<WorkgroupIdOp>() % sharers * share;
  const Int address = wave.slotAddress(fill.getRing(), fill.getSlot()) + firstRow * box.bytes;
  const Int firstByte = wave(rows.view.getColumn()) + wave(fill.getStep()) * tile.getColumns();
  for (int byte = 0; byte < tile.getColumns(); byte += box.bytes) {
    for (int row = 0; row < share; row += box.rows) {
      const Int x = firstByte + byte, y = rows.origin + rows.row(firstRow + row).index;
      BoxLoadOp::create(wave, rows.view.getMap(), x, y, rows.view.getPlane(),
                        address + (byte * tile.getRows() + row * box.bytes), fill.getPipe(),
                        sharers > 1);
    }
  }
}

/// Each gathering wave takes an even share of the rows, and eight of its lanes one row of a box.
void fillByLanes(GroupWave &wave, FillOp fill, Window &rows) {
  const RingType ring = fill.getRing().getType();
  const FragType tile = ring.getTile();
  const int lanes = wave.target.waveSize, rowsAtOnce = lanes / kChunksInBox;
  const int share = tile.getRows() / kGatherWaves;
  const Int stride = wave(rows.view.getStrides().front());
  const Int firstRow = wave.id % kGatherWaves * share;
  const Int ownRow = wave.lane / kChunksInBox, chunk = wave.lane % kChunksInBox;
  auto offsetOf = [&](Int row) {
    const auto [index, exists] = rows.row(firstRow + row);
    return exists.select(index * stride, -1);
  };

  const Int done = wave(fill.getStep()) * tile.getColumns();
  const Int start = wave(rows.view.getOffset()) + rows.origin.wide() * stride.wide() +
                    (wave(rows.view.getColumn()) + chunk * kChunkBytes + done).wide();
  const Int left = wave(rows.view.getColumns()) - done - chunk * kChunkBytes;
  const Int address =
      wave.slotAddress(fill.getRing(), fill.getSlot()) + (firstRow + ownRow) * kBoxBytes;
  for (int row = 0; row < share; row += rowsAtOnce) {
    const Int offset = share / rowsAtOnce <= kMostOffsetsInLane
                           ? offsetOf(ownRow + row)
                           : wave.integer<ShuffleOp>(offsetOf(wave.lane + row / lanes * lanes),
                                                     ownRow + row % lanes);
    const Int place = address + (chunk ^ (ownRow + row % kChunksInBox)) * kChunkBytes;
    for (int byte = 0; byte < tile.getColumns(); byte += kBoxBytes) {
      // A load that is not valid writes zeros, and does not look at its address.
      const Int valid = ring.getTail() ? (offset > -1) & (left > byte) : offset > -1;
      GatherLdsOp::create(wave, rows.view.getBase(), start + byte, offset, valid,
                          place + (byte * tile.getRows() + row * kBoxBytes), kChunkBytes);
    }
  }
}

} // namespace

void fillOperand(GroupWave &wave, FillOp fill) {
  Window rows(wave, fill.getView(), 0, fill.getRing().getType().getTile().getRows());
  if (rows.order == RowOrder::Gathered)
    fillByLanes(wave, fill, rows);
  else
    fillByTma(wave, fill, rows);
}

} // namespace tilegemm::tile
