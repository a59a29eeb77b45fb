// The scales of weights in blocks of 32 or fewer. They are too many for one wave to load and
// convert, so they go to their slot as bytes, and the lanes that widen b convert their own.
//
// `cp.async` moves aligned words, but a row of scales may start on any byte. A row then takes one
// word more, and its *skew* says at which byte its scales start. Rows that are four apart have the
// same skew, so each run of rows has four. They follow the rows, in the form of `choiceFor`.
#include "../Distribute/Window.h"
#include "GroupWave.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kWordBytes = 4;
constexpr int kMostLoadsInRound = 8;

struct PackedSlot {
  explicit PackedSlot(RingType ring)
      : rows(ring.getTile().getRows()), blocks(factorSlot(ring.getStagedTile()).blocks),
        isSkewed(ring.getStorage() != Storage::Words), words(blocks / kWordBytes + isSkewed),
        pitch(static_cast<int>(llvm::bit_ceil<unsigned>(words)) * kWordBytes),
        run(ring.getOrder() == RowOrder::Paired ? rows / 2 : rows) {}

  /// Where the choice for a row lies.
  Int choiceOf(Int row) const {
    return (row / run * kWordBytes + row % kWordBytes) * kWordBytes + rows * pitch;
  }

  int rows;
  int blocks; ///< In a step.
  bool isSkewed;
  int words; ///< That a row needs.
  int pitch;
  int run;
};

/// A choice for `tile.pick_bytes`, or under `warpmma` the skew itself. There a lane needs few of a
/// row's scales, and reads each alone.
Int choiceFor(const GroupWave &wave, Int skew) {
  return wave.kernel.config.multipliesByWarps() ? skew : skew * 0x1111 + 0x3210;
}

class PackedFill {
public:
  PackedFill(GroupWave &wave, FillOp fill, Int start)
      : wave(wave), slot(fill.getRing().getType()),
        scales(wave, fill.getView(), 0, fill.getRing().getType().getTile().getRows()), start(start),
        address(wave.slotAddress(fill.getRing(), fill.getSlot())),
        left(wave(scales.view.getColumns()).ceilDiv(scales.view.getType().getColumnBlock()) -
             wave(fill.getStep()) * slot.blocks) {}

  void build() {
    if (slot.run % wave.target.waveSize != 0 ||
        (scales.order == RowOrder::Paired && scales.run != slot.run))
      loadBytes();
    else if (!slot.isSkewed)
      gatherWords();
    else
      wave.when(
          wave(scales.view.getStrides().back()).equals(1), [&] { gatherWords(); },
          [&] { loadBytes(); });
  }

private:
  /// A loop whose length is hidden, so that no row's offset is kept in a register between steps.
  void forEachRound(int rows, int inRound, function_ref<void(Int)> body) {
    auto rounds = scf::ForOp::create(wave, wave.integer<AnchorOp>(wave.i32(0)), wave.i32(rows),
                                     wave.i32(inRound));
    const OpBuilder::InsertionGuard guard(wave);
    wave.setInsertionPointToStart(rounds.getBody());
    body(wave(rounds.getInductionVar()));
  }

  /// The lanes go along K first, so each load touches few lines of the cache.
  void gatherWords() {
    const int across = slot.pitch / kWordBytes, down = wave.target.waveSize / across;
    const Int stride = wave(scales.view.getStrides().front());
    const Int base = wave.integer<LLVM::PtrToIntOp>(wave.getI64Type(), scales.view.getBase());
    const Int ownRow = wave.lane / across, ownByte = wave.lane % across * kWordBytes;
    for (int first = 0; first < slot.rows; first += slot.run) {
      const Int origin = start + scales.laneOffset(scales.row(wave.i32(first)).index).wide();
      auto skewOf = [&](Int row) {
        return slot.isSkewed ? ((base + origin).toWidth(32) + row * stride) % kWordBytes
                             : wave.i32(0);
      };
      if (slot.isSkewed)
        SharedWriteOp::create(wave, choiceFor(wave, skewOf(wave.lane % kWordBytes)),
                              address + slot.choiceOf(wave.lane % kWordBytes + first), 0);
      auto gather = [&](bool isWhole) {
        const int loads = std::gcd(slot.run / down, kMostLoadsInRound * (isWhole ? 2 : 1));
        forEachRound(slot.run, loads * down, [&](Int done) {
          const Int row = done + ownRow;
          const Int place = address + done * slot.pitch + wave.lane * kWordBytes;
          // One pointer goes from row to row, which takes one instruction for each.
          const Int firstSkew = skewOf(ownRow);
          Int ofRow = base + origin + (row * stride + ownByte).wide() - firstSkew.wide();
          for (int load = 0; load < loads; ++load, ofRow = ofRow + stride.wide() * down) {
            const Value pointer =
                LLVM::IntToPtrOp::create(wave, scales.view.getBase().getType(), Value(ofRow));
            const Int skew = skewOf(ownRow + load * down % kWordBytes);
            const Int from = firstSkew.wide() - skew.wide();
            const Int to = place + (first + load * down) * slot.pitch;
            if (isWhole) {
              GatherLdsOp::create(wave, pointer, from, wave.i32(0),
                                  wave.constant(wave.getI1Type(), 1), to, kWordBytes);
              continue;
            }
            // Beyond K the operands are zeros, which only a finite factor leaves alone.
            const Int bytes = (left.atMost(slot.blocks) + skew - ownByte).clamp(0, kWordBytes);
            GatherWordOp::create(wave, pointer, from,
                                 (row < scales.rows - load * down).select(bytes, 0), to);
          }
        });
      };
      // Every instruction here delays a multiplying wave, so most steps look at no bound.
      wave.when(
          scales.rows.equals(slot.run) & (left > slot.pitch - 1), [&] { gather(true); },
          [&] { gather(false); });
    }
  }

