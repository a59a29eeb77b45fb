#include "Results.h"

#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kWordBits = 32;
constexpr int kMostAtomicValues = 2;

/// The bit of the lane's number that leads `columns` further along the row, or -1.
int bitWithWeight(const LaneBits &bits, int columns) {
  const auto *found = llvm::find(bits, Place{0, columns});
  return found == bits.end() ? -1 : static_cast<int>(found - bits.begin());
}

/// The consecutive columns of a row that the lanes hold together, with a run of `length` each.
int coveredColumns(const LaneBits &bits, int length) {
  while (bitWithWeight(bits, length) >= 0)
    length *= 2;
  return length;
}

} // namespace

ResultWindow::ResultWindow(Wave &wave, Value source, FragType type, Place corner)
    : wave(wave), view(matrixOf(source)), type(type), layout(wave.layoutOf(type)), corner(corner),
      element(view.getType().getElementType()),
      elementBits(static_cast<int>(element.getIntOrFloatBitWidth())),
      stride(wave(view.getStrides().front())),
      rows((wave(view.getRows()) - corner.row).clamp(0, type.getRows())),
      columns((wave(view.getColumns()) - corner.column).clamp(0, type.getColumns())) {}

Int ResultWindow::bytesOf(Int elements) const {
  return elementBits >= 8 ? elements * (elementBits / 8) : elements / (8 / elementBits);
}

Int ResultWindow::start() {
  return wave(view.getOffset()) + (wave(view.getRow()) + corner.row).wide() * stride.wide() +
         bytesOf((wave(view.getColumn()) + corner.column).wide());
}

Value ResultWindow::buffer() {
  if (!resource) {
    const Int bytes = (rows > 0).select((rows - 1) * stride + bytesOf(columns), 0);
    resource = BufferOp::create(wave, view.getBase(), start(), bytes);
  }
  return resource;
}

Int ResultWindow::offsetAt(Int row, Int column, int moreColumns) {
  Int offset = row * stride + bytesOf(column);
  if (view.getSkip())
    offset = (row + corner.row < wave(view.getSkip())).select(kMaskedOffset, offset);
  if (getConstantIntValue(static_cast<Value>(columns)) != type.getColumns())
    offset = (column < columns - moreColumns).select(offset, kMaskedOffset);
  // Added last, the constant goes into the instruction.
  return offset + moreColumns * elementBits / 8;
}

Int ResultWindow::offsetOf(const RowRuns &row, int column) {
  const Int laneRow =
      wave.wavePlace(layout.rowWaves) + wave.lanePlace(row.laneBits, Side::A) + row.row;
  return offsetAt(
      laneRow, wave.wavePlace(layout.columnWaves) + wave.lanePlace(row.laneBits, Side::B), column);
}

int ResultWindow::accessWidth(int available) const {
  return std::min(available, view.getType().getAlignment() * 8 / elementBits);
}

Value ResultWindow::round(Value values) {
  if (element.isF32())
    return values;
  auto vector = dyn_cast<VectorType>(values.getType());
  return arith::TruncFOp::create(wave, vector ? vector.clone(element) : element, values);
}

/// Each run is one value: a piece, or a vector of the pieces that follow each other.
SmallVector<ResultWindow::RowRuns> ResultWindow::runsOf(ArrayRef<Value> pieces) {
  const int length = layout.contiguousRun(), count = length / layout.pieceSize;
  llvm::MapVector<int, SmallVector<Run>> byRow;
  for (size_t index = 0; index < pieces.size(); index += count)
    byRow[layout.pieces[index].row].push_back(
        {layout.pieces[index].column, {wave.pieceOf(pieces.slice(index, count))}});
  SmallVector<RowRuns> all;
  for (auto &[row, runs] : byRow)
    all.push_back({row, layout.laneBits, length, std::move(runs)});
  return all;
}

Value ResultWindow::loadRun(const RowRuns &row, int column) {
  const int width = accessWidth(row.length);
  Wave::Values parts;
  for (int first = 0; first < row.length; first += width) {
    const Int offset = offsetOf(row, column + first);
    const Type loaded = width == 1 ? element : VectorType::get(width, element);
    parts.push_back(BufferLoadOp::create(wave, loaded, buffer(), offset));
  }
  const Value run = width == 1 ? wave.pieceOf(parts) : wave.join(parts);
  if (row.length == 1 || element.isF32())
    return row.length == 1 ? wave.toF32(run) : run;
  return arith::ExtFOp::create(wave, VectorType::get(row.length, wave.getF32Type()), run);
}

