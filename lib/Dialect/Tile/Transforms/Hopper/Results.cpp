// Results that leave by TMA or transposed, and partial sums between the workgroups of a cluster.
#include "../Distribute/Results.h"
#include "GroupWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kSumBytes = 4;
constexpr int kSumsPerChunk = kChunkBytes / kSumBytes;

class Stores {
public:
  Stores(GroupWave &wave, StoreOp store)
      : wave(wave), window(wave, store.getView(), store.getValue().getType(), {}),
        view(window.view), elementBytes(window.elementBits / 8), rows(window.rows),
        buffer(window.buffer()), adds(store.getMode() == StoreMode::Atomic) {}

  /// Each wave has panels of its own, so no barrier is needed.
  void storeBoxes(ArrayRef<Value> sums) {
    const RoleMemory memory = memoryOf(wave.kernel);
    const Box box = resultBox(wave.kernel.config, elementBytes);
    const int pitch = panelBytes(wave.kernel.config, elementBytes), panels = memory.panels / pitch;
    const int boxColumns = box.bytes / elementBytes, boxSums = boxColumns / 2;
    const Int own = wave.id * (box.rows * box.bytes) + memory.inboxes;
    for (int index = 0, sent = 0; index * boxSums < std::ssize(sums); ++index) {
      const Cell corner = wave.cell(index * boxSums);
      if (GroupWave::wideOf(corner) >= wave.wanted)
        continue;
      if (sent == 0 || sent >= panels)
        WaitCountOp::create(wave, nullptr, wave.getI32IntegerAttr(sent == 0 ? 0 : panels - 1),
                            nullptr);
      const Int panel = own + sent++ % panels * pitch;
      if (elementBytes == kSumBytes)
        writePairs(box, panel, sums.slice(index * boxSums, boxSums));
      else
        writeMatrices(box, panel, sums.slice(index * boxSums, boxSums));
      sendBox(box, panel, wave.firstTall() + wave.tallOf(corner),
              wave.firstWide() + GroupWave::wideOf(corner));
    }
  }

  /// A lane's pairs lie down a column. After a transposition they lie along a row.
  void storeTransposed(ArrayRef<Value> sums) {
    const Int row = wave.firstWide() + wave.laneTall(), column = wave.firstTall() + wave.laneWide();
    for (int index = 0; index < std::ssize(sums); index += 2) {
      const Place place = window.layout.pieces[index];
      const Value word = TransposeOp::create(wave, packed(sums.slice(index, 2)));
      BufferStoreOp::create(wave, word, buffer,
                            window.offsetAt(row + place.row, column, place.column), false);
    }
  }

private:
  void writeMatrices(Box box, Int panel, ArrayRef<Value> sums) {
    for (int first = 0; first < std::ssize(sums); first += 8) {
      Wave::Values words;
      for (int pair = 0; pair < 8; pair += 2)
        words.push_back(packed(sums.slice(first + pair, 2)));
      const Value matrices = wave.vectorOf(words);
      MatrixWriteOp::create(wave, matrices,
                            panel + placeInBox(box, wave.lane % 16, wave.lane / 16 + first / 4));
    }
  }

  /// A block of 8 columns is two chunks, which the swizzle puts in the same banks for an even row
  /// and the next. So odd rows write the blocks in another order.
  void writePairs(Box box, Int panel, ArrayRef<Value> sums) {
    const int flip = box.bytes == kBoxBytes ? 2 : 0;
    const Int isOdd = (wave.laneTall() % 2).equals(1), byte = wave.laneWide() * kSumBytes;
    for (int first = 0; first < std::ssize(sums); first += 2) {
      const int block = first / 4, half = first / 2 % 2;
      Wave::Values pair;
      for (const int index : {first, first + 1})
        pair.push_back(arith::SelectOp::create(wave, isOdd, sums[index ^ 4 * flip], sums[index]));
      const Int chunk = isOdd.select(block ^ flip, block) * 2 + byte / kChunkBytes;
      const Value values = wave.vectorOf(pair);
      SharedWriteOp::create(wave, values,
                            panel + placeInBox(box, wave.laneTall(), chunk) + byte % kChunkBytes,
                            8 * half * box.bytes);
    }
  }

  Value packed(ArrayRef<Value> pair) {
    return wave.reinterpret(window.round(wave.vectorOf(pair)), wave.getI32Type());
  }

  /// TMA flips a chunk's number by that of its 128 bytes in the box.
  static Int placeInBox(Box box, Int row, Int chunk) {
    const Int flips = row / (kBoxBytes / box.bytes) % (box.bytes / kChunkBytes);
    return row * box.bytes + (chunk ^ flips) * kChunkBytes;
  }

