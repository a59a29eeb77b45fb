#include "Epilogue.h"

#include "Factors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

#include <map>
#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// A lane's f32 values, by their places apart from the lane's and the wave's own.
using Elements = std::map<Place, Value>;

Elements elementsByPlace(Wave &wave, const FragLayout &layout, const Wave::Values &pieces) {
  Elements elements;
  for (auto [piece, place] : llvm::zip_equal(pieces, layout.pieces))
    for (auto [index, element] : llvm::enumerate(wave.elementsOf(piece)))
      elements[place + Place{0, static_cast<int>(index)}] = element;
  return elements;
}

Value asWord(Wave &wave, Value value) { return wave.reinterpret(value, wave.getI32Type()); }
Value asFloat(Wave &wave, Value word) { return wave.reinterpret(word, wave.getF32Type()); }

/// Makes a bit of the lane's number lead `distance` columns further, in trade for the registers
/// that did. The waves' columns must be a multiple of twice that.
void trade(Wave &wave, LaneBits &bits, int bit, int distance, Elements &elements) {
  Elements traded;
  for (const auto &[place, value] : elements) {
    if (place.column / distance % 2 != 0)
      continue;
    const Value first = asWord(wave, value);
    const Value second = asWord(wave, elements.at(place + Place{0, distance}));
    auto swap = LaneSwapOp::create(wave, first, second, 1 << bit);
    traded[place] = asFloat(wave, swap.getNewFirst());
    traded[place + bits[bit]] = asFloat(wave, swap.getNewSecond());
  }
  elements = std::move(traded);
  bits[bit] = {0, distance};
}

/// Drops the bit of a column's number that tells gates from up values.
int withoutRunBit(int column, int run) { return column / (2 * run) * run + column % run; }

bool pairsInWave(const FragLayout &whole, const FragLayout &half, int run) {
  const int pitch = whole.columnWaves.pitch;
  // Either each wave has whole pairs of runs, or all waves' columns together lie within a run.
  if (pitch % (2 * run) == 0)
    return half.columnWaves.pitch == pitch / 2 &&
           (run > 1 || whole.contiguousRun() > 1 || whole.laneBits != half.laneBits);
  return run % (pitch * whole.columnWaves.count) == 0 && half.columnWaves.pitch == pitch;
}

class Reduction {
public:
  Reduction(Wave &wave, ReduceBlocksOp op)
      : wave(wave), op(op), layout(wave.layoutOf(op.getType())),
        segment(std::gcd(layout.columnWaves.pitch, op.getBlock())) {}

  LogicalResult verify() {
    if (segment == op.getBlock())
      return success();
    const int needed = op.getType().getRows() * segmentsInRow() * int{sizeof(float)};
    auto scratch = op.getScratch() ? op.getScratch().getDefiningOp<ScratchOp>() : nullptr;
    if (scratch && scratch.getBytes() >= needed)
      return success();
    return op.emitOpError() << "has " << (scratch ? scratch.getBytes() : 0)
                            << " bytes of scratch; allowed, since a wave holds only " << segment
                            << " columns of a block: " << needed;
  }

  Wave::Values run(const Wave::Values &pieces) {
    reduceInLane(pieces);
    reduceInWave();
    if (segment != op.getBlock())
      reduceInWorkgroup();
    Wave::Values result;
    for (const Place place : layout.pieces)
      result.push_back(wave.pieceOf(Wave::Values(layout.pieceSize, maxima.at(segmentOf(place)))));
    return result;
  }

private:
  int segmentsInRow() { return op.getType().getColumns() / segment; }
  Place segmentOf(Place place) const { return {place.row, place.column / segment * segment}; }
  Value larger(Value first, Value second) { return arith::MaximumFOp::create(wave, first, second); }

  void reduceInLane(const Wave::Values &pieces) {
    const Int left = wave(op.getColumns()) - wave.ownPlace(layout, Side::B);
    const bool isFull = getConstantIntValue(op.getColumns()) >= op.getType().getColumns();
    const Value zero = wave.zero(wave.getF32Type());
    for (const auto &[place, element] : elementsByPlace(wave, layout, pieces)) {
      Value size = math::AbsFOp::create(wave, element);
      if (!isFull)
        size = arith::SelectOp::create(wave, left > place.column, size, zero);
      Value &largest = maxima[segmentOf(place)];
      largest = largest ? larger(largest, size) : size;
    }
  }

  void reduceInWave() {
    for (auto [bit, weight] : llvm::enumerate(layout.laneBits)) {
      if (weight.column == 0)
        continue;
      const Int partner = wave.integer<LaneIdOp>() ^ (1 << bit);
      for (auto &[place, largest] : maxima)
        largest =
            larger(largest, asFloat(wave, ShuffleOp::create(wave, asWord(wave, largest), partner)));
    }
  }

  void synchronize() {
    WaitCountOp::create(wave, nullptr, nullptr, wave.getI32IntegerAttr(0));
    BarrierOp::create(wave, BarrierScope::Multipliers);
  }

