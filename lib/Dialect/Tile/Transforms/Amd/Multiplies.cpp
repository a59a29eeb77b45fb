// Multiplies, scalings and sums of fragments.
#include "Wave.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kUnitScales = 0x7F7F7F7F;
constexpr auto kMayFuse = arith::FastMathFlags::contract;

/// Zeroes the elements of an atom that lie outside `first` to `end` of its K.
Value maskAtom(Wave &wave, Value atom, Type format, int first, int end) {
  if (first <= 0 && end >= wave.target.atom.k)
    return atom;
  const int runElements = kChunkBytes * 8 / static_cast<int>(format.getIntOrFloatBitWidth());
  const int groups = wave.target.laneGroups();
  Wave::Values runs;
  for (int run = 0; run < byteSize(atom.getType()) / kChunkBytes; ++run) {
    const Value words = wave.slice(atom, run * 4, 4), zeros = wave.zero(words.getType());
    const int runFirst = run * groups * runElements;
    if (runFirst >= end || runFirst + groups * runElements <= first) {
      runs.push_back(zeros);
      continue;
    }
    const Int inside = (wave.laneGroup() * runElements + (runFirst - first)).isBelow(end - first);
    runs.push_back(arith::SelectOp::create(wave, inside, words, zeros));
  }
  return wave.join(runs);
}

struct InstructionScale {
  Value word;
  int byte = 0;
};

InstructionScale instructionScale(Wave &wave, TypedValue<FragType> scale, const Wave::Values &words,
                                  int rowAtom, int kAtom) {
  if (!scale)
    return {wave.i32(kUnitScales)};
  const int kAtoms = scale.getType().getColumns() / wave.target.atom.k;
  const int packing = scale.getType().getPacking();
  if (packing == 0)
    return {words[rowAtom * kAtoms + kAtom]};
  return {words[rowAtom / 2 * (kAtoms / packing) + kAtom / packing],
          kAtom % packing * 2 + rowAtom % 2};
}

bool takesPairs(Wave &wave, MmaOp mma) {
  return wave.target.atom.pairs4Bit && wave.columnAtomsOf(mma.getType()) % 2 == 0 &&
         isa<Float4E2M1FNType>(mma.getA().getType().getElementType()) &&
         isa<Float4E2M1FNType>(mma.getB().getType().getElementType()) &&
         (!mma.getBScale() || mma.getBScale().getType().getPacking() != 0);
}

/// A factor's values for the block that holds element `k`, one for each row of atoms.
Wave::Values factorsAt(Wave &wave, TypedValue<FragType> factor, int k, PiecesOf piecesOf) {
  if (!factor)
    return {};
  const Wave::Values all = piecesOf(factor);
  const FragType type = factor.getType();
  const size_t blocks = all.size() / wave.rowAtomsOf(type);
  Wave::Values values;
  for (size_t index = blocks == 1 ? 0 : k / type.getColumnBlock(); index < all.size();
       index += blocks)
    values.push_back(all[index]);
  return values;
}

Value spread(Wave &wave, Value value, Type type) {
  return value.getType() == type ? value : vector::BroadcastOp::create(wave, type, value);
}

/// Packed f32 instructions cannot issue while an MFMA runs, so in a loop with those each element
/// gets its own.
template <typename Op>
Value combine(Wave &wave, Value atom, Value other) {
  const bool inLoop = isa<scf::ForOp>(wave.getInsertionBlock()->getParentOp());
  if (!inLoop || wave.target.packedMathOverlapsMatrix)
    return Op::create(wave, atom, spread(wave, other, atom.getType()), kMayFuse);
  Wave::Values elements;
  for (int index = 0; index < wave.kernel.atomRegisters(); ++index) {
    const Value element = wave.slice(atom, index, 1);
    const Value operand = isa<VectorType>(other.getType()) ? wave.slice(other, index, 1) : other;
    elements.push_back(Op::create(wave, element, operand, kMayFuse));
  }
  return wave.vectorOf(elements);
}

} // namespace

Wave::Values distributeZero(Wave &wave, ZeroOp zero) {
  const FragType type = zero.getType();
  return Wave::Values(static_cast<size_t>(wave.rowAtomsOf(type)) * wave.columnAtomsOf(type),
                      wave.zero(wave.atomType()));
}

