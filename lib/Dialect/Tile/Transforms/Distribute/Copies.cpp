// Operand tiles, from global to shared memory. Whatever the storage, it is a 2-D copy of bytes.
#include "Wave.h"

#include "tilegemm/Config/Swizzle.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// What remains of the matrix from the tile's first line.
struct Window {
  Int offset;
  Int stride;
  Int lines;
  Int width;
  Int advance; ///< The tile starts this far into each line.
  bool mayEndInsideLine;
};

Window windowOf(Wave &wave, CopyOp copy, const StagedTile &tile, Int step) {
  auto view = copy.getView().getDefiningOp<ViewOp>();
  const Int base = wave(view.getOffset()), stride = wave(view.getStrides().front());
  const Int row = wave(view.getRow()) + copy.getRow();
  const Int rows = (wave(view.getRows()) - copy.getRow()).clamp(0, tile.rows);
  const Int kOrigin = wave(view.getColumn()), k = wave(view.getColumns());
  if (tile.storage == Storage::Columns)
    return {.offset = base + (kOrigin + step * tile.k).wide() * stride.wide() + row.wide(),
            .stride = stride,
            .lines = (rows > 0).select((k - step * tile.k).clamp(0, tile.k), 0),
            .width = rows,
            .advance = wave.i32(0),
            .mayEndInsideLine = true};

  const int perByte = 8 / tile.elementBits;
  const int rowsPerLine = tile.storage == Storage::Tiled16 ? 16 : 1;
  return {.offset = base + row.wide() * stride.wide() + (kOrigin / perByte * rowsPerLine).wide(),
          .stride = stride * rowsPerLine,
          .lines = rows / rowsPerLine,
          .width = k / perByte * rowsPerLine,
          .advance = step * (tile.k / perByte * rowsPerLine),
          .mayEndInsideLine = tile.mayEndInsideStep};
}

struct TileCopy {
  Wave &wave;
  Value base;
  StagedTile tile;
  OperandSlot slot;
  Window window;
  Int live;
  Int address;

  /// The bound clips whole lines and a mask clips their ends, so the advance never decides whether
  /// an access is in range.
  void byLanes() const {
    const Int lastLine = window.width.ceilDiv(kChunkBytes) * kChunkBytes;
    const Int bytes = (window.lines > 0).select((window.lines - 1) * window.stride + lastLine, 0);
    const Swizzle swizzle = chooseSwizzle(tile, wave.target);
    const int chunksPerLine = slot.lineBytes / kChunkBytes;
    wave.copyByLanes(
        {base, window.offset, bytes, live, window.advance, address, slot.instructions, kChunkBytes},
        [&](int run) -> std::pair<Int, Value> {
          // Lanes write shared memory in order, so the swizzle goes on what they fetch.
          const Int place = wave.unitInRun(run, slot.instructions);
          const Int line = place / chunksPerLine;
          const Int byte =
              wave.integer<SwizzleOp>(place % chunksPerLine, line, swizzle) * kChunkBytes;
          const Int offset = line * window.stride + byte;
          if (!window.mayEndInsideLine)
            return {offset, nullptr};
          return {offset, byte < window.width - window.advance};
        });
  }

  /// The workgroups of the cluster that need the same tile.
  Value partners() const {
    const KernelConfig &config = wave.kernel.config;
    const bool isA = tile.side == Side::A;
    const int count = isA ? config.clusterN : config.clusterM;
    if (count == 1)
      return nullptr;
    int mask = 0;
    for (int index = 0; index < count; ++index)
      mask |= 1 << index * (isA ? config.clusterM : 1);
    const Int rank = wave.integer<WorkgroupIdOp>() % config.clusterSize();
    return wave.i32(mask) << (isA ? rank % config.clusterM : rank - rank % config.clusterM);
  }

  void byTensorMover() const {
    const int lines = llvm::divideCeilSigned(slot.lines, wave.kernel.config.waves());
    const Int first = wave.id * lines;
    const Int offset = window.offset + first.wide() * window.stride.wide() + window.advance.wide();
    const Int liveLines = live.select((window.lines - first).clamp(0, lines), 0);
    const Int bytes =
        window.mayEndInsideLine ? window.width - window.advance : wave.i32(slot.lineBytes);
    const Int shared = address + first * slot.pitch;
    TensorCopyOp::create(wave, /*store=*/false, base, offset, window.stride, liveLines, bytes,
                         shared, lines, slot.lineBytes, slot.pitch - slot.lineBytes, partners());
  }
};

} // namespace

void distributeCopy(Wave &wave, CopyOp copy) {
  const RingType ring = copy.getRing().getType();
  const StagedTile tile = ring.getStagedTile();
  const Int step = wave(copy.getStep()) + copy.getAhead();
  const TileCopy tileCopy{.wave = wave,
                          .base = copy.getView().getDefiningOp<ViewOp>().getBase(),
                          .tile = tile,
                          .slot = operandSlot(tile, wave.target, wave.kernel.config.waves()),
                          .window = windowOf(wave, copy, tile, step),
                          .live = step < wave(copy.getUntil()),
                          .address = wave.slotOffset(ring, copy.getStep(), copy.getAhead()) +
                                     ringAddressOf(copy.getRing())};
  if (wave.target.copyEngine == CopyEngine::LaneLoads)
    tileCopy.byLanes();
  else
    tileCopy.byTensorMover();
}

} // namespace tilegemm::tile
