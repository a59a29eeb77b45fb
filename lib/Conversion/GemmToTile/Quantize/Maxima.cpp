#include "Maxima.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// How many of `threads` share a block along one axis, if each has `held` consecutive elements.
int threadsInBlock(int block, int held, int threads) {
  return block == kWholeAxis ? threads : std::max(block / held, 1);
}

int partnersOf(const QuantizeTiling &tiling, ScaleBlock block) {
  const int across = threadsInBlock(block.columns, tiling.run, tiling.across);
  const int down = threadsInBlock(block.rows, tiling.rows, tiling.down);
  return (down - 1) * tiling.across + across - 1;
}

} // namespace

Maxima::Maxima(const Thread &thread, ScaleBlock block, ElementType type)
    : thread(thread), builder(thread.builder), block(block), type(type),
      partners(partnersOf(thread.tiling, block)) {
  const int slots = slotOf({thread.tiling.rows - 1, thread.tiling.runs - 1}) + 1;
  words.assign(static_cast<size_t>(slots) * wordsInSlot(), builder.i32(0));
}

int Maxima::slotOf(Run run) const {
  const int row = block.rows == 1 ? run.row : 0;
  return block.columns == kWholeAxis ? row : row * thread.tiling.runs + run.index;
}

int Maxima::wordsInSlot() const {
  return block.columns == 1 ? thread.tiling.run * bitWidth(type) / 32 : 1;
}

Int Maxima::larger(Int first, Int second) const {
  Type compared = builder.getI32Type();
  if (bitWidth(type) == 16)
    compared = VectorType::get(2, builder.getI16Type());
  const Value left = builder.reinterpret(first, compared);
  const Value right = builder.reinterpret(second, compared);
  return builder(
      builder.reinterpret(arith::MaxUIOp::create(builder, left, right), builder.getI32Type()));
}

void Maxima::add(Run run, const Words &elements) {
  const int64_t withoutSigns = bitWidth(type) == 16 ? 0x7FFF7FFF : 0x7FFFFFFF;
  for (auto [index, word] : llvm::enumerate(elements)) {
    Int &largest = words[slotOf(run) * wordsInSlot() + static_cast<int>(index) % wordsInSlot()];
    largest = larger(largest, word & withoutSigns);
  }
}

/// A word's halves are its block's even and odd columns so far. Two such words become one that has
/// a half for each block, which halves the traffic between threads.
void Maxima::mergeHalves() {
  Words merged;
  for (size_t index = 0; index < words.size(); index += 2) {
    const Int first = words[index], second = words[std::min(index + 1, words.size() - 1)];
    const Int straight = first & 0xFFFF, crossed = first >> 16;
    const Int kept = straight | (second & 0xFFFF0000);
    merged.push_back(larger(kept, crossed | second << 16));
  }
  words = merged;
}

void Maxima::reduceInWave() {
  for (int bit = 1; bit < thread.waveSize; bit *= 2) {
    if ((partners & bit) == 0)
      continue;
    const Value partner = thread.lane ^ bit;
    for (Int &word : words)
      word = larger(word, builder.integer<ShuffleOp>(word, partner));
  }
}

/// Each thread has a place in shared memory for each 16 bytes of its words. The first lane of a
/// block in each wave fills its place, and then each thread reads those of its block.
void Maxima::reduceInWorkgroup(int &sharedBytes) {
  const int inWave = partners % thread.waveSize, acrossWaves = partners - inWave;
  const int count = std::gcd(static_cast<int>(words.size()), kChunkBytes / 4), bytes = 4 * count;
  const int start = sharedBytes, threads = thread.tiling.threads();
  auto offsetOf = [&](int firstWord, int id) {
    return start + 4 * firstWord * threads + id * bytes;
  };
  sharedBytes = offsetOf(static_cast<int>(words.size()), 0);

  builder.when((thread.lane & inWave).equals(0), [&] {
    for (int first = 0; first < std::ssize(words); first += count) {
      const Value value = joinWords(builder, ArrayRef(words).slice(first, count));
      SharedWriteOp::create(builder, value, thread.id * bytes, offsetOf(first, 0));
    }
  });
  thread.share();

  const Value address = (thread.id & ~partners) * bytes;
  for (int id = 0; id < threads; id += thread.waveSize) {
    for (int first = 0; (id & ~acrossWaves) == 0 && first < std::ssize(words); first += count) {
      const Value theirs =
          SharedReadOp::create(builder, typeOfBytes(builder, bytes), address, offsetOf(first, id));
      for (auto [word, other] : llvm::zip(llvm::drop_begin(words, first), wordsOf(builder, theirs)))
        word = id == 0 ? other : larger(word, other);
    }
  }
}

void Maxima::reduce(int &sharedBytes) {
  if (block.columns != 1 && bitWidth(type) == 16)
    mergeHalves();
  reduceInWave();
  if (partners >= thread.waveSize)
    reduceInWorkgroup(sharedBytes);
}

Builder::Values Maxima::of(Run run) const {
  const int count = block.columns == 1 ? thread.tiling.run : 1;
  Builder::Values values;
  for (int index = 0; index < count; ++index)
    values.push_back(floatIn(builder, words, slotOf(run) * count + index, type));
  return values;
}

} // namespace tilegemm::tile
