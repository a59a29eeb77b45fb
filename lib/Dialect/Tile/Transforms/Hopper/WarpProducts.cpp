// The schedule `warpmma`. With few rows of a, the time of a product with FP4 weights is that of
// issuing the instructions that widen them. A warp's own `mma` takes a from registers too, so the
// lanes may share out K as they like. Each takes 16 bytes of b that no other reads, with one scale.
#include "GroupWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Wave::Values;

constexpr int kRunK = 16; ///< Half of a lane's chunk of b.
constexpr int kWordK = 8; ///< One word of b, and one chunk of a.
constexpr int kPieceK = 128;
constexpr int kRowsInBlock = 8;

class WarpProduct {
public:
  WarpProduct(GroupWave &wave, MmaOp mma, PiecesOf piecesOf)
      : wave(wave), mma(mma), a(mma.getA().getType()), b(mma.getB().getType()),
        aSlot(wave(piecesOf(mma.getA()).front())), bSlot(wave(piecesOf(mma.getB()).front())),
        scales(piecesOf(mma.getBScale())), sums(piecesOf(mma.getAcc())),
        fourWords(VectorType::get(4, wave.getI32Type())) {}

  Values run() {
    const auto [begin, end] = rangeOf(mma);
    for (int k = begin; k < end; k += kRunK * 4) {
      const int piece = k / kPieceK, half = k / (kRunK * 4) % 2;
      const auto codes = llvm::map_to_vector(llvm::seq(2 * wave.layout.atoms),
                                             [&](int row) { return readB(row, piece, half); });
      for (const int word : {0, 1}) {
        const SmallVector<Values> rowsOfA = readA(piece, half, word);
        for (int atom = 0; atom < wave.layout.atoms; ++atom) {
          auto widen = [&](int row) {
            return widenScaled(wave, mma, wave.slice(codes[row], word, 1), fourWords,
                               scaleOf(row, piece, half));
          };
          const Values upper = widen(2 * atom), lower = widen(2 * atom + 1);
          for (auto [block, pairs] : llvm::enumerate(rowsOfA))
            add(atom * wave.layout.width / 2 + 4 * block, upper, lower, pairs);
        }
      }
    }
    // Nothing has waited for the last reads. The slot's release could overtake them, and the TMA
    // would then fill it under them.
    ProxyFenceOp::create(wave);
    return sums;
  }

private:
  Value readB(int index, int piece, int half) {
    const auto [chunk, offset] =
        chunkOfOwnRow(wave, b, {.atom = index / 2, .half = index % 2}, 4 * piece);
    const Int place = chunk ^ ownRunOfK(wave, half) * (kRunK / 2);
    return SharedReadOp::create(wave, VectorType::get(2, wave.getI32Type()), bSlot + place, offset);
  }

  /// For each block of rows, the four pairs that go with one word of b.
  SmallVector<Values> readA(int piece, int half, int word) {
    constexpr int kChunksInBox = kBoxBytes / kChunkBytes;
    const int boxBytes = a.getRows() * kBoxBytes;
    const Int chunk = ownRunOfK(wave, half) * (kRunK / kWordK) + word;
    const Int place = (chunkInSlot(a, wave.laneTall(), 0) ^ chunk % kChunksInBox * kChunkBytes) +
                      chunk / kChunksInBox * boxBytes;
    SmallVector<Values> blocks;
    for (int row = 0; row < wave.wanted; row += kRowsInBlock)
      blocks.push_back(wave.elementsOf(SharedReadOp::create(
          wave, fourWords, aSlot + place, 2 * piece * boxBytes + row * kBoxBytes)));
    return blocks;
  }

  /// `readPacked` gives two for each row and piece.
  Value scaleOf(int row, int piece, int half) const {
    return scales.empty() ? nullptr : scales[2 * (row * b.getColumns() / kPieceK + piece) + half];
  }

  void add(size_t first, const Values &upper, const Values &lower, const Values &ofA) {
    Value own = wave.vectorOf(ArrayRef(sums).slice(first, 4));
    for (const int pair : {0, 2})
      own = WarpMmaOp::create(
          wave, own.getType(), a.getElementType(),
          wave.vectorOf({upper[pair], lower[pair], upper[pair + 1], lower[pair + 1]}),
          wave.vectorOf({ofA[pair], ofA[pair + 1]}), own);
    llvm::copy(wave.elementsOf(own), &sums[first]);
  }

  GroupWave &wave;
  MmaOp mma;
  FragType a, b;
  Int aSlot, bSlot;
  Values scales, sums;
  Type fourWords;
};

} // namespace

/// Two of a row's four lanes take their second half first, or their reads of a would share banks.
Int ownRunOfK(GroupWave &wave, int half) { return wave.lane % 4 * 2 + (wave.lane / 2 % 2 ^ half); }

Values multiplyByWarps(GroupWave &wave, MmaOp mma, PiecesOf piecesOf) {
  return WarpProduct(wave, mma, piecesOf).run();
}

} // namespace tilegemm::tile
