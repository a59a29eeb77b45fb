#include "Prologue.h"

#include "../Derivative.h"
#include "../Epilogue.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kEntryBytes = 4;

/// What one run of the result is made from.
struct Inputs {
  /// The run of `x`, or those of its gates and of its up values.
  SmallVector<Words, 2> parts;
  Words gradient;
  Value weight;
};

class Prologue : QuantizePrologue {
public:
  Prologue(const Thread &thread, const QuantizeProblem &problem, const Origin &origin)
      : QuantizePrologue(problem.prologue), thread(thread), builder(thread.builder),
        type(problem.type), origin(origin), columns(thread.size("columns")),
        column(origin.column + thread.column(0)),
        partColumns(isGated() && differentiates ? columns / 2 : columns),
        rows((origin.endRow - origin.row).clamp(0, thread.tiling.tileRows())) {}

  HeldRuns build(bool writes) const {
    const int perRun = thread.tiling.run * bitWidth(type) / 32, count = thread.tiling.rows;
    Words words;
    if (differentiates && isGated())
      words = either(
          column < partColumns, [&] { return compute(Part::Gate); },
          [&] { return compute(Part::Up); });
    else
      words = compute(Part::Gate);
    HeldRuns held;
    for (int row = 0; row < count; ++row)
      held.emplace_back(Run{row, 0},
                        ArrayRef(words).slice(static_cast<size_t>(row) * perRun, perRun));
    if (writes && weighs && differentiates)
      storeWeightGradient(Words(ArrayRef(words).take_back(count)));
    return held;
  }

private:
  /// Whose gradient a thread computes. In a row, the up values' comes behind the gates'.
  enum class Part : uint8_t { Gate, Up };

  Words either(Int condition, function_ref<Words()> then, function_ref<Words()> otherwise) const {
    auto branch = [&](function_ref<Words()> body) {
      return [this, body](OpBuilder &inside, Location) {
        const OpBuilder::InsertionGuard guard(builder);
        builder.restoreInsertionPoint(inside.saveInsertionPoint());
        const Words words = body();
        scf::YieldOp::create(builder, Builder::Values(words.begin(), words.end()));
      };
    };
    Words words;
    for (const Value word :
         scf::IfOp::create(builder, condition, branch(then), branch(otherwise)).getResults())
      words.push_back(builder(word));
    return words;
  }

  /// The words of each row's run, and then any share of each row in its weight's gradient.
  Words compute(Part part) const {
    SmallVector<Inputs, 0> all;
    for (int row = 0; row < thread.tiling.rows; ++row)
      all.push_back(load(thread.row() + row, part == Part::Up ? column - partColumns : column));
    Words words, shares;
    for (const Inputs &inputs : all)
      words.append(differentiates ? backward(inputs, part, shares) : forward(inputs));
    words.append(shares);
    return words;
  }

  /// The tile's rows of a tensor with so many bytes to a row.
  Value window(StringRef name, Int stride, Int bound) const {
    const Int start = origin.row.wide() * stride.wide();
    return BufferOp::create(builder, thread.arguments(name, Field::Address), start, bound);
  }

  Value loadEntry(StringRef name, Type entry, Int row) const {
    const Value list = window(name, builder.i32(kEntryBytes), rows * kEntryBytes);
    return BufferLoadOp::create(builder, entry, list, row * kEntryBytes);
  }

  Words loadRun(StringRef name, bool isWhole, Int row, Int first, Int valid) const {
    const Int stride = builder(thread.arguments(name, Field::RowStride));
    const Value buffer = window(name, isWhole ? builder.i32(0) : stride, builder.i32(kOutside));
    const int elementBytes = bitWidth(type) / 8;
    const Int offset = row * stride + first * elementBytes;
    Words words;
    for (int byte = 0; byte < thread.tiling.run * elementBytes; byte += kChunkBytes) {
      const Int own = valid.select(offset + byte, kOutside);
      words.append(wordsOf(
          builder, BufferLoadOp::create(builder, typeOfBytes(builder, kChunkBytes), buffer, own)));
    }
    return words;
  }

