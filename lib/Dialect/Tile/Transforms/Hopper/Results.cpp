// Accumulators, to and from global memory and the other workgroups of a cluster.
#include "GroupWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kSumBytes = 4;
constexpr int kSumsPerChunk = kChunkBytes / kSumBytes;

/// The tile's part of a view.
class Window {
public:
  Window(GroupWave &wave, ViewOp view)
      : wave(wave), view(view), element(view.getType().getElementType()),
        elementBytes(byteSize(element)), stride(wave(view.getStrides().front())),
        rows(wave(view.getRows())), columns(wave(view.getColumns())),
        swapped(wave.layout.tall == Side::B) {
    const Int offset = wave(view.getOffset()) + wave(view.getRow()).wide() * stride.wide() +
                       wave(view.getColumn()).wide() * elementBytes;
    const Int bytes = (rows > 0).select((rows - 1) * stride + columns * elementBytes, 0);
    buffer = BufferOp::create(wave, view.getBase(), offset, bytes);
  }

  Wave::Values load() {
    Wave::Values sums;
    for (int index = 0; index < wave.layout.accumulators(); index += runLength())
      sums.append(loadRun(index));
    return sums;
  }

  void store(ArrayRef<Value> sums, StoreMode mode) {
    if (swapped && mode == StoreMode::Overwrite && elementBytes == 2 && holdsPairs())
      return storeTransposed(sums);
    // No load can pass a store, so each would wait out a trip to memory. L2 can add f32 itself.
    if (mode == StoreMode::Accumulate && element.isF32())
      mode = StoreMode::Atomic;
    const bool atomic = mode == StoreMode::Atomic;
    const int length = runLength();
    for (int index = 0; index < std::ssize(sums); index += length) {
      Wave::Values run(sums.slice(index, length));
      if (mode == StoreMode::Accumulate)
        for (auto [sum, old] : llvm::zip_equal(run, loadRun(index)))
          sum = arith::AddFOp::create(wave, sum, old);
      const Value rounded = round(run);
      BufferStoreOp::create(wave, rounded, buffer, offsetOf(wave.cell(index)), atomic);
    }
  }

  /// Each wave has panels of its own, so no barrier is needed.
  void storeBoxes(ArrayRef<Value> sums) {
    const RoleMemory memory = memoryOf(wave.kernel);
    const Box box = resultBox(wave.kernel.config);
    const int pitch = panelBytes(wave.kernel.config), panels = memory.panels / pitch;
    const int boxColumns = box.bytes / elementBytes, boxSums = boxColumns / 2;
    const Int own = wave.id * (box.rows * box.bytes) + memory.inboxes;
    for (int index = 0; index * boxSums < std::ssize(sums); ++index) {
      if (index == 0 || index >= panels)
        WaitCountOp::create(wave, nullptr, wave.getI32IntegerAttr(index == 0 ? 0 : panels - 1),
                            nullptr);
      const Int panel = own + index % panels * pitch;
      for (int first = 0; first < boxSums; first += 8) {
        Wave::Values words;
        for (int pair = 0; pair < 8; pair += 2)
          words.push_back(packed(sums.slice(index * boxSums + first + pair, 2)));
        const Value matrices = wave.vectorOf(words);
        MatrixWriteOp::create(wave, matrices,
                              panel + placeInBox(box, wave.lane % 16, wave.lane / 16 + first / 4));
      }
      const Cell corner = wave.cell(index * boxSums);
      sendBox(box, panel, wave.firstTall() + wave.tallOf(corner),
              wave.firstWide() + GroupWave::wideOf(corner));
    }
  }

private:
  bool holdsPairs() const { return view.getType().getAlignment() >= 2 * elementBytes; }
  int runLength() const { return !swapped && holdsPairs() ? 2 : 1; }

  /// The bound clips rows. Columns need a mask.
  Int offsetAt(Int row, Int column, int moreColumns) {
    const Int offset = row * stride + column * elementBytes + moreColumns * elementBytes;
    if (getConstantIntValue(static_cast<Value>(columns)) >= wave.kernel.config.tileN)
      return offset;
    return (column < columns - moreColumns).select(offset, kMaskedOffset);
  }

