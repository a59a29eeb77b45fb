// Scales that vary along K, into their rings and out of them. In a slot they are f32, but for
// those of PackedScales.cpp.
#include "../Distribute/Window.h"
#include "GroupWave.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kFactorBytes = 4;

ScaleWindow windowOf(GroupWave &wave, FillOp fill) {
  return {wave, fill.getView(), 0, fill.getRing().getType().getTile().getRows()};
}

/// The commit that follows a fill.
CommitOp commitOf(FillOp fill) {
  for (Operation *op = fill; op; op = op->getNextNode())
    if (auto commit = dyn_cast<CommitOp>(op))
      return commit;
  return nullptr;
}

/// Other types must pass through registers, where they become f32.
bool isGathered(FillOp fill) {
  return commitOf(fill) && !commitOf(fill).getBytes() &&
         fill.getView().getType().getElementType().isF32();
}

/// The loop that counts the fill's steps, if it has one that leaves its view alone.
scf::ForOp loopOf(FillOp fill) {
  auto loop = dyn_cast<scf::ForOp>(fill->getParentOp());
  const bool counts = loop && fill.getStep() == loop.getInductionVar() &&
                      loop.isDefinedOutsideOfLoop(fill.getView());
  return counts ? loop : nullptr;
}

/// The offset of the step's first block. A loop carries it, which saves a wide multiplication.
Value startOfStep(FillOp fill, const Kernel &kernel) {
  const StagedTile tile = fill.getRing().getType().getStagedTile();
  const int blocks = factorSlot(tile).blocks;
  scf::ForOp loop = loopOf(fill);
  GroupWave wave(loop ? loop.getOperation() : fill, kernel);
  ScaleWindow scales = windowOf(wave, fill);
  const Int step = wave(loop ? loop.getLowerBound() : fill.getStep());
  const Value start =
      scales.tileOffset(wave(scales.view.getColumn()) / tile.kBlock + step * blocks);
  if (!loop)
    return start;
  const Value stride = scales.blockOffset((wave(loop.getStep()) * blocks).wide());
  IRRewriter rewriter(loop);
  auto next = [&](OpBuilder &builder, Location location, ArrayRef<BlockArgument> carried) {
    return SmallVector<Value>{arith::AddIOp::create(builder, location, carried.front(), stride)};
  };
  return loop
      .replaceWithAdditionalYields(rewriter, start, /*replaceInitOperandUsesInLoop=*/false, next)
      ->getRegionIterArgs()
      .back();
}

/// Each lane fetches `run` entries at once.
void fillRuns(FillOp fill, const Kernel &kernel, int run) {
  const Value start = startOfStep(fill, kernel);
  GroupWave wave(fill, kernel);
  ScaleWindow scales = windowOf(wave, fill);
  const bool gathers = isGathered(fill);
  const StagedTile tile = fill.getRing().getType().getStagedTile();
  const FactorSlot slot = factorSlot(tile);
  const Int ownEntry = wave.lane * run;
  const Int address = wave.slotAddress(fill.getRing(), fill.getSlot()) + ownEntry * kFactorBytes;
  const Int blocks = wave(scales.view.getColumns()).ceilDiv(tile.kBlock);
  const int round = wave.target.waveSize * run;

  for (int first = 0; first < slot.entries; first += round) {
    auto fillRound = [&] {
      const auto [row, exists] = scales.row((ownEntry + first) * slot.rowsPerEntry);
      for (int index = 0; index < slot.blocks; ++index) {
        const Int block = wave(fill.getStep()) * slot.blocks + index;
        const Int from = wave(start) + scales.blockOffset(wave.i64(index));
        // Beyond K the operands are zeros, which only a finite factor leaves alone.
        const Int valid = tile.mayEndInsideStep ? exists & (block < blocks) : exists;
        const int offset = index * slot.pitch + first * kFactorBytes;
        if (gathers) {
          const Int laneOffset = run == 1 ? scales.laneOffset(row) : ownEntry * kFactorBytes;
          const Int roundStart = from + (run == 1 ? 0 : first * kFactorBytes);
          GatherLdsOp::create(wave, scales.view.getBase(), roundStart, laneOffset, valid,
                              address + offset, run * kFactorBytes);
        } else {
          SharedWriteOp::create(wave, wave.toF32(scales.load(from, row, valid)), address, offset);
        }
      }
    };
    if (first + round <= slot.entries)
      fillRound();
    else
      wave.when(ownEntry < slot.entries - first, fillRound);
  }
}

bool mayGoInChunks(FillOp fill, const Kernel &kernel) {
  const FragType tile = fill.getRing().getType().getTile();
  return tile.isFactor() && loopOf(fill) && isGathered(fill) && tile.getRowBlock() == 1 &&
         rowOrderOf(fill.getView()) == RowOrder::Plain && tile.getRows() > kernel.target.waveSize;
}

/// Whether the scales are stored by columns, in whole chunks.
Int lieInChunks(ScaleWindow scales) {
  Wave &wave = scales.wave;
  const Int first = wave.integer<LLVM::PtrToIntOp>(wave.getI64Type(), scales.view.getBase()) +
                    scales.tileOffset(wave.i32(0));
  const Int offsets = first.toWidth(32) | wave(scales.view.getStrides().back()) |
                      wave(scales.view.getRows()) * kFactorBytes;
  return (offsets % kChunkBytes).equals(0) &
         wave(scales.view.getStrides().front()).equals(kFactorBytes);
}

