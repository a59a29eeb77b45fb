// Tiles that gfx1250's TDM copies. Each wave makes one request, for a share of one tile.
#include "TileWindow.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// What a wave needs in order to fetch its share in any step. None of it changes in the loop.
struct Request {
  Value base;
  Value offset;
  Value bytesPerStep;
  Value stride;
  Value lines, linesPerStep;
  Value width, widthPerStep;
  Value address, slotBytes;
  /// For scales that come a span at a time: its steps less one, and its size in place of a slot's.
  Value spanMask, spanBytes;
  Value partners;
  /// The descriptor's third dimension, which only paired rows use.
  Value planesInTile, planes, planesPerStep, planeStride;
  TensorCopyOp::Shape shape{};
};

/// The workgroups of the cluster that need the same tile.
Int partnersOf(AmdWave &wave, Side side) {
  const KernelConfig &config = wave.kernel.config;
  const bool isA = side == Side::A;
  const int count = isA ? config.clusterN : config.clusterM;
  if (count == 1)
    return wave.i32(0);
  int mask = 0;
  for (int index = 0; index < count; ++index)
    mask |= 1 << index * (isA ? config.clusterM : 1);
  const Int rank = wave.integer<WorkgroupIdOp>() % config.clusterSize();
  return wave.i32(mask) << (isA ? rank % config.clusterM : rank - rank % config.clusterM);
}

ScaleSlot spansOf(AmdWave &wave, CopyOp copy) {
  const StagedTile tile = copy.getRing().getType().getStagedTile();
  return isScaleStorage(tile.storage) ? scaleSlot(tile, wave.target, wave.kernel.config.waves())
                                      : ScaleSlot();
}

/// Makes a request for gate rows fetch the up rows too, or instead if its share is of those.
void addUpRows(AmdWave &wave, Request &request, const StagedTile &tile, const TileWindow &window,
               int distance, Int first) {
  const int slotLines = operandSlot(tile, wave.target, wave.kernel.config.waves()).lines;
  auto &[lines, bytes, pad] = request.shape;
  if (tile.storage == Storage::Columns) {
    // Each line of the slot is two of the TDM's, one of gates and one of up values, and a plane.
    request.planesInTile = wave.i32(lines);
    request.planes = std::exchange(request.lines, wave.i32(2));
    request.planesPerStep = std::exchange(request.linesPerStep, wave.i32(0));
    request.planeStride = wave(std::exchange(request.stride, wave.i32(distance))).wide();
    request.shape = {2, bytes / 2, pad / 2};
    return;
  }
  const int half = slotLines / 2;
  const Int toUpRows = window.stride.wide() * (distance / (tile.rows / slotLines));
  if (lines == slotLines) {
    request.planesInTile = request.planes = wave.i32(2);
    request.planeStride = toUpRows;
    lines = half;
    return;
  }
  const Int isGate = first < half, inHalf = isGate.select(first, first - half);
  request.offset =
      window.offset + inHalf.wide() * window.stride.wide() + isGate.select(0, toUpRows);
  request.lines = window.lines - inHalf;
}

Request requestFor(AmdWave &wave, CopyOp copy, Int share, int shares) {
  const StagedTile tile = copy.getRing().getType().getStagedTile();
  const OperandSlot slot = operandSlot(tile, wave.target, wave.kernel.config.waves());
  Window rows(wave, copy.getView(), copy.getRow(), tile.rows);
  const TileWindow window = windowOf(rows, tile);
  const int lines = llvm::divideCeilSigned(slot.lines, shares);
  const Int first = share * lines;
  const int stepsPerSpan = spansOf(wave, copy).stepsPerSpan;
  Request request{.base = rows.view.getBase(),
                  .offset = window.offset + first.wide() * window.stride.wide(),
                  .bytesPerStep = wave.i32(window.bytesPerStep),
                  .stride = window.stride,
                  .lines = window.lines - first,
                  .linesPerStep = wave.i32(window.linesPerStep),
                  .width = window.mayEndInsideLine ? window.width : wave.i32(slot.lineBytes),
                  .widthPerStep = wave.i32(window.mayEndInsideLine ? window.bytesPerStep : 0),
                  .address = first * slot.pitch + ringAddressOf(copy.getRing()),
                  .slotBytes = wave.i32(stepsPerSpan == 1 ? slot.bytes : 0),
                  .spanMask = wave.i32(stepsPerSpan - 1),
                  .spanBytes = wave.i32(stepsPerSpan == 1 ? 0 : slot.bytes),
                  .partners = partnersOf(wave, tile.side),
                  .planesInTile = wave.i32(1),
                  .planes = wave.i32(1),
                  .planesPerStep = wave.i32(0),
                  .planeStride = wave.i64(0),
                  .shape = {lines, slot.lineBytes, slot.pitch - slot.lineBytes}};
  if (rows.order == RowOrder::Paired)
    addUpRows(wave, request, tile, window, rows.distance, first);
  return request;
}

