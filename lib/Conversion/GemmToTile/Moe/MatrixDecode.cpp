// The decode stages on a warp group's matrix unit. See `MatrixDecodeTiling`.
//
// They give the bits of the sorted path. That sums each block of K from zero in the matrix unit,
// and then adds up the blocks in order. Only the second part is a chain, so all blocks are
// multiplied at once here. Every rounding below is therefore the sorted path's, in its order.
#include "DecodeStage.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Support/Math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Tiling = MatrixDecodeTiling;
using Values = Builder::Values;

constexpr auto kMayFuse = arith::FastMathFlags::contract;
constexpr int kSide = Tiling::kSide;
/// A block is what the matrix unit sums before a promotion, which is one row of a box.
constexpr int kChunksInBlock = kBoxBytes / kChunkBytes;
constexpr int kSpanBytes = kSide * kBoxBytes, kTileBytes = kSide * kSpanBytes;
/// The threads take so many spans at a time, a chunk each.
constexpr int kSpansAtOnce = Tiling::kThreads * kChunkBytes / kSpanBytes;

/// The start of the sum of one row for one slot, and what is loaded for its end.
struct Chain {
  Int row, slot, valid;
  Value inputScale, weightScale, bias, weight;
};

class MatrixDecode : DecodeStage {
public:
  MatrixDecode(const Stage &stage, const Tiling &tiling)
      : DecodeStage(stage), tiling(tiling), ownChunk(thread % kChunksInBlock),
        ownBlock(thread / kChunksInBlock % kSide), ownSpan(thread / (kChunksInBlock * kSide)),
        pitch(tiling.spans() * kSide * kSumBytes + kChunkBytes),
        vectorAt(tiling.tiles() * kTileBytes), productsAt(vectorAt + tiling.spans() * kSpanBytes),
        weightScalesAt(productsAt + tiling.rows * pitch),
        inputScalesAt(weightScalesAt + tiling.rows * pitch) {}

  int build() {
    if (isDown) {
      compute();
    } else {
      ownRoute = routeOf(item % problem.topK);
      builder.when(ownRoute->valid, [&] { compute(); });
    }
    return inputScalesAt + pitch;
  }

private:
  void compute() {
    // The vector is asked for first, unless the kernel before this one still computes it.
    SmallVector<Route> routes, ofInputs;
    for (int span = 0; span < tiling.spans(); ++span)
      routes.push_back(routeAt(blockIn(builder.i32(span)) / tiling.blocks));
    for (int span = 0; span < tiling.spans(); span += kSpansAtOnce)
      ofInputs.push_back(routeAt(blockIn(ownSpan + span) / tiling.blocks));
    SmallVector<Chunk> inputs = isDown ? SmallVector<Chunk>() : loadInputs(ofInputs);
    const Values scales = copyWeights(routes);
    const SmallVector<Chain, 0> chains = startChains();
    if (isDown) {
      AwaitPreviousKernelOp::create(builder);
      inputs = loadInputs(ofInputs);
    }
    writeInputs(inputs);
    builder.when(rowOfScales() < tiling.rows, [&] {
      for (const auto [span, scale] : llvm::enumerate(scales))
        write(storedToF32(builder, scale), rowOfScales() * pitch + ownBlock * kSumBytes,
              weightScalesAt + static_cast<int>(span) * kSide * kSumBytes);
    });
    WaitCountOp::create(builder, builder.getI32IntegerAttr(0), nullptr, nullptr);
    ProxyFenceOp::create(builder);
    share();
    multiply();
    share();
    for (const Chain &chain : chains)
      builder.when(chain.slot < tiling.slots, [&] { addUp(chain); });
    share();
    builder.when(thread < tiling.columns(), [&] { finish(); });
  }

  /// The thread's block in a span, counted over all slots.
  Int blockIn(Int span) const { return span * kSide + ownBlock; }
  Int chunkIn(Int span) const { return blockIn(span) % tiling.blocks * kChunksInBlock + ownChunk; }
  /// Where the thread's chunk lies in a span, as `wgmma` expects it.
  Int placeInSpan() const { return ownBlock * kBoxBytes + (ownChunk ^ ownBlock) * kChunkBytes; }
  /// The threads that share a block each fetch its scale for another row.
  Int rowOfScales() const { return ownSpan * kChunksInBlock + ownChunk; }

  /// For one of the workgroup's slots.
  Route routeAt(Int slot) const {
    return ownRoute ? Route{ownRoute->slot, slot.equals(0), ownRoute->expert}
                    : routeOf(slot, /*byLane=*/true);
  }

