// Scales and bias.
//
// Factors from a ring become, for each block of K, one f32 for each of the lane's rows. Those that
// are loaded stay as stored until they are used, and the wide side's are spread over the lanes, so
// they can wait out the K loop in few registers.
#include "GroupWave.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kFactorBytes = 4;
constexpr int64_t kWidestBound = kMaskedOffset - 1;

/// Addresses the scales of a view's rows.
struct ScaleRows {
  GroupWave &wave;
  ViewOp view;

  Int entry(Int row) {
    const int block = view.getType().getRowBlock();
    return block == kWholeAxis ? wave.i32(0) : row / block;
  }

  Int blockStride() {
    const bool strided = view.getType().getStorage() == Storage::Strided;
    return strided ? wave(view.getStrides().back()).wide() : wave.i64(1);
  }

  Int start(Int block) {
    return wave(view.getOffset()) +
           entry(wave(view.getRow())).wide() * wave(view.getStrides().front()).wide() +
           block.wide() * blockStride();
  }

  Int offsetOf(Int row) {
    const Int first = wave(view.getRow());
    const Int index = view.getType().getRowBlock() == 1 ? row : entry(first + row) - entry(first);
    return index * wave(view.getStrides().front());
  }

  Int exists(Int row) { return row < wave(view.getRows()); }

  Value load(Int from, Int row, Int valid) {
    const Value buffer = BufferOp::create(wave, view.getBase(), from, wave.i32(kWidestBound));
    const Int offset = valid.select(offsetOf(row), kMaskedOffset);
    return BufferLoadOp::create(wave, wave.storedType(view.getType().getElementType()), buffer,
                                offset);
  }
};

bool commitsGathers(FillOp fill) {
  for (Operation *op = fill; op; op = op->getNextNode())
    if (auto commit = dyn_cast<CommitOp>(op))
      return commit.getGathers() && fill.getView().getType().getElementType().isF32();
  return false;
}

