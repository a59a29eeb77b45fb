// Products of fragments, as MFMA or WMMA instructions.
#include "AmdWave.h"
#include "tilegemm/Dialect/Tile/Utils/Products.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kUnitScales = 0x7F7F7F7F;

/// Zeroes the elements of an atom that lie outside `first` to `end` of its K.
Value maskAtom(AmdWave &wave, Value atom, Type format, int first, int end) {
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

bool takesPairs(AmdWave &wave, MmaOp mma) {
  return wave.target.atom.pairs4Bit && wave.columnAtomsOf(mma.getType()) % 2 == 0 &&
         isa<Float4E2M1FNType>(mma.getA().getType().getElementType()) &&
         isa<Float4E2M1FNType>(mma.getB().getType().getElementType()) &&
         (!mma.getBScale() || mma.getBScale().getType().getPacking() != 0);
}

} // namespace

InstructionScale instructionScale(AmdWave &wave, TypedValue<FragType> scale,
                                  const Wave::Values &words, int rowAtom, int kAtom) {
  if (!scale)
    return {wave.i32(kUnitScales)};
  const int kAtoms = scale.getType().getColumns() / wave.target.atom.k;
  const int packing = scale.getType().getPacking();
  if (packing == 0)
    return {words[rowAtom * kAtoms + kAtom]};
  return {words[rowAtom / 2 * (kAtoms / packing) + kAtom / packing],
          kAtom % packing * 2 + rowAtom % 2};
}

Wave::Values distributeMma(AmdWave &wave, MmaOp mma, PiecesOf piecesOf) {
  const Type aFormat = mma.getA().getType().getElementType();
  const Type bFormat = mma.getB().getType().getElementType();
  const Wave::Values a = piecesOf(mma.getA()), b = piecesOf(mma.getB());
  const Wave::Values aScales = piecesOf(mma.getAScale()), bScales = piecesOf(mma.getBScale());
  const int k = mma.getA().getType().getColumns(), atomK = wave.target.atom.k;
  const auto [begin, end] = rangeOf(mma);
  const int columnAtoms = wave.columnAtomsOf(mma.getType());

  const int width = takesPairs(wave, mma) ? 2 : 1, registers = wave.kernel.atomRegisters();

  TypeAttr scaleFormat;
  if (const FragType scale = mma.getAScale() ? mma.getAScale().getType() : nullptr;
      scale && (!isa<Float8E8M0FNUType>(scale.getElementType()) ||
                scale.getColumnBlock() < wave.target.atom.scaleBlock))
    scaleFormat = TypeAttr::get(scale.getElementType());

  Wave::Values sums = piecesOf(mma.getAcc());
  // K is outermost, so that no instruction needs the result of the one before.
  for (int kAtom = begin / atomK; kAtom * atomK < end; ++kAtom) {
    auto atomOf = [&](const Wave::Values &atoms, Type format, int rowAtom) {
      return maskAtom(wave, atoms[rowAtom * (k / atomK) + kAtom], format, begin - kAtom * atomK,
                      end - kAtom * atomK);
    };
    for (int index = 0; index < std::ssize(sums); index += width) {
      const int row = index / columnAtoms, column = index % columnAtoms;
      const InstructionScale aScale = instructionScale(wave, mma.getAScale(), aScales, row, kAtom);
      const InstructionScale bScale =
          instructionScale(wave, mma.getBScale(), bScales, column, kAtom);
      Wave::Values scales, bAtoms;
      if (mma.getAScale() || mma.getBScale())
        for (const Value words : {aScale.word, bScale.word})
          scales.append(wave.elementsOf(words));
      const Value aAtom = atomOf(a, aFormat, row);
      for (int next = 0; next < width; ++next)
        bAtoms.push_back(atomOf(b, bFormat, column + next));
      const Value bAtom = wave.join(bAtoms), before = wave.join(ArrayRef(sums).slice(index, width));
      const Value sum = ScaledMmaOp::create(wave, aFormat, aAtom, bFormat, bAtom, before, scales,
                                            aScale.byte, bScale.byte, scaleFormat);
      for (int next = 0; next < width; ++next)
        sums[index + next] = wave.slice(sum, next * registers, registers);
    }
  }
  return sums;
}

} // namespace tilegemm::tile