  /// The scratch is a matrix with an f32 for each segment. The lanes that share a row all write it.
  void reduceInWorkgroup() {
    constexpr int kBytes = sizeof(float);
    const int count = op.getBlock() / segment, rowBytes = segmentsInRow() * kBytes;
    const Int ownRow = wave(op.getScratch()) + wave.ownPlace(layout, Side::A) * rowBytes;
    const Int waveColumn = wave.wavePlace(layout.columnWaves);
    for (const auto &[place, largest] : maxima)
      SharedWriteOp::create(wave, largest, ownRow + (waveColumn + place.column) / segment * kBytes,
                            place.row * rowBytes);
    synchronize();
    const int width = std::gcd(count, kChunkBytes / kBytes);
    const Type loaded = width == 1 ? wave.getF32Type()
                                   : static_cast<Type>(VectorType::get(width, wave.getF32Type()));
    for (auto &[place, largest] : maxima) {
      const Int address = ownRow + (waveColumn + place.column) / op.getBlock() * (count * kBytes);
      for (int first = 0; first < count; first += width)
        for (const Value other : wave.elementsOf(SharedReadOp::create(
                 wave, loaded, address, place.row * rowBytes + first * kBytes)))
          largest = larger(largest, other);
    }
    // The next reduction writes the same memory.
    synchronize();
  }

  Wave &wave;
  ReduceBlocksOp op;
  FragLayout layout;
  /// The columns of a block that one wave holds together.
  int segment;
  Elements maxima;
};

} // namespace

Wave::Values distributeMap(Wave &wave, MapOp map, PiecesOf piecesOf) {
  const FragLayout layout = wave.layoutOf(map.getType());
  SmallVector<Wave::Values> inputs;
  for (const Value input : map.getInputs()) {
    const auto fragment = cast<TypedValue<FragType>>(input);
    if (!fragment.getType().isFactor()) {
      inputs.push_back(piecesOf(input));
      continue;
    }
    FactorLookup factors(wave, layout, fragment, piecesOf);
    inputs.push_back(
        llvm::map_to_vector<6>(layout.pieces, [&](Place place) { return factors.at(place); }));
  }

  // What the body computes from a row's or a block's value alone is merged again by tile-tidy.
  Block *body = map.getBody();
  Wave::Values pieces;
  for (size_t index = 0; index < layout.pieces.size(); ++index) {
    Wave::Values elements;
    for (int column = 0; column < layout.pieceSize; ++column) {
      IRMapping mapping;
      for (auto [argument, input] : llvm::zip_equal(body->getArguments(), inputs))
        mapping.map(argument, isa<VectorType>(input[index].getType())
                                  ? wave.slice(input[index], column, 1)
                                  : input[index]);
      for (Operation &op : body->without_terminator())
        wave.clone(op, mapping);
      elements.push_back(mapping.lookupOrDefault(body->getTerminator()->getOperand(0)));
    }
    pieces.push_back(wave.pieceOf(elements));
  }
  return pieces;
}

LogicalResult distributePairs(Wave &wave, PairColumnsOp pair, Wave::Values pieces,
                              Wave::Values &gates, Wave::Values &ups) {
  const FragLayout whole = wave.layoutOf(pair.getInput().getType());
  const FragLayout half = wave.layoutOf(pair.getGate().getType());
  const int run = pair.getRun();
  auto refuse = [&] {
    return pair.emitOpError() << "has run " << run
                              << ", which leaves a gate and its up value in different "
                              << "waves or lanes; allowed with " << wave.kernel.config.wavesM << "x"
                              << wave.kernel.config.wavesN
                              << " waves: the run of a generated kernel";
  };
  if (!pairsInWave(whole, half, run))
    return refuse();
  Elements elements = elementsByPlace(wave, whole, pieces);
  // Without the bit that tells gate from up, each lane would be left with half a run. So the lanes'
  // bits move up by one column bit, from the highest down.
  LaneBits bits = whole.laneBits;
  const bool trades = run == 1 && bits == half.laneBits;
  for (int bit = static_cast<int>(bits.size()) - 1; trades && bit >= 0; --bit)
    if (bits[bit].column != 0)
      trade(wave, bits, bit, 2 * bits[bit].column, elements);

  std::array<Elements, 2> sides;
  for (const auto &[place, value] : elements)
    sides[place.column / run % 2][{place.row, withoutRunBit(place.column, run)}] = value;
  for (auto [side, results] : {std::pair(&sides[0], &gates), std::pair(&sides[1], &ups)}) {
    for (const Place place : half.pieces) {
      Wave::Values piece;
      for (int column = 0; column < half.pieceSize; ++column)
        piece.push_back((*side)[place + Place{0, column}]);
      if (llvm::is_contained(piece, nullptr))
        return refuse();
      results->push_back(wave.pieceOf(piece));
    }
  }
  return success();
}

FailureOr<Wave::Values> distributeReduction(Wave &wave, ReduceBlocksOp reduce,
                                            const Wave::Values &pieces) {
  Reduction reduction(wave, reduce);
  if (failed(reduction.verify()))
    return failure();
  return reduction.run(pieces);
}

} // namespace tilegemm::tile
