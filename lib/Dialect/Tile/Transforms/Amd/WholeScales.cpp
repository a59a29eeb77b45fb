// Scales whose rows stay in shared memory for all of K.
//
// A step needs only a few bytes of each row's cache line, and the operands push that line out
// before the next step. Fetched whole, each line is read once. Loads of 16 bytes must start on a
// word, so a row is fetched from the word that holds its first scale. Its *skew* is the number of
// bytes in front of that scale.
#include "../Distribute/Window.h"
#include "AmdWave.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kWordBytes = 4;

class WholeScales {
public:
  WholeScales(AmdWave &wave, CopyOp copy)
      : wave(wave), copy(copy), tile(copy.getRing().getType().getStagedTile()),
        layout(wholeRowsOf(tile, wave.target, wave.kernel.config.waves())),
        chunks(layout.pitch / kChunkBytes), window(wave, copy.getView(), copy.getRow(), tile.rows),
        start(window.tileOffset(wave(window.view.getColumn()) / tile.kBlock)),
        address(wave.i32(ringAddressOf(copy.getRing()))) {}

  void fetch() {
    const Int live = wave(copy.getStep()) < wave(copy.getUntil());
    wave.when(takesChunks(), [&] { copyChunks(live); }, [&] { loadBytes(live); });
    mendLastChunk(live & takesChunks());
  }

  Int skewOf(Int row) {
    if (tile.storage == Storage::Words)
      return wave.i32(0);
    return takesChunks().select(placeOf(row) % kWordBytes, 0);
  }

private:
  /// A row's last chunk passes its end, and must not pass the end of the next row too. Nor may the
  /// first chunk start in front of the tensor.
  Int takesChunks() {
    const ValueRange strides = window.view.getStrides();
    const Int isFarEnough = wave(strides.front()) > layout.pitch - tile.wholeRow - 1;
    if (tile.storage == Storage::Words)
      return isFarEnough;
    return isFarEnough & wave(strides.back()).equals(1) & (firstWord() > -1);
  }

  Int firstSkew() {
    if (tile.storage == Storage::Words)
      return wave.i32(0);
    const Int base = wave.integer<LLVM::PtrToIntOp>(wave.getI64Type(), window.view.getBase());
    return (base + start).toWidth(32) % kWordBytes;
  }

  /// The word that holds the tile's first scale, and where a row's first scale lies from there.
  Int firstWord() { return start - firstSkew().wide(); }
  Int placeOf(Int row) { return firstSkew() + window.laneOffset(window.row(row).index); }

  Int lastRow() { return (window.rows - 1).atLeast(0) + window.run; }
  /// Behind the tile's last scale the tensor may end.
  Int end() { return placeOf(lastRow()) + tile.wholeRow; }

  /// A workgroup that has a part of K leaves out the chunks of the other parts.
  Int isNeeded(Int byteInRow) {
    const KernelConfig &config = wave.kernel.config;
    if (!config.isPersistent() && config.splitCount == 1)
      return wave.constant(wave.getI1Type(), 1);
    const int blocks = tile.k / tile.kBlock;
    return (byteInRow > wave(copy.getStep()) * blocks - kChunkBytes) &
           (byteInRow < wave(copy.getUntil()) * blocks + (kWordBytes - 1));
  }

  void copyChunks(Int live) {
    wave.copyByLanes({window.view.getBase(), firstWord(), wave.i32(kWidestBound), live, wave.i32(0),
                      address, layout.instructions, kChunkBytes},
                     [&](int run) -> std::pair<Int, Value> {
                       const Int unit = wave.unitInRun(run, layout.instructions);
                       const Int row = unit / chunks, byte = unit % chunks * kChunkBytes;
                       const Int offset = placeOf(row).roundDown(kWordBytes) + byte;
                       const Int exists = window.row(row).exists & (row < tile.rows);
                       return {offset,
                               exists & isNeeded(byte) & (offset < end() - (kChunkBytes - 1))};
                     });
  }

