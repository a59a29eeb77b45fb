// Operand tiles, from global to shared memory, 16 bytes for each lane.
#include "TileWindow.h"

#include "tilegemm/Ops/Matmul/Layout/Swizzle.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

class OperandCopy {
public:
  OperandCopy(AmdWave &wave, CopyOp copy)
      : wave(wave), copy(copy), tile(copy.getRing().getType().getStagedTile()),
        slot(operandSlot(tile, wave.target, wave.kernel.config.waves())),
        step(wave(copy.getStep()) + copy.getAhead()),
        rows(wave, copy.getView(), copy.getRow(), tile.rows), window(windowOf(rows, tile)),
        address(wave.slotOffset(copy.getRing().getType(), copy.getStep(), copy.getAhead()) +
                ringAddressOf(copy.getRing())) {}

  /// The bound clips whole lines and a mask clips their ends, so the advance never decides whether
  /// an access is in range.
  void throughBuffer() {
    if (window.linesPerStep != 0) {
      const Int done = step * window.linesPerStep;
      window.offset = window.offset + done.wide() * window.stride.wide();
      window.lines = (window.lines - done).clamp(0, window.linesPerStep);
    }
    const Int advance = step * window.bytesPerStep, live = step < wave(copy.getUntil());
    const Swizzle swizzle = chooseSwizzle(tile, wave.target);
    wave.copyByLanes(
        {rows.view.getBase(), window.offset, bound(), live, advance, address, slot.instructions,
         kChunkBytes},
        [&](int run) {
          // Lanes write shared memory in order, so the swizzle goes on what they fetch.
          const auto [line, chunk] = unitOf(run);
          return source(line, wave.integer<SwizzleOp>(chunk, line, swizzle) * kChunkBytes, advance);
        });
  }

  /// Without a buffer, each lane has an address of its own, and the slot is padded and not
  /// swizzled.
  void byAddresses() {
    const Int lastStep = (window.width - 1).atLeast(0) / window.bytesPerStep;
    const Int advance = step.atMost(lastStep) * window.bytesPerStep;
    for (int run = 0; run < slot.instructions; ++run) {
      const auto [line, chunk] = unitOf(run);
      const Int byte = chunk * kChunkBytes;
      auto [row, valid] = rows.row(line);
      valid = valid & (byte < (window.mayEndInsideLine ? window.width - advance : window.width));
      wave.gatherOrZeros(rows.view.getBase(), window.offset, row * window.stride + byte, advance,
                         valid, address + (line * slot.pitch + byte), kChunkBytes);
    }
  }

private:
  bool scattersLines() const {
    return rows.order != RowOrder::Plain && tile.storage != Storage::Columns;
  }

  Int bound() {
    if (scattersLines())
      return wave.i32(kWidestBound);
    const Int lastLine = window.width.ceilDiv(kChunkBytes) * kChunkBytes + rows.distance;
    return (window.lines > 0).select((window.lines - 1) * window.stride + lastLine, 0);
  }

  /// The line of the slot that this lane fills in an instruction, and the chunk within that.
  std::pair<Int, Int> unitOf(int run) {
    const int chunksPerLine = slot.lineBytes / kChunkBytes;
    const Int place = wave.unitInRun(run, slot.instructions);
    return {place / chunksPerLine, place % chunksPerLine};
  }

  /// The lane's offset into the buffer, and a condition for loading from it or else null.
  std::pair<Int, Value> source(Int line, Int byte, Int advance) {
    if (tile.storage == Storage::Columns) {
      const auto [row, exists] = rows.row(byte);
      return {line * window.stride + row, exists};
    }
    Int offset = line * window.stride + byte;
    if (scattersLines()) {
      const auto [row, exists] = rows.row(line * (tile.rows / slot.lines));
      offset = exists.select(row * wave(rows.view.getStrides().front()) + byte, kMaskedOffset);
    }
    if (!window.mayEndInsideLine)
      return {offset, nullptr};
    return {offset, byte < window.width - advance};
  }

  AmdWave &wave;
  CopyOp copy;
  StagedTile tile;
  OperandSlot slot;
  Int step;
  Window rows;
  TileWindow window;
  Int address;
};

} // namespace

void distributeCopy(AmdWave &wave, CopyOp copy) {
  OperandCopy operand(wave, copy);
  if (wave.target.copyEngine == CopyEngine::LaneLoads)
    operand.throughBuffer();
  else
    operand.byAddresses();
}

} // namespace tilegemm::tile
