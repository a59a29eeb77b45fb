// The decode stages on the vector units. With so few tokens, each weight is used once, and the time
// is that of reading it. So they cut the work finely enough to keep every unit's loads in flight.
// They quantise their vectors as the sorted path does. See `DecodeTiling`.
#include "DecodeStage.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"
#include "tilegemm/Support/Math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Builder::Values;

constexpr auto kMayFuse = arith::FastMathFlags::contract;
constexpr int kTiledRows = 16;

class Decode : DecodeStage {
public:
  explicit Decode(const Stage &stage)
      : DecodeStage(stage), tiling(decodeTiling(kernel, target)), columns(product.columns),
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
  int columnsInLane() const { return tiling.rows / tiling.rowsPerColumn; }
  Int columnOf(int row) const {
    return firstColumn + (rowLane + row % columnsInLane() * tiling.rowLanes);
  }

  Int chunkOf(Int step) const { return (step * tiling.parts + part) * tiling.kLanes + kLane; }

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

  /// The elements that multiply the weights, apart from the scale that is left in `chunk`.
  Values factorsOf(const Chunk &chunk) const {
    if (problem.quantises())
      return unpack(chunk.words, problem.aType);
    auto element = [&](int index) -> Value {
      return floatIn(builder, chunk.words, index, problem[input].type);
    };
    Values values;
    for (int index = 0; index < product.run; index += width()) {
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
      return widened(stored);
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
      storeColumn(firstColumn + thread, values);
    });
  }

  DecodeTiling tiling;
  int64_t columns; ///< Of the result.
  Int part, kLane, rowLane;
};

} // namespace

int buildDecode(const Stage &stage) { return Decode(stage).build(); }

} // namespace tilegemm::tile
