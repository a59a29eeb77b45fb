#include "Thread.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// The elements of `x` that one entry of the tensor stands for.
ScaleBlock blockOf(const TensorSpec &tensor) {
  return {tensor.axes.rbegin()[1].block, tensor.axes.back().block};
}

/// The entry along one axis that stands for this element of `x`.
Int entryOf(Int element, int block) { return block == kWholeAxis ? element * 0 : element / block; }

Int bytesOf(Int entries, const TensorSpec &tensor, const Thread &thread) {
  if (const Value stride = thread.arguments(tensor.name, Field::KStride))
    return entries *
           thread.builder(stride).toWidth(Value(entries).getType().getIntOrFloatBitWidth());
  const int bits = bitWidth(tensor.type);
  return bits < 8 ? entries / (8 / bits) : entries * (bits / 8);
}

} // namespace

Type typeOfBytes(Builder &builder, int bytes) {
  if (bytes <= 4)
    return builder.getIntegerType(8 * bytes);
  return VectorType::get(bytes / 4, builder.getI32Type());
}

Words wordsOf(Builder &builder, Value value) {
  if (!isa<VectorType>(value.getType()))
    return {builder(value).toWidth(32)};
  Words words;
  for (int index = 0; index < byteSize(value.getType()) / 4; ++index)
    words.push_back(builder(builder.slice(value, index, 1)));
  return words;
}

Value joinWords(Builder &builder, ArrayRef<Int> words) {
  if (words.size() == 1)
    return words.front();
  return vector::FromElementsOp::create(builder,
                                        VectorType::get(std::ssize(words), builder.getI32Type()),
                                        Builder::Values(words.begin(), words.end()));
}

Words pack(Builder &builder, ArrayRef<Value> values, Type format) {
  const size_t inWord = std::min<size_t>(values.size(), 32 / format.getIntOrFloatBitWidth());
  const auto type = VectorType::get(static_cast<int64_t>(inWord), builder.getF32Type());
  Words words;
  for (size_t first = 0; first < values.size(); first += inWord) {
    const Value some = vector::FromElementsOp::create(builder, type, values.slice(first, inWord));
    words.push_back(builder.integer<PackOp>(some, format).toWidth(32));
  }
  return words;
}

Words roundTo(Builder &builder, ArrayRef<Value> values, ElementType type) {
  const Type element = toMlirType(builder.getContext(), type);
  Words words;
  for (size_t first = 0; first < values.size(); first += 32 / bitWidth(type)) {
    Value word = values[first];
    if (type != ElementType::F32) {
      const auto pair = VectorType::get(2, builder.getF32Type());
      word = vector::FromElementsOp::create(builder, pair, values.slice(first, 2));
      word = arith::TruncFOp::create(builder, VectorType::get(2, element), word);
    }
    words.push_back(builder(builder.reinterpret(word, builder.getI32Type())));
  }
  return words;
}

Value floatIn(Builder &builder, ArrayRef<Int> words, int index, ElementType type) {
  if (type == ElementType::F32)
    return builder.reinterpret(words[index], builder.getF32Type());
  const Int word = words[index / 2];
  const bool isUpper = index % 2 != 0;
  // A bf16 is the upper half of its f32.
  if (type == ElementType::BF16)
    return builder.reinterpret(isUpper ? word & 0xFFFF0000 : word << 16, builder.getF32Type());
  const Value pair = builder.reinterpret(word, VectorType::get(2, builder.getF16Type()));
  return arith::ExtFOp::create(builder, builder.getF32Type(), builder.slice(pair, index % 2, 1));
}

Thread::Thread(Builder &builder, const QuantizeKernel &kernel, const KernelArguments &arguments,
               int waveSize)
    : builder(builder), tiling(kernel.tiling), arguments(arguments), waveSize(waveSize),
      lane(builder.integer<LaneIdOp>()), wave(builder.integer<WaveIdOp>()),
      id(wave * waveSize + lane), signature(signatureOf(kernel)),
      alignment(kernel.problem.alignment), waveRow(wave * waveSize / tiling.across * tiling.rows),
      laneRow(lane / tiling.across * tiling.rows),
      firstColumn((tiling.across > waveSize ? id : lane) % tiling.across * tiling.run) {}

