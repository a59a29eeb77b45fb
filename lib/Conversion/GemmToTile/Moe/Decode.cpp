// The decode stages. With so few tokens, each weight is used once, and the time is that of reading
// it. So they leave the matrix unit alone, and cut the work finely enough to keep every unit's
// loads in flight. They quantise their vectors as the sorted path does. See `DecodeTiling`.
#include "../Epilogue.h"
#include "Stage.h"
#include "tilegemm/Dialect/Tile/Utils/Quantize.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"
#include "tilegemm/Support/Math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Builder::Values;

constexpr auto kMayFuse = arith::FastMathFlags::contract;
constexpr int kSumBytes = 4;
constexpr int kTiledRows = 16;

/// A lane's elements for one step, as they lie in memory, and their scale if they have one.
struct Chunk {
  Words words;
  Value scale;
  Value laterScale; ///< That of the second half, where a block is shorter than a chunk.
};

/// What a wave multiplies. `expert` is 0 if the slot is skipped.
struct Route {
  Int slot, valid, expert;
};

class Decode : Stage {
public:
  explicit Decode(const Stage &stage)
      : Stage(stage), tiling(decodeTiling(kernel, target)), weights(tiling.weights),
        isDown(kernel.stage == MoeStage::DecodeDown), input(isDown ? "slot_inner" : "x"),
        columns(isDown ? problem.hidden : problem.intermediate),
        item(workgroup / ceilDiv(columns, tiling.columns())),
        token(isDown ? item : item / problem.topK),
        firstColumn(workgroup % ceilDiv(columns, tiling.columns()) * tiling.columns()),
        part(wave % tiling.parts), kLane(lane % tiling.kLanes), rowLane(lane / tiling.kLanes) {}

  int build() {
    const int rounds = isDown ? ceilDiv(problem.topK, tiling.slots) : 1;
    if (isDown) {
      for (int round = 0; round < rounds; ++round)
        multiply(routeOf(wave / tiling.parts + round * tiling.slots), round);
      finish(rounds);
    } else {
      const Route route = routeOf(item % problem.topK);
      builder.when(route.valid, [&] {
        multiply({route.slot, always(), route.expert}, 0);
        finish(rounds);
      });
    }
    return rounds * tiling.waves() * tiling.tileRows() * kSumBytes;
  }

private:
  Route routeOf(Int slot) const {
    const Int clamped = slot.atMost(problem.topK - 1), expert = expertOf(token, clamped);
    const Int valid = (expert < size("experts")) & (slot < problem.topK);
    return {clamped, valid, valid.select(expert, 0)};
  }

  int columnsInLane() const { return tiling.rows / tiling.rowsPerColumn; }
  Int columnOf(int row) const {
    return firstColumn + (rowLane + row % columnsInLane() * tiling.rowLanes);
  }

  /// The row of the weights that gives this column its gate or, in the second `half`, its up value.
  Int rowOf(Int column, int half) const {
    if (problem.gateUp == GateUpOrder::Interleaved)
      return column * 2 + half;
    return column + half * columns;
  }

  Int chunkOf(Int step) const { return (step * tiling.parts + part) * tiling.kLanes + kLane; }
  Int exists(Int chunk) const { return chunk < tiling.k / tiling.run; }

  bool isHalved(const MoeTensor &scale) const { return 2 * scale.kBlock == tiling.run; }

  /// Null if the tensor `name` has no scale.
  Value loadScale(const std::string &name, function_ref<Value(StringRef)> bufferOf, Int valid,
                  Int row, Int chunk, int half = 0) const {
    const MoeTensor *scale = problem.scaleOf(name);
    if (!scale)
      return nullptr;
    const std::string tensor = name + "_scale";
    Int offset = builder.i32(0);
    if (scale->rowBlock != kWholeAxis)
      offset = scaleRowOffset(scale->storage, row / scale->rowBlock, stride(tensor));
    if (scale->kBlock != kWholeAxis) {
      const Int block = isHalved(*scale) ? chunk * 2 + half : chunk / (scale->kBlock / tiling.run);
      offset = offset + scaleBlockOffset(scale->storage, block,
                                         [&] { return stride(tensor, Field::KStride); });
    }
    return loadFactor(tensor, bufferOf(tensor), valid, offset);
  }

  /// Whether the workgroup's gate rows lie in one block of the scale, and its up rows in one too.
  bool rowsShareScale() const {
    const MoeTensor *scale = problem.scaleOf(weights);
    if (!scale || scale->rowBlock == kWholeAxis)
      return true;
    return scale->rowBlock % tiling.tileRows() == 0 &&
           (problem.gateUp != GateUpOrder::Halves || columns % tiling.columns() == 0);
  }

