// Scales, from global memory into rings.
#include "../Distribute/Window.h"
#include "AmdWave.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

struct ScaleGather {
  AmdWave &wave;
  ViewOp view;
  StagedTile tile;
  ScaleSlot slot;
  ScaleWindow window;
  Int address;

  int blocksPerStep() const { return tile.k / tile.kBlock; }
  Int blocks() { return wave(view.getColumns()).ceilDiv(tile.kBlock); }
  Int firstBlock() { return wave(view.getColumn()) / tile.kBlock; }

  /// The first row and block of the unit that this lane fetches in instruction `index`.
  std::pair<Int, Int> unitPlace(int index) const {
    const Int unit = wave.unitInRun(index, slot.instructions);
    if (!slot.pairsRows)
      return {unit / slot.unitsAlongK * slot.rowsPerEntry,
              unit % slot.unitsAlongK * slot.blocksPerUnit};
    const int groups = wave.target.laneGroups();
    const Int record = unit / wave.target.waveSize;
    const int recordsAlongK = slot.unitsAlongK / groups;
    return {record / recordsAlongK * kPairedRows + wave.rowInAtom(),
            record % recordsAlongK * (groups * slot.blocksPerUnit) + wave.laneGroup()};
  }

  void throughBuffer(Int step, Int live) {
    const Int done = step * blocksPerStep();
    const auto [start, advance] = window.stepPlace(firstBlock(), done);
    wave.copyByLanes({view.getBase(), start, wave.i32(kWidestBound), live, advance, address,
                      slot.instructions, slot.unitBytes},
                     [&](int run) -> std::pair<Int, Value> {
                       const auto [row, block] = unitPlace(run);
                       const auto [index, exists] = window.row(row);
                       const Int offset = exists.select(
                           window.laneOffset(index) + window.blockOffset(block), kMaskedOffset);
                       if (!tile.mayEndInsideStep)
                         return {offset, nullptr};
                       return {offset, block < blocks() - done};
                     });
  }

  /// Fetches the share of the rows that is due in `step`, for the first span that starts at or
  /// after it. The step may be negative.
  void pieceOfSpan(Int step, Int until, bool mayPrecedeK, int ringAddress) {
    const int steps = slot.stepsPerSpan, pieces = slot.spans * steps, rows = tile.rows / steps;
    const Int position = step + (steps - 1);
    const Int firstStep = position.roundDown(steps), firstRow = position % steps * rows;
    const Int done = (mayPrecedeK ? firstStep.atLeast(0) : firstStep) * blocksPerStep();
    // A piece lies within the gates or within the up rows, so its own rows follow each other.
    const bool isPaired = window.order == RowOrder::Paired;
    const Int firstIndex = isPaired ? window.row(firstRow).index : firstRow;
    const Int rowsLeft = firstStep.isBelow(until).select(
        window.rows - (isPaired ? firstRow % window.run : firstRow), 0);
    // Where the view has blocks of rows, the offsets of a piece and of a row in it do not add.
    const bool adds = view.getType().getRowBlock() == 1;
    const auto [start, advance] = window.stepPlace(firstBlock(), done);
    // Waves that have nothing to fetch write their zeros behind the ring's last piece.
    const int pieceBytes = slot.units * slot.unitPitch;
    const Int needed = wave.id < slot.units / (slot.instructions * wave.target.waveSize);
    const Int shared =
        (mayPrecedeK ? position + pieces : position) % pieces * needed.select(pieceBytes, 0) +
        needed.select(ringAddress, ringAddress + (pieces - 1) * pieceBytes);
    const std::optional<int64_t> k = getConstantIntValue(view.getColumns());
    wave.copyByLanes(
        {view.getBase(), start, wave.i32(kWidestBound), wave.constant(wave.getI1Type(), 1),
         adds ? advance + window.laneOffset(firstIndex) : advance, shared, slot.instructions,
         slot.unitBytes},
        [&](int run) -> std::pair<Int, Value> {
          const Int unit = wave.unitInRun(run, slot.instructions);
          const Int row = unit / (steps * slot.unitsAlongK);
          const Int block = unit % (steps * slot.unitsAlongK) * slot.blocksPerUnit;
          Int inside = needed.select(row, tile.rows) < rowsLeft;
          if (!k || *k % (int64_t{steps} * tile.k) != 0)
            inside = inside & (block < blocks() - done);
          return {window.laneOffset(adds ? row : firstIndex + row) + window.blockOffset(block),
                  inside};
        });
  }

  /// The first copy of a loop also stands for those that earlier steps would have made.
  void bySpans(CopyOp copy, Int step) {
    const int before = slot.stepsPerSpan - 1;
    const int first = copy.getAhead() != 0            ? 0
                      : isZeroInteger(copy.getStep()) ? -before
                                                      : -2 * before;
    for (int offset = first; offset <= 0; ++offset)
      pieceOfSpan(step + offset, wave(copy.getUntil()), offset < -before,
                  ringAddressOf(copy.getRing()));
  }

  /// With no bound to rely on, a lane past the edge fetches the last real scale again. The zeros
  /// that it then scales stay zeros.
  void clamped(Int step) {
    const Int lastBlock = (blocks() - 1).atLeast(0);
    const Int done = step.atMost(lastBlock / blocksPerStep()) * blocksPerStep();
    const Int valid = (window.rows > 0) & (blocks() > 0);
    const Int start = window.tileOffset(firstBlock() + done);
    for (int index = 0; index < slot.instructions; ++index) {
      auto [row, block] = unitPlace(index);
      if (tile.mayEndInsideStep)
        block = block.atMost((lastBlock - done).roundDown(slot.blocksPerUnit));
      const auto [wanted, exists] = window.row(row);
      const Int real = window.order == RowOrder::Plain ? row.atMost((window.rows - 1).atLeast(0))
                                                       : exists.select(wanted, 0);
      const Int offset = window.laneOffset(real) + window.blockOffset(block);
      const Int shared = address + wave.unitInRun(index, slot.instructions) * slot.unitPitch;
      // There is no copy of two bytes.
      const int size = slot.unitBytes == 2 ? 1 : slot.unitBytes;
      for (int byte = 0; byte < slot.unitBytes; byte += size) {
        // A gathered row that does not exist is stored as zeros, which another row's NaN would
        // spoil.
        if (window.order == RowOrder::Gathered)
          wave.gatherOrZeros(view.getBase(), start, offset + byte, wave.i32(0), valid & exists,
                             shared + byte, size);
        else
          GatherLdsOp::create(wave, view.getBase(), start, offset + byte, valid, shared + byte,
                              size);
      }
    }
  }
};

} // namespace

void distributeScaleCopy(AmdWave &wave, CopyOp copy) {
  const RingType ring = copy.getRing().getType();
  const StagedTile tile = ring.getStagedTile();
  ScaleGather gather{.wave = wave,
                     .view = matrixOf(copy.getView()),
                     .tile = tile,
                     .slot = scaleSlot(tile, wave.target, wave.kernel.config.waves()),
                     .window = ScaleWindow(wave, copy.getView(), copy.getRow(), tile.rows),
                     .address = wave.slotOffset(ring, copy.getStep(), copy.getAhead()) +
                                ringAddressOf(copy.getRing())};
  const Int step = wave(copy.getStep()) + copy.getAhead();
  if (gather.slot.stepsPerSpan > 1)
    gather.bySpans(copy, step);
  else if (wave.target.copyEngine == CopyEngine::LaneLoads)
    gather.throughBuffer(step, step < wave(copy.getUntil()));
  else
    gather.clamped(step);
}

} // namespace tilegemm::tile
