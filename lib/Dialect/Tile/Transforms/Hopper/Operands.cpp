// Operand tiles, from global to shared memory. A slot holds boxes of 128 bytes of K, one after
// another. In a box, the 16-byte chunks of row r are permuted by r % 8, as TMA and wgmma expect.
// A row of only 64 bytes is one box, whose chunks are permuted by r / 2 % 4.
#include "../Distribute/Window.h"
#include "GroupWave.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kChunksInBox = kBoxBytes / kChunkBytes;
/// A copying wave has few registers. With more loads than this, its lanes share out the rows'
/// offsets, and hand them to each other in every step.
constexpr int kMostOffsetsInLane = 8;

int bitsOf(FragType tile) {
  return static_cast<int>(tile.getElementType().getIntOrFloatBitWidth());
}
int rowBytesOf(FragType tile) { return tile.getColumns() * bitsOf(tile) / 8; }
Int bytesOf(Int elements, FragType tile) {
  return bitsOf(tile) < 8 ? elements / 2 : elements * (bitsOf(tile) / 8);
}

/// The workgroups that share a tile each copy some of its rows, for all.
void fillByTma(GroupWave &wave, FillOp fill, Window &rows) {
  const KernelConfig &config = wave.kernel.config;
  const FragType tile = fill.getRing().getType().getTile();
  const int sharers = sharersOf(tile.getSide(), config), share = tile.getRows() / sharers;
  Box box = rows.order == RowOrder::Paired ? pairedBox(config, rows.run, bitsOf(tile))
                                           : operandBox(tile.getSide(), config, bitsOf(tile));
  const int shortRows = shortBoxRowsOf(fill.getView());
  box.rows = shortRows != 0 ? shortRows : box.rows;
  const Int firstRow = wave.integer<WorkgroupIdOp>() % sharers * share;
  const Int address = wave.slotAddress(fill.getRing(), fill.getSlot());
  // The last box moves up until it ends with the view. It may start on any 128 bytes of the slot,
  // since the swizzle goes by the address.
  const bool movesUp = shortRows != 0 && box.bytes == kBoxBytes;
  const Int firstByte =
      bytesOf(wave(rows.view.getColumn()), tile) + wave(fill.getStep()) * rowBytesOf(tile);
  for (int row = 0; row < share; row += box.rows) {
    auto load = [&] {
      const Int top =
          movesUp ? (firstRow + row).atMost((rows.rows - box.rows).atLeast(0)) : firstRow + row;
      const Int y = rows.origin + rows.row(top).index;
      for (int byte = 0; byte < rowBytesOf(tile); byte += box.bytes)
        BoxLoadOp::create(wave, rows.view.getMap(), firstByte + byte, y, rows.view.getPlane(),
                          address + top * box.bytes + byte * tile.getRows(), fill.getPipe(),
                          sharers > 1);
    };
    if (shortRows != 0)
      wave.when(firstRow + row < rows.rows, load);
    else
      load();
  }
  if (shortRows != 0)
    ExpectBytesOp::create(wave, fill.getPipe(),
                          rows.rows.ceilDiv(shortRows) * (shortRows * rowBytesOf(tile)));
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

  const Int done = wave(fill.getStep()) * rowBytesOf(tile);
  const Int start =
      wave(rows.view.getOffset()) + rows.origin.wide() * stride.wide() +
      (bytesOf(wave(rows.view.getColumn()), tile) + chunk * kChunkBytes + done).wide();
  const Int left = bytesOf(wave(rows.view.getColumns()), tile) - done - chunk * kChunkBytes;
  const Int address =
      wave.slotAddress(fill.getRing(), fill.getSlot()) + (firstRow + ownRow) * kBoxBytes;
  for (int row = 0; row < share; row += rowsAtOnce) {
    const Int offset = share / rowsAtOnce <= kMostOffsetsInLane
                           ? offsetOf(ownRow + row)
                           : wave.integer<ShuffleOp>(offsetOf(wave.lane + row / lanes * lanes),
                                                     ownRow + row % lanes);
    const Int place = address + (chunk ^ (ownRow + row % kChunksInBox)) * kChunkBytes;
    for (int byte = 0; byte < rowBytesOf(tile); byte += kBoxBytes) {
      // A load that is not valid writes zeros, and does not look at its address.
      const Int valid = ring.getTail() ? (offset > -1) & (left > byte) : offset > -1;
      GatherLdsOp::create(wave, rows.view.getBase(), start + byte, offset, valid,
                          place + (byte * tile.getRows() + row * kBoxBytes), kChunkBytes);
    }
  }
}

} // namespace

Int chunkInSlot(FragType tile, Int row, int chunk) {
  const int boxBytes = std::min(rowBytesOf(tile), kBoxBytes), chunks = boxBytes / kChunkBytes;
  const Int flips = row / (kBoxBytes / boxBytes) % chunks;
  return row * boxBytes + (flips ^ chunk % chunks) * kChunkBytes +
         chunk / chunks * boxBytes * tile.getRows();
}

/// The swizzle repeats every 8 rows, so those further apart share an address register.
std::pair<Int, int> chunkOfOwnRow(GroupWave &wave, FragType tile, Cell cell, int chunk) {
  const int row = wave.operandRowOf(cell);
  return {chunkInSlot(tile, wave.operandRow() + row % 8, chunk),
          row / 8 * 8 * std::min(rowBytesOf(tile), kBoxBytes)};
}

/// Each thread takes whole rows. Past the end of the tensor, the TMA has written zeros already.
void clearTail(GroupWave &wave, ClearTailOp clear) {
  const Int k = wave(clear.getK());
  wave.when(k < wave.kernel.config.tileK, [&] {
    const Value zeros = wave.zero(VectorType::get(kChunkBytes / 4, wave.getI32Type()));
    const Int anchor = wave.integer<AnchorOp>(wave.i32(0));
    for (const Value ring : clear.getRings()) {
      const FragType tile = cast<RingType>(ring.getType()).getTile();
      const Int slot = wave.slotAddress(cast<TypedValue<RingType>>(ring), clear.getSlot());
      const Int first = wave.id * wave.target.waveSize + wave.lane + anchor;
      auto rows = scf::ForOp::create(wave, first, wave.i32(tile.getRows()),
                                     wave.i32(wave.kernel.threads()));
      const OpBuilder::InsertionGuard guard(wave);
      wave.setInsertionPointToStart(rows.getBody());
      for (int chunk = 0; chunk < rowBytesOf(tile) / kChunkBytes; ++chunk)
        wave.when(k < chunk * kChunkBytes * 8 / bitsOf(tile) + 1, [&] {
          SharedWriteOp::create(wave, zeros,
                                slot + chunkInSlot(tile, wave(rows.getInductionVar()), chunk), 0);
        });
    }
    ProxyFenceOp::create(wave);
    BarrierOp::create(wave, BarrierScope::Multipliers);
  });
}

void fillOperand(GroupWave &wave, FillOp fill) {
  Window rows(wave, fill.getView(), 0, fill.getRing().getType().getTile().getRows());
  if (rows.order == RowOrder::Gathered)
    fillByLanes(wave, fill, rows);
  else
    fillByTma(wave, fill, rows);
}

} // namespace tilegemm::tile