Wave::Values ResultWindow::load() {
  const int length = layout.contiguousRun();
  Wave::Values pieces;
  while (pieces.size() < layout.pieces.size()) {
    const Place place = layout.pieces[pieces.size()];
    const Value run = loadRun({place.row, layout.laneBits, length}, place.column);
    pieces.append(length == layout.pieceSize ? Wave::Values{run} : wave.elementsOf(run));
  }
  return pieces;
}

void ResultWindow::addAtomically(const RowRuns &row) {
  const int width = accessWidth(std::min(row.length, kMostAtomicValues));
  for (const auto &[column, values] : row.runs) {
    for (int first = 0; first < row.length; first += width) {
      const Int offset = offsetOf(row, column + first);
      const Value part =
          row.length == 1 ? values.front() : wave.slice(values.front(), first, width);
      BufferStoreOp::create(wave, part, buffer(), offset, /*atomic_add=*/true);
    }
  }
}

/// Rounds each run, and makes words of it. One of fewer than 32 bits lies in the low bits of a
/// word.
void ResultWindow::encode(RowRuns &row) {
  const Type word = wave.getI32Type();
  const int perWord = std::min(row.length, kWordBits / elementBits);
  for (Run &run : row.runs) {
    const Value values = run.values.pop_back_val();
    if (elementBits < 16) {
      for (int first = 0; first < row.length; first += perWord)
        run.values.push_back(
            wave.integer<PackOp>(wave.slice(values, first, perWord), element).toWidth(kWordBits));
    } else if (perWord == row.length) {
      const Type bits = wave.getIntegerType(row.length * elementBits);
      run.values.push_back(wave(wave.reinterpret(round(values), bits)).toWidth(kWordBits));
    } else {
      run.values = wave.elementsOf(
          wave.reinterpret(round(values), VectorType::get(row.length / perWord, word)));
    }
  }
}

/// Whether longer runs would let one instruction fill more of a request to the cache.
bool ResultWindow::gainsByWidening(const RowRuns &row) const {
  const int covered = coveredColumns(row.laneBits, row.length);
  return row.runs.size() > 1 && covered > row.length && accessWidth(2 * row.length) > row.length &&
         covered * elementBits / 8 < wave.target.storeSegmentBytes;
}

/// Lanes that hold neighbouring runs trade every other one, which doubles their length. A last run
/// that has no partner stays in `row`.
///
///   before   lane 0: a0 .. b0 ..      after   lane 0: a0 a1 .. ..
///            lane 1: .. a1 .. b1              lane 1: .. .. b0 b1
ResultWindow::RowRuns ResultWindow::widen(RowRuns &row, int bitsPerElement) {
  const int bit = bitWithWeight(row.laneBits, row.length), runBits = row.length * bitsPerElement;
  RowRuns wide{row.row, row.laneBits, 2 * row.length};
  wide.laneBits[bit] = {0, row.runs[1].column - row.runs[0].column};
  for (size_t index = 0; index + 1 < row.runs.size(); index += 2) {
    Wave::Values low, high;
    for (auto [first, second] :
         llvm::zip_equal(row.runs[index].values, row.runs[index + 1].values)) {
      auto swap = LaneSwapOp::create(wave, first, second, 1 << bit);
      low.push_back(swap.getNewFirst());
      high.push_back(swap.getNewSecond());
    }
    if (runBits < kWordBits)
      low.front() = wave(low.front()) | wave(high.front()) << runBits;
    else
      low.append(high);
    wide.runs.push_back({row.runs[index].column, low});
  }
  row.runs.erase(row.runs.begin(), row.runs.begin() + 2 * wide.runs.size());
  return wide;
}

/// On gfx1250 only two lanes hold a row, and their widest stores fill half of a request.
bool ResultWindow::gainsByTradingRows(const RowRuns &row) const {
  return wave.target.laneGroups() * kChunkBytes < wave.target.storeSegmentBytes &&
         accessWidth(row.length) * elementBits >= kChunkBytes * 8 &&
         row.laneBits.front() == Place{1, 0};
}

/// Into runs of one store each.
ResultWindow::RowRuns ResultWindow::splitRuns(const RowRuns &row) const {
  RowRuns split{row.row, row.laneBits, kChunkBytes * 8 / elementBits};
  constexpr int kWords = kChunkBytes * 8 / kWordBits;
  for (const auto &[column, words] : row.runs)
    for (int part = 0; part < row.length / split.length; ++part)
      split.runs.push_back({column + part * split.length,
                            llvm::to_vector(ArrayRef(words).slice(part * kWords, kWords))});
  return split;
}