Wave::Values distributeMma(Wave &wave, MmaOp mma, PiecesOf piecesOf) {
  const Type aFormat = mma.getA().getType().getElementType();
  const Type bFormat = mma.getB().getType().getElementType();
  const Wave::Values a = piecesOf(mma.getA()), b = piecesOf(mma.getB());
  const Wave::Values aScales = piecesOf(mma.getAScale()), bScales = piecesOf(mma.getBScale());
  const int k = mma.getA().getType().getColumns(), atomK = wave.target.atom.k;
  const SmallVector<int> range(mma.getKRange().value_or(ArrayRef<int>{0, k}));
  const int columnAtoms = wave.columnAtomsOf(mma.getType());

  const int width = takesPairs(wave, mma) ? 2 : 1, registers = wave.kernel.atomRegisters();

  Wave::Values sums = piecesOf(mma.getAcc());
  // K is outermost, so that no instruction needs the result of the one before.
  for (int kAtom = range[0] / atomK; kAtom * atomK < range[1]; ++kAtom) {
    auto atomOf = [&](const Wave::Values &atoms, Type format, int rowAtom) {
      return maskAtom(wave, atoms[rowAtom * (k / atomK) + kAtom], format, range[0] - kAtom * atomK,
                      range[1] - kAtom * atomK);
    };
    for (int index = 0; index < std::ssize(sums); index += width) {
      const int row = index / columnAtoms, column = index % columnAtoms;
      const InstructionScale aScale = instructionScale(wave, mma.getAScale(), aScales, row, kAtom);
      const InstructionScale bScale =
          instructionScale(wave, mma.getBScale(), bScales, column, kAtom);
      Wave::Values scales, bAtoms;
      if (mma.getAScale() || mma.getBScale())
        scales = {aScale.word, bScale.word};
      const Value aAtom = atomOf(a, aFormat, row);
      for (int next = 0; next < width; ++next)
        bAtoms.push_back(atomOf(b, bFormat, column + next));
      const Value bAtom = wave.join(bAtoms), before = wave.join(ArrayRef(sums).slice(index, width));
      const Value sum = ScaledMmaOp::create(wave, aFormat, aAtom, bFormat, bAtom, before, scales,
                                            aScale.byte, bScale.byte);
      for (int next = 0; next < width; ++next)
        sums[index + next] = wave.slice(sum, next * registers, registers);
    }
  }
  return sums;
}

Wave::Values distributeScale(Wave &wave, ScaleOp scale, PiecesOf piecesOf) {
  const Wave::Values rows = factorsAt(wave, scale.getAScale(), scale.getK(), piecesOf);
  const Wave::Values columns = factorsAt(wave, scale.getBScale(), scale.getK(), piecesOf);
  const int columnAtoms = wave.columnAtomsOf(scale.getType());
  Wave::Values atoms = piecesOf(scale.getInput());
  for (int index = 0; index < std::ssize(atoms); ++index) {
    Value factor = rows.empty() ? nullptr : rows[index / columnAtoms];
    if (const Value column = columns.empty() ? nullptr : columns[index % columnAtoms]) {
      if (!factor)
        factor = column;
      else if (isa<VectorType>(column.getType()))
        factor = combine<arith::MulFOp>(wave, column, factor);
      else
        factor = arith::MulFOp::create(wave, factor, column);
    }
    atoms[index] = combine<arith::MulFOp>(wave, atoms[index], factor);
  }
  return atoms;
}

Wave::Values distributeAdd(Wave &wave, AddOp add, PiecesOf piecesOf) {
  const Role role = add.getAddend().getType().getRole();
  const Wave::Values addends = piecesOf(add.getAddend());
  const int columnAtoms = wave.columnAtomsOf(add.getType());
  Wave::Values atoms = piecesOf(add.getInput());
  for (int index = 0; index < std::ssize(atoms); ++index) {
    const int inRole = role == Role::PerRow ? index / columnAtoms : index % columnAtoms;
    atoms[index] =
        combine<arith::AddFOp>(wave, atoms[index], addends[role == Role::Acc ? index : inRole]);
  }
  return atoms;
}

} // namespace tilegemm::tile