ViewOp viewOf(FillOp fill) { return fill.getView().getDefiningOp<ViewOp>(); }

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
  ScaleRows scales{wave, viewOf(fill)};
  const Int step = wave(loop ? loop.getLowerBound() : fill.getStep());
  const Value start = scales.start(wave(scales.view.getColumn()) / tile.kBlock + step * blocks);
  if (!loop)
    return start;
  const Value stride = scales.blockStride() * (wave(loop.getStep()) * blocks).wide();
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
  ScaleRows scales{wave, viewOf(fill)};
  const bool gathers = commitsGathers(fill);
  const StagedTile tile = fill.getRing().getType().getStagedTile();
  const FactorSlot slot = factorSlot(tile);
  const Int ownEntry = wave.lane * run;
  const Int address = wave.slotAddress(fill.getRing(), fill.getSlot()) + ownEntry * kFactorBytes;
  const Int blocks = wave(scales.view.getColumns()).ceilDiv(tile.kBlock);
  const int round = wave.target.waveSize * run;

  for (int first = 0; first < slot.entries; first += round) {
    auto fillRound = [&] {
      const Int row = (ownEntry + first) * slot.rowsPerEntry;
      for (int index = 0; index < slot.blocks; ++index) {
        const Int block = wave(fill.getStep()) * slot.blocks + index;
        const Int from = wave(start) + scales.blockStride() * index;
        // Beyond K the operands are zeros, which only a finite factor leaves alone.
        const Int valid =
            tile.mayEndInsideStep ? scales.exists(row) & (block < blocks) : scales.exists(row);
        const int offset = index * slot.pitch + first * kFactorBytes;
        if (gathers) {
          const Int laneOffset = run == 1 ? scales.offsetOf(row) : ownEntry * kFactorBytes;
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
  return tile.isFactor() && loopOf(fill) && commitsGathers(fill) && tile.getRowBlock() == 1 &&
         tile.getRows() > kernel.target.waveSize;
}

/// Whether the scales are stored by columns, in whole chunks.
Int lieInChunks(ScaleRows scales) {
  GroupWave &wave = scales.wave;
  const Int first = wave.integer<LLVM::PtrToIntOp>(wave.getI64Type(), scales.view.getBase()) +
                    scales.start(wave.i32(0));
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
  for (const FillOp fill : fills) {
    allInChunks = allInChunks & lieInChunks({wave, viewOf(fill)});
    auto stride = dyn_cast<BlockArgument>(viewOf(fill).getStrides().front());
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

void fillFactors(const Kernel &kernel) {
  // Every instruction here delays a multiplying wave. So scales stored by columns go in chunks,
  // and that is decided outside the loop.
  DenseSet<Operation *> chunked;
  for (scf::ForOp loop : kernel.all<scf::ForOp>())
    if (loop.getNumResults() == 0)
      addChunkedVersion(loop, kernel, chunked);
  for (FillOp fill : kernel.all<FillOp>()) {
    if (!fill.getRing().getType().getTile().isFactor())
      continue;
    fillRuns(fill, kernel, chunked.contains(fill) ? kChunkBytes / kFactorBytes : 1);
    fill.erase();
  }
}

Wave::Values readFactors(GroupWave &wave, ReadOp read) {
  const FactorSlot slot = factorSlot(read.getRing().getType().getStagedTile());
  const Int base = wave.slotAddress(read.getRing(), read.getStep());
  const bool tall = wave.isTall(read.getType());
  const Int first = tall ? wave.firstTall() : wave.firstWide();
  const int count = tall ? 2 * wave.layout.atoms : 2 * wave.blocks();
  auto rowOf = [&](int index) {
    return tall ? wave.tallOf({.atom = index / 2, .half = index % 2})
                : GroupWave::wideOf({.block = index / 2, .odd = index % 2});
  };
  // Rows this far from a multiple of it have one entry, wherever the wave starts.
  const int wavePitch = tall ? kRowsPerWave : wave.layout.width;
  const int run = slot.entries == 1 ? slot.rowsPerEntry : std::gcd(wavePitch, slot.rowsPerEntry);
  const Int own = base + (first + (tall ? wave.laneTall() : wave.laneWide())) * kFactorBytes;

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
  return values;
}

Wave::Values loadFactors(GroupWave &wave, LoadOp load) {
  ScaleRows scales{wave, load.getView().getDefiningOp<ViewOp>()};
  const Int from = scales.start(wave.i32(0));
  Wave::Values values;
  auto loadRow = [&](Int row) { values.push_back(scales.load(from, row, scales.exists(row))); };
  if (load.getType().getRowBlock() == kWholeAxis)
    loadRow(wave.i32(0));
  else if (wave.isTall(load.getType()))
    for (int index = 0; index < 2 * wave.layout.atoms; ++index)
      loadRow(wave.firstTall() + wave.laneTall() +
              wave.tallOf({.atom = index / 2, .half = index % 2}));
  else
    for (int first = 0; first < wave.layout.width; first += wave.target.waveSize)
      loadRow(wave.firstWide() + wave.lane + first);
  return values;
}

FactorLookup::FactorLookup(GroupWave &wave, TypedValue<FragType> factor, PiecesOf piecesOf, int k)
    : wave(wave) {
  if (!factor)
    return;
  type = factor.getType();
  pieces = piecesOf(factor);
  if (type.getColumnBlock() != kWholeAxis)
    block = k / type.getColumnBlock();
}

Value FactorLookup::at(Cell cell) {
  if (!type)
    return nullptr;
  const bool tall = wave.isTall(type);
  const int index = tall ? 2 * cell.atom + cell.half : 2 * cell.block + cell.odd;
  if (type.getColumnBlock() != kWholeAxis)
    return pieces[block * 2 * (tall ? wave.layout.atoms : wave.blocks()) + index];

  const bool single = type.getRowBlock() == kWholeAxis;
  Value &value = made[single ? 0 : index];
  if (value)
    return value;
  if (single || tall)
    return value = wave.toF32(pieces[single ? 0 : index]);
  const int row = GroupWave::wideOf(cell), lanes = wave.target.waveSize;
  const Value word = wave.reinterpret(wave.toF32(pieces[row / lanes]), wave.getI32Type());
  const Value moved = ShuffleOp::create(wave, word, wave.laneWide() + row % lanes);
  return value = wave.reinterpret(moved, wave.getF32Type());
}

} // namespace tilegemm::tile