  /// The row of the weights for one of the workgroup's, which has its gates first, and whether
  /// that exists.
  std::pair<Int, Int> weightRow(Int row) const {
    const Int column = firstColumn + row % tiling.columns();
    return {(row < tiling.columns()).select(rowOf(column, 0), rowOf(column, 1)),
            (column < product.columns) & (row < tiling.rows)};
  }

  bool variesAlongK(const std::string &name) const {
    const MoeTensor *scale = problem.scaleOf(name);
    return scale ? scale->kBlock != kWholeAxis
                 : name == input && problem[input].type != problem.aType;
  }

  Value loadWeightScale(const Route &route, Int row, Int chunk) const {
    auto scales = [&](StringRef name) { return expertBuffer(name, route.expert, builder.i32(0)); };
    const auto [index, isThere] = weightRow(row);
    return loadScale(weights, scales, route.valid & isThere & exists(chunk), index, chunk);
  }

  /// Gives the thread's scale for each span, if they vary along K.
  Values copyWeights(ArrayRef<Route> routes) const {
    Values scales;
    for (const auto [number, route] : llvm::enumerate(routes)) {
      const int span = static_cast<int>(number);
      const Int chunk = chunkIn(builder.i32(span));
      if (variesAlongK(weights))
        scales.push_back(loadWeightScale(route, rowOfScales(), chunk - ownChunk));
      const Int start = route.expert.wide() * stride(weights, Field::GroupStride);
      for (int row = 0; row < tiling.rows; row += kSpansAtOnce) {
        const auto [index, isThere] = weightRow(ownSpan + row);
        const int tile = row / kSide * tiling.spans() + span;
        GatherLdsOp::create(builder, arguments(weights, Field::Address),
                            start + index.wide() * stride(weights).wide(), chunk * kChunkBytes,
                            route.valid & isThere & exists(chunk),
                            ownSpan * kSpanBytes + placeInSpan() +
                                (tile * kTileBytes + row % kSide * kSpanBytes),
                            kChunkBytes);
      }
    }
    return scales;
  }

  SmallVector<Chunk> loadInputs(ArrayRef<Route> routes) const {
    SmallVector<Chunk> inputs;
    for (const auto [round, route] : llvm::enumerate(routes))
      inputs.push_back(loadInput(route, chunkIn(ownSpan + static_cast<int>(round) * kSpansAtOnce)));
    return inputs;
  }

  void writeInputs(MutableArrayRef<Chunk> inputs) const {
    for (auto [round, chunk] : llvm::enumerate(inputs)) {
      const Int span = ownSpan + static_cast<int>(round) * kSpansAtOnce;
      builder.when(span < tiling.spans(), [&] {
        quantize(chunk);
        write(joinWords(builder, chunk.words), span * kSpanBytes + placeInSpan(), vectorAt);
        if (variesAlongK(input))
          builder.when(ownChunk.equals(0),
                       [&] { write(chunk.scale, blockIn(span) * kSumBytes, inputScalesAt); });
      });
    }
  }

  /// Of the products of a row's 8 blocks with the vector's 8, only the diagonal is kept.
  void multiply() const {
    const int groups = Tiling::kThreads / waveSize / kGroupWaves;
    auto format = [&](ElementType type) { return toMlirType(builder.getContext(), type); };
    const Int block = lane / 4;
    for (int first = 0; first < tiling.tiles(); first += groups) {
      const Int tile = wave / kGroupWaves + first, span = tile % tiling.spans();
      builder.when(tile < tiling.tiles(), [&] {
        const Value sums = GroupMmaOp::create(
            builder, VectorType::get(4, builder.getF32Type()), format(problem[weights].type),
            tile * kTileBytes, format(problem.aType), span * kSpanBytes + vectorAt, kBoxBytes);
        const Int row = tile / tiling.spans() * kSide + wave % kGroupWaves * 2;
        builder.when((lane % 4).equals(block / 2), [&] {
          for (const int half : {0, 1})
            write(arith::SelectOp::create(builder, (block % 2).equals(0),
                                          builder.slice(sums, 2 * half, 1),
                                          builder.slice(sums, 2 * half + 1, 1)),
                  row * pitch + (span * kSide + block) * kSumBytes, productsAt + half * pitch);
        });
      });
    }
  }

