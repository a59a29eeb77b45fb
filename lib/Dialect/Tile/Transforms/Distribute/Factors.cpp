#include "Factors.h"

#include "Window.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr auto kMayFuse = arith::FastMathFlags::contract;

/// Packed f32 instructions cannot issue while an MFMA runs, so in a loop with those each element
/// gets its own.
template <typename Op>
Value combine(Wave &wave, Value piece, Value other) {
  const Type type = piece.getType();
  const bool inLoop = isa<scf::ForOp>(wave.getInsertionBlock()->getParentOp());
  if (!inLoop || wave.target.packedMathOverlapsMatrix || !isa<VectorType>(type)) {
    if (other.getType() != type)
      other = vector::BroadcastOp::create(wave, type, other);
    return Op::create(wave, piece, other, kMayFuse);
  }
  Wave::Values elements;
  for (int index = 0; index < cast<VectorType>(type).getNumElements(); ++index) {
    const Value element = wave.slice(piece, index, 1);
    const Value operand = other.getType() == type ? wave.slice(other, index, 1) : other;
    elements.push_back(Op::create(wave, element, operand, kMayFuse));
  }
  return wave.vectorOf(elements);
}

int valuesInSlot(FragType type, const FragLayout &layout) {
  return Wave::variesInLane(type) ? layout.pieceSize : 1;
}

} // namespace

Wave::Values loadFactors(Wave &wave, LoadOp load) {
  const FragType type = load.getType();
  const Side side = type.getSide();
  const FragLayout layout = wave.layoutOf(type);
  ScaleWindow window(wave, load.getView(), load.getRow(), type.getRows());
  const Int start = window.tileOffset(wave.i32(0));
  Wave::Values values;
  auto loadRow = [&](Int inTile) {
    const auto [index, exists] = window.row(inTile);
    values.push_back(window.load(start, index, exists));
  };
  if (type.getRowBlock() == kWholeAxis) {
    loadRow(wave.i32(0));
  } else if (layout.spreadSide == side) {
    const WavePlacement &waves = layout.wavesAlong(side);
    for (int first = 0; first < waves.pitch; first += wave.target.waveSize)
      loadRow(wave.wavePlace(waves) + wave.lane + first);
  } else {
    const Int own = wave.ownPlace(layout, side);
    for (const int slot : layout.slots(side))
      for (int column = 0; column < valuesInSlot(type, layout); ++column)
        loadRow(own + (slot + column));
  }
  return values;
}

FactorLookup::FactorLookup(Wave &wave, const FragLayout &layout, TypedValue<FragType> factor,
                           PiecesOf piecesOf, int k)
    : wave(wave), layout(layout) {
  if (!factor)
    return;
  type = factor.getType();
  values = piecesOf(factor);
  slots = layout.slots(type.getSide());
  if (type.getColumnBlock() != kWholeAxis)
    block = k / type.getColumnBlock();
}

Value FactorLookup::at(Place piece) {
  if (!type)
    return nullptr;
  const int place = piece.along(type.getSide());
  const auto slot = static_cast<int>(llvm::find(slots, place) - slots.begin());
  if (type.getColumnBlock() != kWholeAxis)
    return values[slot * (values.size() / slots.size()) + block];
  Value &value = converted[type.getRowBlock() == kWholeAxis ? 0 : slot];
  if (!value)
    value = convert(place, slot);
  return value;
}

Value FactorLookup::convert(int place, int slot) {
  if (type.getRowBlock() == kWholeAxis)
    return wave.toF32(values.front());
  if (layout.spreadSide == type.getSide()) {
    const int lanes = wave.target.waveSize;
    const Value word = wave.reinterpret(wave.toF32(values[place / lanes]), wave.getI32Type());
    const Int holder = wave.lanePlace(layout.laneBits, type.getSide()) + place % lanes;
    return wave.reinterpret(ShuffleOp::create(wave, word, holder), wave.getF32Type());
  }
  const size_t count = valuesInSlot(type, layout);
  Wave::Values elements;
  for (const Value stored : ArrayRef(values).slice(slot * count, count))
    elements.push_back(wave.toF32(stored));
  return wave.pieceOf(elements);
}

Scaling::Scaling(Wave &wave, const FragLayout &layout, ScaleOp scale, PiecesOf piecesOf)
    : wave(wave),
      rows(wave, layout, scale ? scale.getAScale() : nullptr, piecesOf, scale ? scale.getK() : 0),
      columns(wave, layout, scale ? scale.getBScale() : nullptr, piecesOf,
              scale ? scale.getK() : 0) {}

Value Scaling::apply(Value piece, Place place) {
  const Value row = rows.at(place), column = columns.at(place);
  Value &factor = products[{row, column}];
  if (!row || !column)
    factor = row ? row : column;
  else if (!factor && isa<VectorType>(column.getType()))
    factor = combine<arith::MulFOp>(wave, column, row);
  else if (!factor)
    factor = arith::MulFOp::create(wave, row, column);
  return factor ? combine<arith::MulFOp>(wave, piece, factor) : piece;
}

Value addPieces(Wave &wave, Value piece, Value other) {
  return combine<arith::AddFOp>(wave, piece, other);
}

Wave::Values distributeScale(Wave &wave, ScaleOp scale, PiecesOf piecesOf) {
  const FragLayout layout = wave.layoutOf(scale.getType());
  Scaling scaling(wave, layout, scale, piecesOf);
  Wave::Values pieces = piecesOf(scale.getInput());
  for (auto [piece, place] : llvm::zip_equal(pieces, layout.pieces))
    piece = scaling.apply(piece, place);
  return pieces;
}

Wave::Values distributeAdd(Wave &wave, AddOp add, PiecesOf piecesOf) {
  const FragLayout layout = wave.layoutOf(add.getType());
  const bool isFactor = add.getAddend().getType().isFactor();
  FactorLookup factors(wave, layout, isFactor ? add.getAddend() : nullptr, piecesOf);
  const Wave::Values addends = piecesOf(add.getAddend());
  Wave::Values pieces = piecesOf(add.getInput());
  for (auto [index, piece] : llvm::enumerate(pieces))
    piece = addPieces(wave, piece, isFactor ? factors.at(layout.pieces[index]) : addends[index]);
  return pieces;
}

} // namespace tilegemm::tile