  /// The chunk in which the tile's scales end was left as zeros. The wave that wrote those loads
  /// its bytes one by one, and adds them as late as it can, so as not to wait for them.
  void mendLastChunk(Int live) {
    const Int length = skewOf(lastRow()) + tile.wholeRow, bytes = length % kChunkBytes;
    if (isZeroInteger(static_cast<Value>(bytes)))
      return;
    const Int unit = lastRow() * chunks + length / kChunkBytes;
    const Int isOwn = live & (window.rows > 0) &
                      wave.id.equals(unit / (layout.instructions * wave.target.waveSize)) &
                      (wave.lane < bytes);
    const Value buffer =
        BufferOp::create(wave, window.view.getBase(), firstWord(), wave.i32(kWidestBound));
    const Value byte = BufferLoadOp::create(wave, wave.getI8Type(), buffer,
                                            isOwn.select(end() - bytes + wave.lane, kMaskedOffset));

    Operation *late = copy->getNextNode();
    while (late->getNextNode() && !isa<WaitCountOp, BarrierOp, scf::ForOp>(late))
      late = late->getNextNode();
    wave.setInsertionPoint(late);
    // Other lanes have loaded zeros. If only the write used the byte, a wave that skips it would
    // leave the load pending, and LLVM would wait for every copy in front of the K loop.
    wave.when(wave(byte).toWidth(32) > 0, [&] {
      SharedWriteOp::create(wave, byte, address + unit * kChunkBytes + wave.lane, 0);
      awaitWrites();
    });
  }

  /// For any other strides. The rows then have no skew. A wave's lanes take one chunk of
  /// neighbouring rows at a time, and wait for it.
  void loadBytes(Int live) {
    const int lanes = wave.target.waveSize;
    const int rowRuns = static_cast<int>(llvm::divideCeil(tile.rows, lanes));
    auto items =
        scf::ForOp::create(wave, wave.integer<AnchorOp>(wave.id), wave.i32(rowRuns * chunks),
                           wave.i32(wave.kernel.config.waves()));
    wave.setInsertionPointToStart(items.getBody());
    const Int item = wave(items.getInductionVar());
    const Int row = item % rowRuns * lanes + wave.lane, first = item / rowRuns * kChunkBytes;
    const auto [index, exists] = window.row(row);
    const Value buffer =
        BufferOp::create(wave, window.view.getBase(), start + window.blockOffset(first.wide()),
                         live.select(kWidestBound, 0));
    const Int offset = (exists & (row < tile.rows)).select(window.laneOffset(index), kMaskedOffset);
    Wave::Values words(kChunkBytes / kWordBytes, wave.i32(0));
    for (int block = 0; block < kChunkBytes; ++block) {
      const Int place = (first < tile.wholeRow - block)
                            .select(offset + window.blockOffset(wave.i32(block)), kMaskedOffset);
      const Int byte = wave.integer<BufferLoadOp>(wave.getI8Type(), buffer, place);
      Value &word = words[block / kWordBytes];
      word = wave(word) | byte.toWidth(32) << 8 * (block % kWordBytes);
    }
    wave.when(row < tile.rows, [&] {
      SharedWriteOp::create(wave, wave.vectorOf(words), address + row * layout.pitch + first, 0);
    });
    wave.setInsertionPointAfter(items);
    awaitWrites();
  }

  /// The barrier in front of the reads waits only for copies.
  void awaitWrites() { WaitCountOp::create(wave, nullptr, nullptr, wave.getI32IntegerAttr(0)); }

  AmdWave &wave;
  CopyOp copy;
  StagedTile tile;
  WholeRows layout;
  int chunks; ///< In a row.
  ScaleWindow window;
  Int start, address;
};

} // namespace

void distributeWholeCopy(AmdWave &wave, CopyOp copy) { WholeScales(wave, copy).fetch(); }

CopyOp copyBeside(ReadOp read) {
  const DominanceInfo dominance;
  CopyOp found;
  bool isPassed = false;
  read->getBlock()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    isPassed |= op == read;
    if (isPassed && found)
      return WalkResult::interrupt();
    if (auto copy = dyn_cast<CopyOp>(op); copy && copy.getRing() == read.getRing() &&
                                          dominance.properlyDominates(copy.getView(), read))
      found = copy;
    return WalkResult::advance();
  });
  return found;
}

Int skewOfWholeRow(AmdWave &wave, ReadOp read, Int row) {
  return WholeScales(wave, copyBeside(read)).skewOf(row);
}

} // namespace tilegemm::tile