  /// A tensor map knows nothing of groups, so the lanes store a box that a group ends in.
  void sendBox(Box box, Int panel, Int row, Int column) {
    const Int whole = rows > row + (box.rows - 1);
    const Int byte = (wave(view.getColumn()) + column) * elementBytes;
    const Int firstRow = wave(view.getRow()) + row;
    BoxStoreOp::create(wave, panel, view.getMap(), byte, firstRow, view.getPlane(), whole, adds);
    wave.when((rows - row - 1).isBelow(box.rows - 1), [&] {
      const int chunks = box.bytes / kChunkBytes;
      const Type word = adds ? Type(wave.getF32Type()) : wave.getI32Type();
      for (int first = 0; first < box.rows; first += wave.target.waveSize / chunks) {
        const Int line = wave.lane / chunks + first, chunk = wave.lane % chunks;
        const Value words = SharedReadOp::create(wave, VectorType::get(4, word),
                                                 panel + placeInBox(box, line, chunk), 0);
        const Int at = column + chunk * (kChunkBytes / elementBytes);
        const Int offset = window.offsetAt(row + line, at, 0);
        if (!adds)
          BufferStoreOp::create(wave, words, buffer, offset, false);
        for (int index = 0; adds && index < kSumsPerChunk; index += 2) {
          const Value pair = wave.slice(words, index, 2);
          BufferStoreOp::create(wave, pair, buffer, offset + index * kSumBytes,
                                /*atomic_add=*/true);
        }
      }
    });
  }

  GroupWave &wave;
  ResultWindow window;
  ViewOp view;
  int elementBytes;
  Int rows;
  Value buffer;
  bool adds;
};

/// Wave `w` has inbox `w / parts` in workgroup `w % parts`. In it, each lane has 16 bytes in turn.
struct Inbox {
  explicit Inbox(GroupWave &wave)
      : senders(wave.kernel.config.clusterK - 1), stripe(wave.target.waveSize * kChunkBytes),
        partBytes(wave.layout.accumulators() / kSumsPerChunk * stripe),
        number(wave.id / (senders + 1)),
        address(number * (senders * partBytes) + wave.lane * kChunkBytes),
        pipe(wave.kernel.all<PipeOp>().front()) {}

  int senders;
  int stripe;
  int partBytes;
  Int number;
  Int address;
  Value pipe;
};

} // namespace

bool storeSums(GroupWave &wave, StoreOp store, const Wave::Values &sums) {
  const ViewType view = store.getView().getType();
  // No load can pass a store, so each would wait out a trip to memory. L2 can add f32 itself.
  if (store.getMode() == StoreMode::Accumulate && view.getElementType().isF32())
    store.setMode(StoreMode::Atomic);
  const bool transposes = wave.layout.tall == Side::B && store.getMode() == StoreMode::Overwrite &&
                          view.getStorage() == Storage::Rows &&
                          byteSize(view.getElementType()) == 2 && view.getAlignment() >= 4;
  if (leavesByTma(store))
    Stores(wave, store).storeBoxes(sums);
  else if (transposes)
    Stores(wave, store).storeTransposed(sums);
  return leavesByTma(store) || transposes;
}

void sendSums(GroupWave &wave, SendOp send, const Wave::Values &sums) {
  const Inbox inbox(wave);
  const Int part = inbox.address + wave(send.getIndex()) * inbox.partBytes;
  for (int first = 0; first < std::ssize(sums); first += kSumsPerChunk) {
    const Value chunk = wave.vectorOf(ArrayRef(sums).slice(first, kSumsPerChunk));
    InboxWriteOp::create(wave, chunk, part + first / kSumsPerChunk * inbox.stripe, send.getRank(),
                         inbox.pipe, inbox.number);
  }
}

Wave::Values collectSums(GroupWave &wave, Wave::Values sums) {
  const Inbox inbox(wave);
  InboxWaitOp::create(wave, inbox.pipe, inbox.number, inbox.senders * inbox.partBytes);
  for (int first = 0; first < std::ssize(sums); first += kSumsPerChunk) {
    for (int part = 0; part < inbox.senders; ++part) {
      const Value chunk = SharedReadOp::create(
          wave, VectorType::get(kSumsPerChunk, wave.getF32Type()), inbox.address,
          part * inbox.partBytes + first / kSumsPerChunk * inbox.stripe);
      for (int index = 0; index < kSumsPerChunk; ++index)
        sums[first + index] =
            arith::AddFOp::create(wave, sums[first + index], wave.slice(chunk, index, 1));
    }
  }
  return sums;
}

} // namespace tilegemm::tile