  /// For scales that do not lie along K. The wave waits for these loads, so they are slow.
  void loadBytes() {
    const Value buffer =
        BufferOp::create(wave, scales.view.getBase(), start, wave.i32(kWidestBound));
    forEachRound(slot.rows, wave.target.waveSize, [&](Int done) {
      const Int inTile = done + wave.lane;
      const auto [row, exists] = scales.row(inTile);
      SmallVector<Int> words(slot.blocks / kWordBytes, wave.i32(0));
      for (int block = 0; block < slot.blocks; ++block) {
        const Int offset = scales.laneOffset(row) + scales.blockOffset(wave.i32(block));
        const Int byte = wave.integer<BufferLoadOp>(
            wave.getI8Type(), buffer, (exists & (left > block)).select(offset, kMaskedOffset));
        Int &word = words[block / kWordBytes];
        word = word | byte.toWidth(32) << 8 * (block % kWordBytes);
      }
      for (auto [index, word] : llvm::enumerate(words))
        SharedWriteOp::create(wave, word, address + inTile * slot.pitch, index * kWordBytes);
      if (slot.isSkewed)
        SharedWriteOp::create(wave, choiceFor(wave, wave.i32(0)), address + slot.choiceOf(inTile),
                              0);
    });
  }

  GroupWave &wave;
  PackedSlot slot;
  ScaleWindow scales;
  Int start, address;
  Int left; ///< The scales that a row has from this step on.
};

Value toFactor(GroupWave &wave, Int byte, FragType type) {
  if (!isa<Float8E8M0FNUType>(type.getElementType()))
    return wave.slice(UnpackOp::create(wave, byte, type.getElementType()), 0, 1);
  // As the power of a `tile.widen`, the lowest code may become zero and NaN infinite.
  if (placeOf(type, wave.target, wave.kernel.widened) == ScalePlace::Instruction)
    return wave.reinterpret(byte.toWidth(32) << 23, wave.getF32Type());
  return wave.toF32(byte);
}

/// All of a row's scales. LLVM would find a shift and a mask for each, where this takes one `prmt`.
SmallVector<Int> readAll(GroupWave &wave, const PackedSlot &slot, Int address, int offset,
                         Value choice) {
  const int inRead = std::min(slot.pitch, kChunkBytes);
  const Type word = wave.getI32Type();
  Wave::Values words;
  for (int byte = 0; byte < slot.words * kWordBytes; byte += inRead)
    words.append(wave.elementsOf(SharedReadOp::create(
        wave, inRead == kWordBytes ? word : VectorType::get(inRead / kWordBytes, word), address,
        offset + byte)));
  SmallVector<Int> bytes;
  for (int index = 0; index < slot.blocks / kWordBytes; ++index) {
    const Value four =
        choice ? PickBytesOp::create(wave, words[index], words[index + 1], choice) : words[index];
    for (int byte = 0; byte < kWordBytes; ++byte)
      bytes.push_back(wave.integer<PickBytesOp>(four, wave.i32(0), wave.i32(0x4440 + byte)));
  }
  return bytes;
}

/// For each 128 elements of K, the scales of the lane's two runs.
SmallVector<Int> readOwn(GroupWave &wave, const PackedSlot &slot, Int address, int offset,
                         int block) {
  SmallVector<Int> bytes;
  for (int first = 0; first < slot.blocks; first += kBoxBytes / block) {
    auto read = [&](Int own) {
      return wave.integer<SharedReadOp>(wave.getI8Type(), address + own, offset + first);
    };
    if (block == 32)
      bytes.append(2, read(wave.lane % 4));
    else
      bytes.append({read(ownRunOfK(wave, 0)), read(ownRunOfK(wave, 1))});
  }
  return bytes;
}

} // namespace

bool staysPacked(FragType scales, const Kernel &kernel) {
  return kernel.widened && scales.getSide() == Side::B && scales.getRowBlock() == 1 &&
         llvm::is_contained({16, 32}, scales.getColumnBlock()) &&
         byteSize(scales.getElementType()) == 1;
}

void fillPacked(GroupWave &wave, FillOp fill, Int start) { PackedFill(wave, fill, start).build(); }

Wave::Values readPacked(GroupWave &wave, ReadOp read) {
  const PackedSlot slot(read.getRing().getType());
  const Int address = wave.slotAddress(read.getRing(), read.getStep());
  const Int ownRow = address + wave.operandRow() * slot.pitch;
  Wave::Values factors;
  for (int index = 0; index < 2 * wave.layout.atoms; ++index) {
    const int row = wave.operandRowOf({.atom = index / 2, .half = index % 2});
    Value choice;
    if (slot.isSkewed)
      choice = SharedReadOp::create(wave, wave.getI32Type(),
                                    address + slot.choiceOf(wave.operandRow() + row), 0);
    for (const Int byte : wave.kernel.config.multipliesByWarps()
                              ? readOwn(wave, slot, choice ? ownRow + wave(choice) : ownRow,
                                        row * slot.pitch, read.getType().getColumnBlock())
                              : readAll(wave, slot, ownRow, row * slot.pitch, choice))
      factors.push_back(toFactor(wave, byte.toWidth(8), read.getType()));
  }
  return factors;
}

} // namespace tilegemm::tile