  SmallVector<Chunk, 0> loadWeights(const Route &route, Int chunk) const {
    const bool isTiled = problem[weights].storage == Storage::Tiled16;
    const Int wanted = route.valid & exists(chunk), rowStride = stride(weights);
    auto scales = [&](StringRef name) { return expertBuffer(name, route.expert, builder.i32(0)); };
    SmallVector<Chunk, 0> chunks;
    for (int index = 0; index < tiling.rows; ++index) {
      const int half = index / columnsInLane();
      const Int first = rowOf(firstColumn, half), base = first.roundDown(kTiledRows);
      const Value rows = expertBuffer(weights, route.expert, base.wide() * rowStride.wide());
      const Int row = rowOf(columnOf(index), half), down = row - base;
      const Int valid = wanted & (columnOf(index) < columns);
      const Int offset = isTiled ? down.roundDown(kTiledRows) * rowStride +
                                       (chunk * kTiledRows + down % kTiledRows) * kChunkBytes
                                 : down * rowStride + chunk * kChunkBytes;
      Chunk loaded{load(rows, valid, offset, kChunkBytes)};
      if (!rowsShareScale())
        loaded.scale = loadScale(weights, scales, valid, row, chunk);
      else if (index % columnsInLane() == 0)
        loaded.scale = loadScale(weights, scales, wanted, first, chunk);
      else
        loaded.scale = chunks.back().scale;
      if (const MoeTensor *scale = problem.scaleOf(weights); scale && isHalved(*scale))
        loaded.laterScale = loadScale(weights, scales, valid, row, chunk, 1);
      chunks.push_back(loaded);
    }
    return chunks;
  }

  Chunk loadInput(const Route &route, Int chunk) const {
    const int bytes = tiling.run * bitWidth(problem[input].type) / 8;
    const Int valid = route.valid & exists(chunk);
    const Value row = isDown ? buffer(input, token * problem.topK + route.slot,
                                      builder.i32(problem.intermediate * kSumBytes))
                             : buffer(input, token, stride(input));
    auto scales = [&](StringRef name) {
      const Int first = problem[name].rowBlock == kWholeAxis ? builder.i32(0) : token;
      return buffer(name, first, stride(name));
    };
    return {load(row, valid, chunk * bytes, bytes),
            loadScale(input, scales, valid, builder.i32(0), chunk)};
  }

  /// The elements of a vector that one instruction multiplies.
  int width() const { return target.packedFloats; }

  Values unpack(ArrayRef<Int> words, ElementType format) const {
    Values values;
    for (const Int word : words) {
      const Value all = UnpackOp::create(builder, word, toMlirType(builder.getContext(), format));
      for (int index = 0; index < 32 / bitWidth(format); index += width())
        values.push_back(builder.slice(all, index, width()));
    }
    return values;
  }

  Int bitsOf(Value value) const {
    return builder(builder.reinterpret(value, builder.getI32Type()));
  }
  Value floatOf(Int bits) const { return builder.reinterpret(bits, builder.getF32Type()); }

  /// Leaves `chunk` in `a_type`, with an f32 scale. Neighbouring lanes hold the rest of its block.
  void quantize(Chunk &chunk) const {
    const ElementType type = problem[input].type;
    if (type == problem.aType || !problem.quantises()) {
      chunk.scale = chunk.scale ? storedToF32(builder, chunk.scale) : nullptr;
      return;
    }
    const MoeTensor scale = activationScaleFor(problem, weights);
    Values values;
    // As integers, magnitudes keep their order, and NaN is the largest.
    Int amax = builder.i32(0);
    for (int index = 0; index < tiling.run; ++index) {
      values.push_back(floatIn(builder, chunk.words, index, type));
      amax = amax.atLeast(bitsOf(values.back()) & 0x7FFFFFFF);
    }
    for (int bit = 1; bit < scale.kBlock / tiling.run; bit *= 2)
      amax = amax.atLeast(builder.integer<ShuffleOp>(amax, lane ^ bit));
    const auto format = cast<FloatType>(toMlirType(builder.getContext(), problem.aType));
    const BlockQuantizer block(builder, floatOf(amax), format, usualRounding(scale.type));
    for (Value &value : values)
      value = block.divide(value);
    const int inWord = 32 / bitWidth(problem.aType);
    chunk = {.scale = block.scale()};
    for (int first = 0; first < tiling.run; first += inWord) {
      const Value some =
          vector::FromElementsOp::create(builder, VectorType::get(inWord, builder.getF32Type()),
                                         ArrayRef(values).slice(first, inWord));
      chunk.words.push_back(builder.integer<PackOp>(some, format));
    }
  }