/// Each turn goes to the same number of consecutive waves. Operands come first, which spreads them
/// over both pairs of SIMDs, and they get the turns that are left over.
SmallVector<CopyOp> dealTurns(ArrayRef<CopyOp> group) {
  SmallVector<CopyOp> turns;
  for (const bool scales : {false, true})
    llvm::copy_if(group, std::back_inserter(turns), [&](CopyOp copy) {
      return copy.getRing().getType().getTile().isFactor() == scales;
    });
  turns.append(
      SmallVector<CopyOp>(ArrayRef(turns).take_front(std::bit_ceil(group.size()) - group.size())));
  return turns;
}

} // namespace

void distributeMovedCopies(AmdWave &wave, CopyOp first) {
  const SmallVector<CopyOp> turns = dealTurns(first.getGroup());
  const int turnCount = static_cast<int>(turns.size());
  const int wavesPerTurn = wave.kernel.config.waves() / turnCount;
  SmallVector<Request> requests;
  SmallVector<int> otherTiles;
  for (auto [index, copy] : llvm::enumerate(turns)) {
    const int before = static_cast<int>(llvm::count(ArrayRef(turns).take_front(index), copy));
    requests.push_back(requestFor(wave, copy, wave.id % wavesPerTurn + before * wavesPerTurn,
                                  static_cast<int>(llvm::count(turns, copy)) * wavesPerTurn));
    if (const auto [lines, bytes, pad] = requests.back().shape; index > 0)
      otherTiles.append({lines, bytes, pad});
  }
  const Int turn = wave.id / wavesPerTurn;
  auto own = [&](Value Request::*field) {
    Value chosen = requests.front().*field;
    for (int index = 1; index < turnCount; ++index)
      if (!isEqualConstantIntOrValue(requests[index].*field, chosen))
        chosen = arith::SelectOp::create(wave, turn.equals(index), requests[index].*field, chosen);
    return wave(chosen);
  };

  Int step = wave(first.getStep()) + first.getAhead();
  const Int live = step < wave(first.getUntil());
  Int address = own(&Request::address) +
                wave.slotOf(first.getRing().getType(), first.getStep(), first.getAhead()) *
                    own(&Request::slotBytes);
  Value due;
  for (const CopyOp copy : turns) {
    const ScaleSlot slot = spansOf(wave, copy);
    if (slot.stepsPerSpan == 1)
      continue;
    address = address + step / slot.stepsPerSpan % slot.spans * own(&Request::spanBytes);
    const Int inSpan = step & own(&Request::spanMask);
    // A loop may start in the middle of a span, which its first copy then fetches all the same.
    if (first.getAhead() == 0)
      step = step - inSpan;
    else
      due = inSpan.equals(0);
    break;
  }
  const Int stride = own(&Request::stride), linesDone = step * own(&Request::linesPerStep);
  const Int planeStride = own(&Request::planeStride),
            planesDone = step * own(&Request::planesPerStep);
  const Int offset = own(&Request::offset) + (step * own(&Request::bytesPerStep)).wide() +
                     linesDone.wide() * stride.wide() + planesDone.wide() * planeStride;
  const Int lines = live.select(own(&Request::lines) - linesDone, 0);
  const Int bytes = own(&Request::width) - step * own(&Request::widthPerStep);
  const Value base = own(&Request::base), partners = own(&Request::partners);
  std::array<Value, 3> planes;
  if (!isZeroInteger(static_cast<Value>(planeStride)))
    planes = {own(&Request::planesInTile), own(&Request::planes) - planesDone, planeStride};
  const TensorCopyOp::Shape shape = requests.front().shape;
  TensorCopyOp::create(
      wave, /*store=*/false, base, offset, stride, lines, bytes, address, shape.lines, shape.bytes,
      shape.pad, isZeroInteger(partners) ? nullptr : partners,
      turnCount > 1 ? wave.getDenseI32ArrayAttr(otherTiles) : nullptr,
      turnCount > 1 ? static_cast<Value>(turn) : nullptr, due, planes[0], planes[1], planes[2]);
}

} // namespace tilegemm::tile