/// Adds a copy of `loop` that runs when its scales lie in chunks, and lists that copy's fills.
void addChunkedVersion(scf::ForOp loop, const Kernel &kernel, DenseSet<Operation *> &chunked) {
  auto suitable = [&](scf::ForOp version) {
    return llvm::filter_to_vector(version.getOps<FillOp>(),
                                  [&](FillOp fill) { return mayGoInChunks(fill, kernel); });
  };
  const auto fills = suitable(loop);
  if (fills.empty())
    return;
  GroupWave wave(loop, kernel);
  Int allInChunks = wave.constant(wave.getI1Type(), 1);
  gpu::GPUFuncOp function = kernel.function;
  for (FillOp fill : fills) {
    allInChunks = allInChunks & lieInChunks(windowOf(wave, fill));
    auto stride = dyn_cast<BlockArgument>(matrixOf(fill.getView()).getStrides().front());
    if (stride && stride.getOwner() == &function.front())
      function.setArgAttr(stride.getArgNumber(), kQuickStrideAttr,
                          wave.getI32IntegerAttr(kFactorBytes));
  }
  auto versions = scf::IfOp::create(wave, allInChunks, /*withElseRegion=*/true);
  wave.setInsertionPointToStart(versions.thenBlock());
  for (const FillOp fill : suitable(cast<scf::ForOp>(wave.clone(*loop))))
    chunked.insert(fill);
  loop->moveBefore(versions.elseYield());
}

} // namespace

void fillScales(const Kernel &kernel) {
  // Every instruction here delays a multiplying wave. So scales stored by columns go in chunks,
  // and that is decided outside the loop.
  DenseSet<Operation *> chunked;
  for (scf::ForOp loop : kernel.all<scf::ForOp>())
    if (loop.getNumResults() == 0)
      addChunkedVersion(loop, kernel, chunked);
  for (FillOp fill : kernel.all<FillOp>()) {
    if (!fill.getRing().getType().getTile().isFactor())
      continue;
    const bool isPacked = staysPacked(fill.getRing().getType().getTile(), kernel);
    if (isPacked) {
      const Value start = startOfStep(fill, kernel);
      GroupWave wave(fill, kernel);
      fillPacked(wave, fill, wave(start));
    } else {
      fillRuns(fill, kernel, chunked.contains(fill) ? kChunkBytes / kFactorBytes : 1);
    }
    if (isPacked || (isGathered(fill) && !commitOf(fill).getGathers())) {
      Builder builder(fill);
      ExpectGathersOp::create(builder, fill.getPipe());
    }
  }
}

Wave::Values readScales(GroupWave &wave, ReadOp read) {
  if (staysPacked(read.getRing().getType().getTile(), wave.kernel))
    return readPacked(wave, read);
  const FactorSlot slot = factorSlot(read.getRing().getType().getStagedTile());
  const Int base = wave.slotAddress(read.getRing(), read.getStep());
  const bool tall = wave.isTall(read.getType());
  const int spacing = wave.readsPairs ? 2 : 1;
  const Int first = tall ? wave.firstTall() * spacing : wave.firstWide();
  const int count = tall ? 2 * wave.layout.atoms : 2 * wave.blocks();
  auto rowOf = [&](int index) {
    return tall ? wave.operandRowOf({.atom = index / 2, .half = index % 2})
                : GroupWave::wideOf({.block = index / 2, .odd = index % 2});
  };
  // Rows this far from a multiple of it have one entry, wherever the wave starts.
  const int wavePitch = tall ? kRowsPerWave * spacing : wave.layout.width;
  const int run = slot.entries == 1 ? slot.rowsPerEntry : std::gcd(wavePitch, slot.rowsPerEntry);
  const Int own =
      base + (first + (tall ? wave.laneTall() * spacing : wave.laneWide())) * kFactorBytes;

  Wave::Values values;
  for (int block = 0; block < slot.blocks; ++block) {
    for (int index = 0; index < count; ++index) {
      const int row = rowOf(index), offset = block * slot.pitch;
      if (index > 0 && row / run == rowOf(index - 1) / run) {
        values.push_back(Value(values.back()));
      } else if (slot.rowsPerEntry > 1) {
        const Int entry = slot.entries == 1 ? wave.i32(0) : (first + row) / slot.rowsPerEntry;
        values.push_back(
            SharedReadOp::create(wave, wave.getF32Type(), base + entry * kFactorBytes, offset));
      } else if (tall) {
        values.push_back(
            SharedReadOp::create(wave, wave.getF32Type(), own, offset + row * kFactorBytes));
      } else {
        const Value pair = SharedReadOp::create(wave, VectorType::get(2, wave.getF32Type()), own,
                                                offset + row * kFactorBytes);
        values.append({wave.slice(pair, 0, 1), wave.slice(pair, 1, 1)});
        ++index;
      }
    }
  }
  // They were read block by block, but a fragment has the blocks of one row together.
  Wave::Values byRow;
  for (int index = 0; index < count; ++index)
    for (int block = 0; block < slot.blocks; ++block)
      byRow.push_back(values[block * count + index]);
  return byRow;
}

} // namespace tilegemm::tile