  /// The elements that multiply the weights, apart from the scale that is left in `chunk`.
  Values factorsOf(const Chunk &chunk) const {
    if (problem.quantises())
      return unpack(chunk.words, problem.aType);
    auto element = [&](int index) -> Value {
      return floatIn(builder, chunk.words, index, problem[input].type);
    };
    Values values;
    for (int index = 0; index < tiling.run; index += width()) {
      Value value = element(index);
      if (width() == 2)
        value = vector::FromElementsOp::create(builder, VectorType::get(2, builder.getF32Type()),
                                               ValueRange{value, element(index + 1)});
      values.push_back(value);
    }
    return values;
  }

  Value times(Value value, Value factor) const {
    return factor ? arith::MulFOp::create(builder, value, factor) : value;
  }
  Value plus(Value first, Value second) const {
    return arith::AddFOp::create(builder, first, second);
  }
  Value zeroUnless(Int wanted, Value value) const {
    return arith::SelectOp::create(builder, wanted, value, zero());
  }

  /// The sums of the even and of the odd elements' products.
  Values dotInTwoChains(ArrayRef<Value> elements, ArrayRef<Value> factors) const {
    Values dots(2 / width(), builder.zero(elements.front().getType()));
    for (const auto [index, element, factor] : llvm::enumerate(elements, factors)) {
      Value &dot = dots[index % dots.size()];
      // math.fma would be split into scalars. The product is exact, so fusing changes no bit.
      const Value product = arith::MulFOp::create(builder, element, factor, kMayFuse);
      dot = arith::AddFOp::create(builder, product, dot, kMayFuse);
    }
    return width() == 1 ? dots : Values{builder.slice(dots[0], 0, 1), builder.slice(dots[0], 1, 1)};
  }

  Value weightScale(Value stored) const {
    if (!stored || problem.scaleOf(weights)->type != ElementType::E4M3)
      return stored ? storedToF32(builder, stored) : nullptr;
    return builder.slice(UnpackOp::create(builder, stored, builder.getType<Float8E4M3FNType>()), 0,
                         1);
  }

  Value scaledDot(const Chunk &row, ArrayRef<Value> factors, Value theirScale) const {
    const Values elements = unpack(row.words, problem[weights].type);
    const size_t count = factors.size() / (row.laterScale ? 2 : 1);
    auto ofBlock = [&](size_t first, Value scale) {
      const Values dots =
          dotInTwoChains(ArrayRef(elements).slice(first, count), factors.slice(first, count));
      const Value dot = times(plus(dots[0], dots[1]), theirScale);
      return times(dot, weightScale(scale));
    };
    const Value first = ofBlock(0, row.scale);
    return row.laterScale ? plus(first, ofBlock(count, row.laterScale)) : first;
  }

  /// Adds the steps from `first` on to the sums, whose bits a loop can carry. All of their weights
  /// are asked for before anything is waited for.
  void addSteps(const Route &route, Int first, bool awaits, MutableArrayRef<Int> sums) const {
    SmallVector<SmallVector<Chunk, 0>> steps;
    SmallVector<Chunk> inputs;
    auto loadInputs = [&] {
      for (int step = 0; step < tiling.stepsInFlight; ++step)
        inputs.push_back(loadInput(route, chunkOf(first + step)));
    };
    // Where loads return in order, the vector goes first, and is quantised while the
    // weights are on their way.
    const bool inputsLead = target.loadsReturnInOrder;
    if (inputsLead) {
      loadInputs();
      FenceOp::create(builder);
    }
    for (int step = 0; step < tiling.stepsInFlight; ++step)
      steps.push_back(loadWeights(route, chunkOf(first + step)));
    if (inputsLead) {
      FenceOp::create(builder);
      for (Chunk &vector : inputs)
        quantize(vector);
    } else {
      if (awaits)
        AwaitPreviousKernelOp::create(builder);
      loadInputs();
    }
    for (auto [rows, vector] : llvm::zip_equal(steps, inputs)) {
      FenceOp::create(builder);
      if (!inputsLead)
        quantize(vector);
      const Values factors = factorsOf(vector);
      for (auto [row, sum] : llvm::zip_equal(rows, sums)) {
        const Value scaled = scaledDot(row, factors, vector.scale);
        sum = bitsOf(plus(floatOf(sum), scaled));
        FenceOp::create(builder);
      }
    }
  }

