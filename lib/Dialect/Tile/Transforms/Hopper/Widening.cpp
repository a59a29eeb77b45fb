// Products whose b is widened in registers. Four lanes read the same 16 bytes of a row, and each
// picks the elements that `wgmma` expects of it: two of every 8 for 16 bits, and four of every 16
// for FP8. These lanes take the bytes:
//
//   FP4 to 16 bits                0 1 2 3 0 1 2 3 | 0 1 2 3 0 1 2 3     two instructions
//   FP8 to 16 bits, FP4 to FP8    0 0 1 1 2 2 3 3   0 0 1 1 2 2 3 3     one
#include "GroupWave.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Wave::Values;

/// While one batch of instructions runs, the next is widened and the one after is read.
constexpr int kChunksInBatch = 2;

class WidenedProduct {
public:
  WidenedProduct(GroupWave &wave, MmaOp mma, PiecesOf piecesOf)
      : wave(wave), mma(mma), a(mma.getA().getType()), b(mma.getB().getType()),
        aSlot(wave(piecesOf(mma.getA()).front())), bSlot(wave(piecesOf(mma.getB()).front())),
        scales(piecesOf(mma.getBScale())),
        block(mma.getBScale() ? mma.getBScale().getType().getColumnBlock() : 0),
        wide(toMlirType(wave.getContext(), wave.kernel.widened.value_or(ElementType::BF16))),
        chunkK(8 * kChunkBytes / static_cast<int>(b.getElementType().getIntOrFloatBitWidth())) {
    const auto [begin, end] = rangeOf(mma);
    for (int k = begin; k < end; k += kChunksInBatch * chunkK)
      for (int atom = 0; atom < wave.layout.atoms; ++atom)
        batches.push_back({atom, k, std::min(kChunksInBatch, (end - k) / chunkK)});
  }

  Values run(Values sums, bool restart) {
    sums.resize(wave.layout.atoms);
    const Type type = VectorType::get(wave.wanted / 2, wave.getF32Type());
    Values next = read(batches.front());
    for (auto [index, batch] : llvm::enumerate(batches)) {
      const Value tall = widen(batch, next);
      if (index + 1 < batches.size())
        next = read(batches[index + 1]);
      const int byte = batch.k * byteSize(wide);
      const Int address = aSlot + wave.firstWide() * kBoxBytes +
                          (byte / kBoxBytes * a.getRows() * kBoxBytes + byte % kBoxBytes);
      Value &sum = sums[batch.atom];
      sum = RegisterMmaStartOp::create(wave, type, wide, tall, a.getElementType(), address, sum,
                                       restart && sum && batch.k == batches.front().k);
    }
    for (Value &sum : sums)
      sum = GroupMmaWaitOp::create(wave, sum);
    return sums;
  }

private:
  struct Batch {
    int atom, k, chunks;
  };

  /// Each chunk, for both of the lane's rows.
  Values read(Batch batch) {
    Values chunks;
    for (int chunk = 0; chunk < batch.chunks; ++chunk) {
      for (const int half : {0, 1}) {
        const auto [place, offset] =
            chunkOfOwnRow(wave, b, {.atom = batch.atom, .half = half}, batch.k / chunkK + chunk);
        chunks.push_back(SharedReadOp::create(wave, VectorType::get(4, wave.getI32Type()),
                                              bSlot + place, offset));
      }
    }
    return chunks;
  }

  /// For each instruction that the chunk serves, the lane's word of either half of its K.
  Values wordsOf(Value chunk, int slot, int k) {
    const bool inBytes = chunkK * byteSize(wide) > 2 * kChunkBytes;
    const Int choice = inBytes ? wave.lane % 4 * 0x11 + 0x40 : wave.lane % 4 * 0x22 + 0x10;
    const Type word = wave.getI32Type(), type = inBytes ? VectorType::get(2, word) : word;
    Values words;
    for (const int half : {0, 1}) {
      const Value low = wave.slice(chunk, 2 * half, 1), high = wave.slice(chunk, 2 * half + 1, 1);
      const Value codes = PickBytesOp::create(wave, low, high, choice);
      Value scale;
      if (block != 0)
        scale = scales[slot * (b.getColumns() / block) + (k + half * chunkK / 2) / block];
      words.append(widenScaled(wave, mma, codes, type, scale));
    }
    return words;
  }

  Value widen(Batch batch, const Values &chunks) {
    Values words;
    for (int chunk = 0; chunk < batch.chunks; ++chunk) {
      const int k = batch.k + chunk * chunkK;
      const Values upper = wordsOf(chunks[2 * chunk], 2 * batch.atom, k);
      const Values lower = wordsOf(chunks[2 * chunk + 1], 2 * batch.atom + 1, k);
      for (auto [first, second] : llvm::zip_equal(upper, lower))
        words.append({first, second});
    }
    return wave.vectorOf(words);
  }

  GroupWave &wave;
  MmaOp mma;
  FragType a, b;
  Int aSlot, bSlot;
  Values scales;
  int block;
  Type wide;
  int chunkK; ///< The elements in 16 bytes of b.
  SmallVector<Batch> batches;
};

} // namespace

Values widenScaled(GroupWave &wave, MmaOp mma, Value codes, Type words, Value scale) {
  const Type wide = toMlirType(wave.getContext(), wave.kernel.widened.value_or(ElementType::BF16));
  // The conversion itself can apply only a power of two.
  const bool multiplies =
      scale && !isa<Float8E8M0FNUType>(mma.getBScale().getType().getElementType());
  Value values = WidenOp::create(wave, words, codes, mma.getB().getType().getElementType(), wide,
                                 multiplies ? nullptr : scale);
  if (multiplies) {
    const Type floats = VectorType::get(byteSize(words) / 2, wide);
    const Value factor =
        vector::BroadcastOp::create(wave, floats, arith::TruncFOp::create(wave, wide, scale));
    values = wave.reinterpret(arith::MulFOp::create(wave, wave.reinterpret(values, floats), factor),
                              words);
  }
  return wave.elementsOf(values);
}

Values multiplyWidened(GroupWave &wave, MmaOp mma, PiecesOf piecesOf, Values before, bool restart) {
  return WidenedProduct(wave, mma, piecesOf).run(std::move(before), restart);
}

} // namespace tilegemm::tile
