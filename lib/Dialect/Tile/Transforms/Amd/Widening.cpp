// Products whose operands are widened to 16 bits on their way to the matrix instruction.
//
// A lane reads 16 bytes at a time whatever the type, so the narrower the elements are, the more
// consecutive ones it holds. The instruction wants runs of 8 elements, dealt out to the lane groups
// in turn. These groups of gfx950 hold the 16 runs of an atom:
//
//   FP4       0 0 0 0 1 1 1 1 2 2 2 2 3 3 3 3
//   FP8       0 0 1 1 2 2 3 3 0 0 1 1 2 2 3 3
//   16 bits   0 1 2 3 0 1 2 3 0 1 2 3 0 1 2 3
//
// So the groups trade runs first, while those are still small.
#include "AmdWave.h"
#include "tilegemm/Dialect/Tile/Utils/Products.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Wave::Values;

constexpr int kRun = 8;
constexpr int kWideRunWords = 4;
constexpr int kExponentShift = 23;

class WideOperand {
public:
  WideOperand(AmdWave &wave, TypedValue<FragType> data, TypedValue<FragType> scale,
              PiecesOf piecesOf, Type wide)
      : wave(wave), scale(scale), atoms(piecesOf(data)), scales(piecesOf(scale)),
        format(data.getType().getElementType()), wide(wide), groups(wave.target.laneGroups()),
        atomK(wave.target.atom.k), kAtoms(data.getType().getColumns() / atomK) {}

  /// The registers of the instruction that starts at element `k`.
  Value at(int rowAtom, int k) {
    Value &registers = made[{rowAtom, k}];
    if (registers)
      return registers;
    const int count = kWideAtomK / kRun / groups, first = k % atomK / kRun / groups;
    const Value atom = atoms[rowAtom * kAtoms + k / atomK];
    if (format == wide)
      return registers = wave.slice(atom, first * kWideRunWords, count * kWideRunWords);
    SmallVector<Values> &runs = dealt[atom];
    if (runs.empty())
      runs = deal(atom);
    Values widened;
    for (int run = first; run < first + count; ++run)
      widened.push_back(widen(runs[run], rowAtom, k / atomK, run));
    return registers = wave.join(widened);
  }

private:
  /// The words of each of the lane's runs, once it has those of a 16-bit operand. Each swap trades
  /// a bit of the lane group's number for a bit of the place in the lane.
  SmallVector<Values> deal(Value atom) {
    const int wordsInRun = kRun * static_cast<int>(format.getIntOrFloatBitWidth()) / 32;
    const int together = kChunkBytes / 4 / wordsInRun;
    const Values words = wave.elementsOf(atom);
    // A run's number in the atom is its key here plus what its lane group adds.
    std::map<int, Values> runs;
    for (int index = 0; index * wordsInRun < std::ssize(words); ++index)
      runs[index / together * together * groups + index % together] =
          Values(ArrayRef(words).slice(index * wordsInRun, wordsInRun));
    for (int bit = 1; bit < groups; bit *= 2) {
      std::map<int, Values> traded;
      for (const auto &[number, run] : runs) {
        if (number & bit)
          continue;
        for (auto [first, second] : llvm::zip_equal(run, runs.at(number + bit))) {
          auto swap = LaneSwapOp::create(wave, first, second, bit * wave.target.atom.rows);
          traded[number].push_back(swap.getNewFirst());
          traded[number + bit * together].push_back(swap.getNewSecond());
        }
      }
      runs = std::move(traded);
    }
    return llvm::to_vector_of<Values>(llvm::make_second_range(runs));
  }

  /// Gives every lane the word that its row has in lane group `group`.
  Int fromGroup(Value word, int group) {
    for (int bit = 1; bit < groups; bit *= 2)
      word = LaneSwapOp::create(wave, word, word, bit * wave.target.atom.rows)
                 .getResult(group & bit ? 1 : 0);
    return wave(word);
  }

  /// On gfx1250, one register may hold the scales of two atoms of rows.
  Int ownWord(Value word, int group) {
    return scale.getType().getPacking() != 0 ? fromGroup(word, group) : wave(word);
  }

  /// The run's scale, in the low byte.
  Int scaleOf(InstructionScale given, int run) {
    const MmaAtom &atom = wave.target.atom;
    if (scale.getType().getColumnBlock() < atom.scaleBlock)
      return atom.scalesShareRegister
                 ? ownWord(wave.slice(given.word, run / 4, 1), given.byte) >> run % 4 * 8
                 : wave(wave.slice(given.word, run, 1));
    const int block = run * groups * kRun / atom.scaleBlock;
    return atom.scalesShareRegister ? ownWord(given.word, given.byte) >> 8 * block
                                    : fromGroup(given.word, block) >> 8 * given.byte;
  }

  /// The conversion itself applies a power of two. Any other scale takes a multiplication.
  Value widen(ValueRange words, int rowAtom, int kAtom, int run) {
    const InstructionScale given = instructionScale(wave, scale, scales, rowAtom, kAtom);
    const bool isPower = scale && isa<Float8E8M0FNUType>(scale.getType().getElementType());
    const Value power =
        isPower ? wave.reinterpret((scaleOf(given, run) & 255) << kExponentShift, wave.getF32Type())
                : nullptr;
    const Type packed = VectorType::get(kWideRunWords, wave.getI32Type());
    const Value values = WidenOp::create(wave, packed, words, format, wide, power);
    if (!scale || isPower)
      return values;
    const Type floats = VectorType::get(kRun, wide);
    const Value unpacked =
        UnpackOp::create(wave, scaleOf(given, run).toWidth(8), scale.getType().getElementType());
    const Value factor = vector::BroadcastOp::create(
        wave, floats, arith::TruncFOp::create(wave, wide, wave.slice(unpacked, 0, 1)));
    return wave.reinterpret(arith::MulFOp::create(wave, wave.reinterpret(values, floats), factor),
                            packed);
  }

  AmdWave &wave;
  TypedValue<FragType> scale;
  Values atoms, scales;
  Type format, wide;
  int groups, atomK, kAtoms;
  DenseMap<Value, SmallVector<Values>> dealt;
  DenseMap<std::pair<int, int>, Value> made;
};

} // namespace

Values distributeWidenedMma(AmdWave &wave, MmaOp mma, PiecesOf piecesOf) {
  const Type wide = toMlirType(wave.getContext(), wave.kernel.widened.value_or(ElementType::BF16));
  WideOperand a(wave, mma.getA(), mma.getAScale(), piecesOf, wide);
  WideOperand b(wave, mma.getB(), mma.getBScale(), piecesOf, wide);
  const auto [begin, end] = rangeOf(mma);
  const int columnAtoms = wave.columnAtomsOf(mma.getType());
  Values sums = piecesOf(mma.getAcc());
  // Products that follow each other share their b, which then needs its wide registers briefly.
  for (int k = begin; k < end; k += kWideAtomK) {
    for (int column = 0; column < columnAtoms; ++column) {
      for (int row = 0; row < wave.rowAtomsOf(mma.getType()); ++row) {
        const Value aAtom = a.at(row, k), bAtom = b.at(column, k);
        Value &sum = sums[row * columnAtoms + column];
        sum = ScaledMmaOp::create(wave, wide, aAtom, wide, bAtom, sum, ValueRange(), 0, 0);
      }
    }
  }
  return sums;
}

} // namespace tilegemm::tile