  SmallVector<Chain, 0> startChains() const {
    SmallVector<Chain, 0> chains;
    const Int zero = builder.i32(0);
    for (int first = 0; first < tiling.slots * tiling.rows; first += Tiling::kThreads) {
      const Int slot = (thread + first) / tiling.rows;
      const Route route = routeAt(slot);
      Chain &chain = chains.emplace_back(Chain{thread % tiling.rows, slot, route.valid});
      if (!variesAlongK(input))
        chain.inputScale = loadInputScale(route.valid, zero);
      if (!variesAlongK(weights))
        chain.weightScale = loadWeightScale(route, chain.row, zero);
      if (const std::string bias = weights + "_bias"; problem.has(bias)) {
        const auto [index, isThere] = weightRow(chain.row);
        chain.bias = loadFactor(bias, expertBuffer(bias, route.expert, zero), route.valid & isThere,
                                index * (bitWidth(problem[bias].type) / 8));
      }
      if (isDown)
        chain.weight = loadWeight(token, route.slot);
    }
    return chains;
  }

  /// Either scale may be null.
  Value scaled(Value sum, Value ofInput, Value ofWeights) const {
    Value factor = ofInput ? ofInput : ofWeights;
    if (ofInput && ofWeights)
      factor = arith::MulFOp::create(builder, ofInput, ofWeights);
    return factor ? arith::MulFOp::create(builder, sum, factor, kMayFuse) : sum;
  }

  /// Leaves the result where the tiles were, beside its slot's weight.
  void addUp(const Chain &chain) const {
    const int run = std::gcd(tiling.blocks, kChunkBytes / kSumBytes);
    const Int ofSlot = chain.slot * (tiling.blocks * kSumBytes), ofRow = chain.row * pitch + ofSlot;
    Value sum = zero();
    for (int block = 0; block < tiling.blocks; block += run) {
      auto readRun = [&](bool isThere, Int place, int table) {
        return isThere ? read(place, table + block * kSumBytes, run) : Values(run);
      };
      for (const auto [part, ofInput, ofWeights] :
           llvm::zip_equal(readRun(true, ofRow, productsAt),
                           readRun(variesAlongK(input), ofSlot, inputScalesAt),
                           readRun(variesAlongK(weights), ofRow, weightScalesAt)))
        sum = arith::AddFOp::create(builder, scaled(part, ofInput, ofWeights), sum, kMayFuse);
    }
    sum = scaled(sum, widened(chain.inputScale), widened(chain.weightScale));
    if (chain.bias)
      sum = arith::AddFOp::create(builder, sum, widened(chain.bias), kMayFuse);
    const Int place = (chain.slot * tiling.rows + chain.row) * (2 * kSumBytes);
    if (isDown) {
      sum = zeroUnless(chain.valid, floatIn(builder, roundTo(builder, {sum, sum}, kRouteResultType),
                                            0, kRouteResultType));
      // The weight of a slot that is skipped may be NaN.
      write(zeroUnless(chain.valid, widened(chain.weight)), place, kSumBytes);
    }
    write(sum, place, 0);
  }

  void finish() const {
    auto resultOf = [&](int row) { return read(thread * (2 * kSumBytes), row * 2 * kSumBytes, 2); };
    Values values;
    if (isDown) {
      Value &sum = values.emplace_back(zero());
      for (int slot = 0; slot < tiling.slots; ++slot) {
        const Values result = resultOf(slot * tiling.rows);
        sum = math::FmaOp::create(builder, result[0], result[1], sum);
      }
    } else {
      for (int row = 0; row < tiling.rows; row += tiling.columns())
        values.push_back(resultOf(row).front());
    }
    storeColumn(firstColumn + thread, values);
  }

  void write(Value value, Int address, int offset) const {
    SharedWriteOp::create(builder, value, address, offset);
  }

  Values read(Int address, int offset, int count) const {
    const Value all =
        SharedReadOp::create(builder, typeOfBytes(builder, count * kSumBytes), address, offset);
    return llvm::map_to_vector(wordsOf(builder, all), [&](Int word) { return floatOf(word); });
  }

  Tiling tiling;
  std::optional<Route> ownRoute; ///< Under `decode_gate_up`, the workgroup's only one.
  Int ownChunk, ownBlock, ownSpan;
  /// Shared memory has the tiles, the vector, and then tables with an f32 for each block. Their
  /// rows are padded, so that neighbours start in different banks.
  int pitch, vectorAt, productsAt, weightScalesAt, inputScalesAt;
};

} // namespace

int buildMatrixDecode(const Stage &stage, const MatrixDecodeTiling &tiling) {
  return MatrixDecode(stage, tiling).build();
}

} // namespace tilegemm::tile