  Int offsetOf(Cell cell) {
    const Int tall = wave.firstTall() + wave.laneTall(), wide = wave.firstWide() + wave.laneWide();
    return swapped ? offsetAt(wide + GroupWave::wideOf(cell), tall, wave.tallOf(cell))
                   : offsetAt(tall + wave.tallOf(cell), wide, GroupWave::wideOf(cell));
  }

  Wave::Values loadRun(int index) {
    const int length = runLength();
    const Type type = length == 1 ? element : VectorType::get(length, element);
    const Value run = BufferLoadOp::create(wave, type, buffer, offsetOf(wave.cell(index)));
    Wave::Values values;
    for (int position = 0; position < length; ++position)
      values.push_back(wave.toF32(length == 1 ? run : wave.slice(run, position, 1)));
    return values;
  }

  Value round(ArrayRef<Value> run) {
    const Value whole = run.size() == 1 ? run.front() : wave.vectorOf(run);
    const Type type = run.size() == 1 ? element : VectorType::get(std::ssize(run), element);
    return element.isF32() ? whole : arith::TruncFOp::create(wave, type, whole);
  }

  Value packed(ArrayRef<Value> pair) { return wave.reinterpret(round(pair), wave.getI32Type()); }

  /// A lane's pairs lie down a column. After a transposition they lie along a row.
  void storeTransposed(ArrayRef<Value> sums) {
    const Int row = wave.firstWide() + wave.laneTall(), column = wave.firstTall() + wave.laneWide();
    for (int index = 0; index < std::ssize(sums); index += 2) {
      const Cell cell = wave.cell(index);
      const Value word = TransposeOp::create(wave, packed(sums.slice(index, 2)));
      BufferStoreOp::create(wave, word, buffer,
                            offsetAt(row + GroupWave::wideOf(cell), column, wave.tallOf(cell)),
                            false);
    }
  }

  /// The copy engine flips a chunk's number by that of its 128 bytes in the box.
  static Int placeInBox(Box box, Int row, Int chunk) {
    const Int flips = row / (kBoxBytes / box.bytes) % (box.bytes / kChunkBytes);
    return row * box.bytes + (chunk ^ flips) * kChunkBytes;
  }

  /// A tensor map knows nothing of groups, so the lanes store a box that a group ends in.
  void sendBox(Box box, Int panel, Int row, Int column) {
    const Int whole = rows > row + (box.rows - 1);
    const Int byte = (wave(view.getColumn()) + column) * elementBytes;
    const Int firstRow = wave(view.getRow()) + row;
    BoxStoreOp::create(wave, panel, view.getMap(), byte, firstRow, view.getPlane(), whole);
    wave.when((rows - row - 1).isBelow(box.rows - 1), [&] {
      const int chunks = box.bytes / kChunkBytes;
      for (int first = 0; first < box.rows; first += wave.target.waveSize / chunks) {
        const Int line = wave.lane / chunks + first, chunk = wave.lane % chunks;
        const Value words = SharedReadOp::create(wave, VectorType::get(4, wave.getI32Type()),
                                                 panel + placeInBox(box, line, chunk), 0);
        const Int at = column + chunk * (kChunkBytes / elementBytes);
        BufferStoreOp::create(wave, words, buffer, offsetAt(row + line, at, 0), false);
      }
    });
  }

  GroupWave &wave;
  mutable ViewOp view;
  Type element;
  int elementBytes;
  Int stride;
  Int rows;
  Int columns;
  bool swapped;
  Value buffer;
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

Wave::Values loadSums(GroupWave &wave, LoadOp load) {
  return Window(wave, load.getView().getDefiningOp<ViewOp>()).load();
}

void storeSums(GroupWave &wave, StoreOp store, const Wave::Values &sums) {
  Window window(wave, store.getView().getDefiningOp<ViewOp>());
  if (store.getMode() == StoreMode::Staged)
    window.storeBoxes(sums);
  else
    window.store(sums, store.getMode());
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
