// The route stage: a stable counting sort of the routes by expert, beside the quantising of x.
//
// Each expert has a workgroup that reads all the ids twice. It first counts the routes of the
// experts before its own, which is where its own start, and then gives those their places. So the
// workgroups need no atomics and never wait for each other. The ids are small, and stay in L2.
#include "Stage.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kIndexBytes = 4;
/// The words of ids that a lane loads before it looks at any.
constexpr int kWordsInFlight = 32;
constexpr int kMostTokensInFlight = 4;

/// A wave has a run of consecutive tokens. In each round, each of its lanes takes one.
class Sort : Stage {
public:
  explicit Sort(const Stage &stage)
      : Stage(stage), expert(workgroup), waves(threadsOf(kernel, target) / waveSize),
        idWords(bitWidth(problem["topk_ids"].type) / 32),
        roundsAtOnce(std::clamp(kWordsInFlight / (problem.topK * idWords), 1, kMostTokensInFlight)),
        begin(wave * tokensInWave()), end((begin + tokensInWave()).atMost(size("tokens"))) {}

  int build() {
    std::array counts{builder.i32(0), builder.i32(0)};
    forEachRound(counts, [&](Int, ArrayRef<Int> experts) {
      for (const Int chosen : experts)
        counts[0] = counts[0] + chosen.isBelow(expert).toWidth(32);
      counts[1] = counts[1] + countOwn(experts);
    });
    const Words ofWave{sumOfLanes(counts[0]), sumOfLanes(counts[1])};
    const int pairBytes = 2 * kIndexBytes;
    builder.when(lane.equals(0), [&] {
      SharedWriteOp::create(builder, joinWords(builder, ofWave), wave * pairBytes, 0);
    });
    share();

    Int start = builder.i32(0), inEarlierWaves = start;
    for (int other = 0; other < waves; ++other) {
      const Words theirs =
          wordsOf(builder, SharedReadOp::create(builder, typeOfBytes(builder, pairBytes),
                                                builder.i32(0), other * pairBytes));
      start = start + theirs[0];
      inEarlierWaves = inEarlierWaves + (wave > other).select(theirs[1], 0);
    }
    BufferStoreOp::create(builder, start, buffer("offsets", expert, builder.i32(kIndexBytes)),
                          thread.equals(0).select(0, kOutside), false);
    builder.when(ofWave[1] > 0, [&] { place(start + inEarlierWaves); });
    return waves * pairBytes;
  }

private:
  Int tokensInWave() const { return size("tokens").ceilDiv(int64_t{waves} * waveSize) * waveSize; }

  /// Lanes are a whole row apart, so each load costs the cache as much as all of the rows would.
  int widestLoad() const {
    const int alignment = std::max(problem.idAlignment, idWords * kIndexBytes);
    return alignment >= target.wideLoadAlignment ? kChunkBytes : alignment;
  }

  Int lastLane(Int value) const {
    return builder.integer<ReadLaneOp>(value, builder.i32(waveSize - 1));
  }
  Int sumOfLanes(Int value) const { return lastLane(builder.integer<PrefixSumOp>(value)); }

  Int countOwn(ArrayRef<Int> experts) const {
    Int count = builder.i32(0);
    for (const Int chosen : experts)
      count = count + chosen.equals(expert).toWidth(32);
    return count;
  }

  /// Calls `visit` with the round's first token, and the experts of the lane's token. A lane that
  /// has no token gets -1. A wave with only one round's tokens does not go through several.
  void forEachRound(MutableArrayRef<Int> carried, function_ref<void(Int, ArrayRef<Int>)> visit) {
    if (roundsAtOnce == 1)
      return takeRounds(1, end, carried, visit);
    const Int isShort = end - begin < waveSize + 1;
    takeRounds(1, isShort.select(end, begin), carried, visit);
    takeRounds(roundsAtOnce, isShort.select(begin, end), carried, visit);
  }

  void takeRounds(int rounds, Int until, MutableArrayRef<Int> carried,
                  function_ref<void(Int, ArrayRef<Int>)> visit) {
    const Int idStride = stride("topk_ids");
    loop(builder, begin, until, rounds * waveSize, carried, [&](Int first) {
      const Value rows = buffer("topk_ids", first, idStride);
      auto exists = [&](int round) { return lane + round * waveSize < end - first; };
      SmallVector<Words> ids;
      for (int round = 0; round < rounds; ++round)
        ids.push_back(load(rows, exists(round), (lane + round * waveSize) * idStride,
                           problem.topK * idWords * kIndexBytes, widestLoad()));
      for (int round = 0; round < rounds; ++round) {
        Words experts;
        for (int word = 0; word < std::ssize(ids[round]); word += idWords)
          experts.push_back(
              exists(round).select(expertOf(ArrayRef(ids[round]).slice(word, idWords)), -1));
        visit(first + round * waveSize, experts);
      }
    });
  }

  /// Gives the wave's routes of this expert the places from `next` on.
  void place(Int next) {
    const Int zero = builder.i32(0), isNone = expert.equals(size("experts"));
    const Value tokens = buffer("route_tokens", zero, zero, size("routes") * kIndexBytes);
    const int rowBytes = problem.topK * kIndexBytes;
    forEachRound(next, [&](Int first, ArrayRef<Int> experts) {
      const Int count = countOwn(experts), through = builder.integer<PrefixSumOp>(count);
      const Value places = buffer("route_places", first, builder.i32(rowBytes));
      auto write = [&](Int wanted, Int slot, Int position) {
        const Value token = first + lane, written = isNone.select(-1, position);
        const Int inPlaces = lane * rowBytes + slot * kIndexBytes;
        BufferStoreOp::create(builder, token, tokens,
                              wanted.select(position * kIndexBytes, kOutside), false);
        BufferStoreOp::create(builder, written, places, wanted.select(inPlaces, kOutside), false);
      };
      // A router names an expert once for a token, so that case takes the fewest instructions.
      Int position = next + through - count, ownSlot = zero;
      for (const auto [slot, chosen] : llvm::enumerate(experts))
        ownSlot = chosen.equals(expert).select(static_cast<int>(slot), ownSlot);
      write(count.equals(1), ownSlot, position);
      builder.when(count > 1, [&] {
        for (const auto [slot, chosen] : llvm::enumerate(experts)) {
          write(chosen.equals(expert), builder.i32(static_cast<int>(slot)), position);
          position = position + chosen.equals(expert).toWidth(32);
        }
      });
      next = next + lastLane(through);
    });
  }

  Int expert;
  int waves, idWords, roundsAtOnce;
  Int begin, end;
};

} // namespace

int buildRoute(const Stage &stage) {
  const std::optional<QuantizeKernel> quantizer = routeQuantizer(stage.problem);
  if (!quantizer)
    return Sort(stage).build();
  Builder &builder = stage.builder;
  const KernelArguments ofQuantizer = stage.arguments.renamed("x_quantised", "out")
                                          .renamed("x_quantised_scale", "out_scale")
                                          .renamed("tokens", "rows")
                                          .with("columns", builder.i32(stage.problem.hidden));
  const Int tile = stage.workgroup - stage.size("experts") - 1;
  int sortBytes = 0, quantizeBytes = 0;
  builder.when(
      tile < 0, [&] { sortBytes = Sort(stage).build(); },
      [&] {
        quantizeBytes = buildQuantize(builder, *quantizer, ofQuantizer, stage.waveSize, tile);
      });
  return std::max(sortBytes, quantizeBytes);
}

} // namespace tilegemm::tile