/// Only here are offsets 64 bits wide, and they are the same in all lanes.
Value Thread::bufferOf(const TensorSpec &tensor, const Origin &origin, int row) const {
  const ScaleBlock block = blockOf(tensor);
  const Int stride = builder(arguments(tensor.name, Field::RowStride)).wide();
  Int offset = entryOf(origin.row + waveRow, block.rows).wide() * stride;
  offset = offset + bytesOf(entryOf(origin.column, block.columns).wide(), tensor, *this);
  if (const Value groupStride = arguments(tensor.name, Field::GroupStride))
    offset = offset + origin.group.wide() * builder(groupStride);
  offset = offset + stride * row;
  return BufferOp::create(builder, arguments(tensor.name, Field::Address), offset,
                          builder.i32(kOutside));
}

/// A scale that covers a whole axis exists even if that axis is empty.
Int Thread::isInside(ScaleBlock block, const Origin &origin, int row, int column) const {
  Int inside = builder.constant(builder.getI1Type(), 1);
  if (block.rows != kWholeAxis)
    inside = inside & (origin.endRow - origin.row - waveRow - laneRow > row);
  if (block.columns != kWholeAxis)
    inside = inside & (size("columns") - origin.column - firstColumn > column);
  return inside;
}

SmallVector<Thread::Piece> Thread::piecesOf(Int wanted, const TensorSpec &tensor,
                                            const Origin &origin, Run run) const {
  const ScaleBlock block = blockOf(tensor);
  const int bits = bitWidth(tensor.type), column = run.index * tiling.across * tiling.run;
  const int runBytes = (block.columns == 1 ? tiling.run : 1) * bits / 8;
  const Int runStart = bytesOf(entryOf(builder.i32(column), block.columns), tensor, *this);
  const int bytes = std::min(runBytes, tensor.alignment);

  const Value buffer = bufferOf(tensor, origin, run.row);
  const Int down = entryOf(laneRow, block.rows) * builder(arguments(tensor.name, Field::RowStride));
  const Int own = down + bytesOf(entryOf(firstColumn, block.columns), tensor, *this);
  SmallVector<Piece> pieces;
  for (int byte = 0; byte < runBytes; byte += bytes) {
    // The alignment divides the columns, so that many are inside or outside together.
    const int tested = column + 8 * byte / bits / alignment * alignment;
    const Int valid = isInside(block, origin, run.row, tested) & wanted;
    pieces.push_back({buffer, valid.select(own + (runStart + byte), kOutside), byte, bytes});
  }
  return pieces;
}

Words Thread::loadRun(const Origin &origin, Run run) const {
  const Int always = builder.constant(builder.getI1Type(), 1);
  Words words;
  for (const Piece &piece : piecesOf(always, *signature.tensor("x"), origin, run)) {
    const Words loaded =
        wordsOf(builder, BufferLoadOp::create(builder, typeOfBytes(builder, piece.bytes),
                                              piece.buffer, piece.offset));
    if (const int shift = piece.firstByte % 4 * 8; shift != 0)
      words.back() = words.back() | loaded.front() << shift;
    else
      words.append(loaded);
  }
  return words;
}

HeldRuns Thread::load(const Origin &origin) const {
  HeldRuns held;
  for (int row = 0; row < tiling.rows; ++row)
    for (int index = 0; index < tiling.runs; ++index)
      held.emplace_back(Run{row, index}, loadRun(origin, {row, index}));
  return held;
}

void Thread::store(StringRef name, const Origin &origin, Run run, const Words &words) const {
  storeIf(builder.constant(builder.getI1Type(), 1), name, origin, run, words);
}

void Thread::share() const {
  WaitCountOp::create(builder, nullptr, nullptr, builder.getI32IntegerAttr(0));
  BarrierOp::create(builder, BarrierScope::Workgroup);
}

void Thread::storeIf(Int wanted, StringRef name, const Origin &origin, Run run,
                     const Words &words) const {
  for (const Piece &piece : piecesOf(wanted, *signature.tensor(name), origin, run)) {
    const ArrayRef<Int> rest = ArrayRef(words).drop_front(piece.firstByte / 4);
    const Value value = piece.bytes < 4
                            ? (rest.front() >> (piece.firstByte % 4 * 8)).toWidth(8 * piece.bytes)
                            : joinWords(builder, rest.take_front(piece.bytes / 4));
    BufferStoreOp::create(builder, value, piece.buffer, piece.offset, false);
  }
}

} // namespace tilegemm::tile