  Inputs load(Int row, Int inPart) const {
    Inputs inputs;
    const Int inside = (row < rows) & (inPart < partColumns);
    Int source = row, valid = inside;
    if (gathers) {
      source = builder(loadEntry("x_rows", builder.getI32Type(), row));
      valid = valid & source.isBelow(thread.size("source_rows"));
    }
    if (halves())
      valid = valid & (inPart < thread.size("x_columns") - partColumns);
    inputs.parts.push_back(loadRun("x", gathers, source, inPart, valid));
    if (isGated())
      inputs.parts.push_back(loadRun("x", gathers, source, inPart + partColumns, valid));
    if (differentiates)
      inputs.gradient = loadRun("gradient", false, row, inPart, inside);
    if (weighs)
      inputs.weight = loadEntry("row_weights", builder.getF32Type(), row);
    return inputs;
  }

  Builder::Values argumentsOf(const Inputs &inputs, int index) const {
    Builder::Values values;
    for (const Words &part : inputs.parts)
      values.push_back(floatIn(builder, part, index, type));
    return values;
  }

  Value weighted(const Inputs &inputs, Value value) const {
    return weighs ? arith::MulFOp::create(builder, value, inputs.weight) : value;
  }

  Words forward(const Inputs &inputs) const {
    if (!activation && !weighs)
      return inputs.parts.front();
    Builder::Values values;
    for (int index = 0; index < thread.tiling.run; ++index) {
      const Builder::Values arguments = argumentsOf(inputs, index);
      values.push_back(weighted(inputs, activation ? activate(builder, *activation, arguments)
                                                   : arguments.front()));
    }
    return roundTo(builder, values, type);
  }

  Words backward(const Inputs &inputs, Part part, Words &shares) const {
    Value share = builder.zero(builder.getF32Type());
    Builder::Values values;
    for (int index = 0; index < thread.tiling.run; ++index) {
      const Builder::Values arguments = argumentsOf(inputs, index);
      const Value gradient = floatIn(builder, inputs.gradient, index, type);
      const Value result = activate(builder, *activation, arguments);
      values.push_back(differentiate(builder, arguments, result,
                                     weighted(inputs, gradient))[static_cast<int>(part)]);
      if (part == Part::Gate)
        share = math::FmaOp::create(builder, result, gradient, share);
    }
    shares.append(roundTo(builder, share, ElementType::F32));
    return roundTo(builder, values, type);
  }

  /// In each round, two lanes split their rows between them, until each is left with one.
  void storeWeightGradient(Words shares) const {
    Int row = thread.row(), isFirst = builder.constant(builder.getI1Type(), 1);
    for (int bit = 1; bit < thread.tiling.across; bit *= 2) {
      const Int takesUpper = (thread.lane & bit) > 0;
      const int half = static_cast<int>(shares.size()) / 2;
      const Value partner = thread.lane ^ bit;
      for (int index = 0; index < std::max(half, 1); ++index) {
        const Int lower = shares[index], upper = shares[index + half];
        const Value given = takesUpper.select(lower, upper);
        const Words pair{takesUpper.select(upper, lower),
                         builder.integer<ShuffleOp>(given, partner)};
        const Value own = floatIn(builder, pair, 0, ElementType::F32);
        const Value sum =
            arith::AddFOp::create(builder, own, floatIn(builder, pair, 1, ElementType::F32));
        shares[index] = roundTo(builder, sum, ElementType::F32).front();
      }
      shares.truncate(std::max(half, 1));
      row = row + takesUpper.select(half, 0);
      if (half == 0)
        isFirst = isFirst & takesUpper.equals(0);
    }
    const Int stride = builder(thread.arguments("weight_gradient", Field::RowStride));
    const Value parts = window("weight_gradient", stride, builder.i32(kOutside));
    const Int offset = row * stride + origin.column / kWeightGradientColumns * kEntryBytes;
    BufferStoreOp::create(builder, shares.front(), parts,
                          (isFirst & (row < rows)).select(offset, kOutside), false);
  }

  const Thread &thread;
  Builder &builder;
  ElementType type;
  const Origin &origin;
  Int columns, column; ///< Of the result, and the first of the thread's one run.
  Int partColumns;     ///< Of the gates, or of all of `x`.
  Int rows;            ///< Those that the tile has.
};

} // namespace

HeldRuns loadThroughPrologue(const Thread &thread, const QuantizeProblem &problem,
                             const Origin &origin, bool writes) {
  if (problem.prologue.isEmpty())
    return thread.load(origin);
  return Prologue(thread, problem, origin).build(writes);
}

} // namespace tilegemm::tile