/// The lanes of two rows trade runs that continue each other, so that a store has half as many rows
/// and twice as much of each. Stores those, and leaves the other runs in `row`.
///
///   before   lane 0: a0 b0 of row 0      after   lane 0: a0 of row 0, a1 of row 1
///            lane 1: a1 b1 of row 1              lane 1: b0 of row 0, b1 of row 1
void ResultWindow::tradeRows(RowRuns &row) {
  const int covered = coveredColumns(row.laneBits, row.length);
  LaneBits bits = row.laneBits;
  bits.front() = {0, covered};
  while (row.runs.size() > 1 && row.runs[1].column - row.runs[0].column == covered) {
    Run even{row.runs[0].column}, odd{row.runs[0].column};
    for (auto [first, second] : llvm::zip_equal(row.runs[0].values, row.runs[1].values)) {
      auto swap = LaneSwapOp::create(wave, first, second, 1);
      even.values.push_back(swap.getNewFirst());
      odd.values.push_back(swap.getNewSecond());
    }
    storeRuns({row.row, bits, row.length, {even}});
    storeRuns({row.row + 1, bits, row.length, {odd}});
    row.runs.erase(row.runs.begin(), row.runs.begin() + 2);
  }
}

void ResultWindow::storeWords(RowRuns row) {
  if (gainsByWidening(row))
    storeWords(widen(row, elementBits));
  if (gainsByTradingRows(row)) {
    row = splitRuns(row);
    tradeRows(row);
  }
  storeRuns(row);
}

void ResultWindow::storeRuns(const RowRuns &row) {
  const int width = accessWidth(row.length), bits = width * elementBits;
  for (const auto &[column, words] : row.runs) {
    for (int first = 0; first < row.length; first += width) {
      const Int offset = offsetOf(row, column + first);
      const int bit = first * elementBits;
      const Value part =
          bits < kWordBits ? (wave(words[bit / kWordBits]) >> bit % kWordBits).toWidth(bits)
                           : wave.pieceOf(ArrayRef(words).slice(bit / kWordBits, bits / kWordBits));
      BufferStoreOp::create(wave, part, buffer(), offset, /*atomic_add=*/false);
    }
  }
}

void ResultWindow::store(ArrayRef<Value> pieces, StoreMode mode) {
  for (RowRuns &row : runsOf(pieces)) {
    if (mode == StoreMode::Atomic) {
      addAtomically(row);
      continue;
    }
    if (mode == StoreMode::Accumulate)
      for (auto &[column, values] : row.runs)
        values.front() = arith::AddFOp::create(wave, values.front(), loadRun(row, column));
    // FP8 and FP4 are converted two at a time, so lanes that hold single elements pair them first.
    if (row.length == 1 && elementBits < 16) {
      for (Run &run : row.runs)
        run.values.front() = wave.reinterpret(run.values.front(), wave.getI32Type());
      row = widen(row, kWordBits);
      for (Run &run : row.runs)
        run.values = {
            wave.reinterpret(wave.vectorOf(run.values), VectorType::get(2, wave.getF32Type()))};
    }
    encode(row);
    storeWords(row);
  }
}

void ResultWindow::storeScales(ArrayRef<Value> pieces) {
  const int block = view.getType().getColumnBlock();
  const Int blockStride = wave(view.getStrides().back());
  const Int first = wave(view.getOffset()) +
                    (wave(view.getRow()) + corner.row).wide() * stride.wide() +
                    ((wave(view.getColumn()) + corner.column) / block).wide() * blockStride.wide();
  const Value scales = BufferOp::create(wave, view.getBase(), first, wave.i32(kWidestBound));
  const Int ownRow = wave.ownPlace(layout, Side::A), ownColumn = wave.ownPlace(layout, Side::B);
  for (auto [piece, place] : llvm::zip_equal(pieces, layout.pieces)) {
    if (place.column % std::gcd(layout.columnWaves.pitch, block) != 0)
      continue;
    const Int row = ownRow + place.row, column = ownColumn + place.column;
    Int writes = (column % block).equals(0) & (column < columns) & (row < rows);
    if (view.getSkip())
      writes = writes & (row + (corner.row + 1) > wave(view.getSkip()));
    const Int offset = writes.select(row * stride + column / block * blockStride, kMaskedOffset);
    Value scale = wave.elementsOf(piece).front();
    if (isa<Float8E8M0FNUType>(element))
      scale = (wave(wave.reinterpret(scale, wave.getI32Type())) >> 23).toWidth(8);
    else
      scale = round(scale);
    BufferStoreOp::create(wave, scale, scales, offset, /*atomic_add=*/false);
  }
}

} // namespace tilegemm::tile