  /// Leaves the wave's sum for each row in shared memory, with its bias and its slot's weight.
  void multiply(const Route &route, int round) {
    const std::string bias = weights + "_bias";
    const Value weight = isDown ? loadWeight(token, route.slot) : nullptr;
    // Each of the first lanes along K ends up with the sum of one row.
    const Int isKeeper = kLane < tiling.rows;
    Value ownBias;
    if (problem.has(bias)) {
      const Int column = firstColumn + rowLane + kLane % columnsInLane() * tiling.rowLanes;
      const Int row = (kLane < columnsInLane()).select(rowOf(column, 0), rowOf(column, 1));
      ownBias = loadFactor(bias, expertBuffer(bias, route.expert, builder.i32(0)),
                           isKeeper & (column < columns) & part.equals(0),
                           row * (bitWidth(problem[bias].type) / 8));
    }

    Value globalScale;
    if (const std::string name = weights + "_global_scale"; problem.has(name)) {
      const Int offset = problem[name].rowBlock == kWholeAxis
                             ? builder.i32(0)
                             : (kLane < columnsInLane()).select(0, kSumBytes);
      globalScale =
          loadFactor(name, expertBuffer(name, route.expert, builder.i32(0)), always(), offset);
    }

    Words sums(tiling.rows, builder.i32(0));
    addSteps(route, builder.i32(0), isDown && round == 0, sums);
    if (tiling.steps > tiling.stepsInFlight)
      loop(builder, builder.i32(tiling.stepsInFlight), builder.i32(tiling.steps),
           tiling.stepsInFlight, sums, [&](Int first) { addSteps(route, first, false, sums); });

    Value sum = times(sumOfLanes(sums), globalScale);
    if (ownBias)
      sum = plus(sum, storedToF32(builder, ownBias));
    // The weight of a slot that is skipped may be NaN.
    if (weight)
      sum = zeroUnless(route.valid, times(sum, storedToF32(builder, weight)));
    const Int place = wave * tiling.tileRows() + kLane * tiling.rowLanes + rowLane;
    builder.when(isKeeper, [&] {
      SharedWriteOp::create(builder, sum, place * kSumBytes,
                            round * tiling.waves() * tiling.tileRows() * kSumBytes);
    });
  }

  /// Sums each row over the lanes along K, and gives each lane the row `kLane % rows`. Partners
  /// first trade half of their rows, which halves the shuffles that follow.
  Value sumOfLanes(Words sums) const {
    for (int bit = 1; bit < tiling.kLanes; bit *= 2) {
      const Int isLower = (lane & bit).equals(0);
      Words kept;
      for (size_t index = 0; index < sums.size(); index += 2) {
        const Int even = sums[index], odd = sums[std::min(index + 1, sums.size() - 1)];
        const Value given = isLower.select(odd, even);
        const Int taken = builder.integer<ShuffleOp>(given, lane ^ bit);
        const Value own = floatOf(isLower.select(even, odd));
        kept.push_back(bitsOf(plus(own, floatOf(taken))));
      }
      sums = kept;
    }
    return floatOf(sums.front());
  }

  /// A thread for each column adds up the waves' sums, in the order of the slots and of K.
  void finish(int rounds) const {
    share();
    builder.when(thread < tiling.columns(), [&] {
      Values values(tiling.rowsPerColumn, zero());
      for (auto [half, value] : llvm::enumerate(values)) {
        for (int other = 0; other < rounds * tiling.waves(); ++other) {
          const int place = other * tiling.tileRows() + static_cast<int>(half) * tiling.columns();
          value = plus(value, SharedReadOp::create(builder, builder.getF32Type(),
                                                   thread * kSumBytes, place * kSumBytes));
        }
      }
      const Int column = firstColumn + thread, valid = column < columns;
      if (!problem.activation) {
        storeOut(token, column, valid, values);
        return;
      }
      const Value inner = activate(builder, *problem.activation, values);
      const Value row = buffer("slot_inner", item, builder.i32(columns * kSumBytes));
      BufferStoreOp::create(builder, inner, row, valid.select(column * kSumBytes, kOutside), false);
    });
  }

  DecodeTiling tiling;
  std::string weights;
  bool isDown;
  std::string input;
  int64_t columns; ///< Of the result.
  Int item;        ///< The workgroup's token, or its slot among those of all tokens.
  Int token, firstColumn, part, kLane, rowLane;
};

} // namespace

int buildDecode(const Stage &stage) { return Decode(stage).build(); }

} // namespace tilegemm::tile
