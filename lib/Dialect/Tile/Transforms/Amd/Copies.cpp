// Operand tiles, from global to shared memory, 16 bytes for each lane.
#include "TileWindow.h"

#include "tilegemm/Config/Swizzle.h"

using namespace mlir;

namespace tilegemm::tile {

/// The bound clips whole lines and a mask clips their ends, so the advance never decides whether an
/// access is in range.
void distributeCopy(Wave &wave, CopyOp copy) {
  const RingType ring = copy.getRing().getType();
  const StagedTile tile = ring.getStagedTile();
  const OperandSlot slot = operandSlot(tile, wave.target, wave.kernel.config.waves());
  const Int step = wave(copy.getStep()) + copy.getAhead();
  TileWindow window = windowOf(wave, copy, tile);
  if (window.linesPerStep != 0) {
    const Int done = step * window.linesPerStep;
    window.offset = window.offset + done.wide() * window.stride.wide();
    window.lines = (window.lines - done).clamp(0, window.linesPerStep);
  }
  const Int advance = step * window.bytesPerStep, live = step < wave(copy.getUntil());
  const Int address =
      wave.slotOffset(ring, copy.getStep(), copy.getAhead()) + ringAddressOf(copy.getRing());
  const Int lastLine = window.width.ceilDiv(kChunkBytes) * kChunkBytes;
  const Int bytes = (window.lines > 0).select((window.lines - 1) * window.stride + lastLine, 0);
  const Swizzle swizzle = chooseSwizzle(tile, wave.target);
  const int chunksPerLine = slot.lineBytes / kChunkBytes;
  wave.copyByLanes({copy.getView().getDefiningOp<ViewOp>().getBase(), window.offset, bytes, live,
                    advance, address, slot.instructions, kChunkBytes},
                   [&](int run) -> std::pair<Int, Value> {
                     // Lanes write shared memory in order, so the swizzle goes on what they fetch.
                     const Int place = wave.unitInRun(run, slot.instructions);
                     const Int line = place / chunksPerLine;
                     const Int byte =
                         wave.integer<SwizzleOp>(place % chunksPerLine, line, swizzle) *
                         kChunkBytes;
                     const Int offset = line * window.stride + byte;
                     if (!window.mayEndInsideLine)
                       return {offset, nullptr};
                     return {offset, byte < window.width - advance};
                   });
}

} // namespace tilegemm::tile
