#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Config/TileOrder.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_EXPANDINDEXINGPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// One round then covers the 256 experts of a large model on a wave of 64 lanes.
constexpr int kGroupsPerLane = 4;

/// The body is always given a real group, so that its loads stay inside the index tensor.
Int weigh(Builder &builder, GroupScanOp scan, Int group) {
  const Int count = builder(scan.getCount());
  IRMapping mapping;
  mapping.map(scan.getBody()->getArgument(0), static_cast<Value>(group.atMost(count - 1)));
  for (Operation &op : scan.getBody()->without_terminator())
    builder.clone(op, mapping);
  const Value weight = mapping.lookupOrDefault(scan.getBody()->getTerminator()->getOperand(0));
  return (group < count).select(builder(weight), 0);
}

/// One round of the scan. The state is the round's first group, the total before it, and the
/// group found or else the count.
Builder::Values scanRound(Builder &builder, GroupScanOp scan, ValueRange state, int waveSize) {
  const Int target = builder(scan.getTarget());
  const Int first = builder(state[0]) + builder.integer<LaneIdOp>() * kGroupsPerLane;
  SmallVector<Int> weights;
  Int own = builder.i32(0);
  for (int index = 0; index < kGroupsPerLane; ++index) {
    weights.push_back(weigh(builder, scan, first + index));
    own = own + weights.back();
  }
  const Int through = builder(state[1]) + builder.integer<PrefixSumOp>(own);

  // Each lane steps over those of its groups that end at or before the target.
  Int group = first, before = through - own, end = before;
  for (const Int weight : weights) {
    end = end + weight;
    const Int holds = target.isBelow(end);
    group = holds.select(group, group + 1);
    before = holds.select(before, end);
  }
  const Int finder = builder.integer<FirstLaneOp>(target.isBelow(through));
  const Int lane = finder.atMost(waveSize - 1);
  const Int count = builder(scan.getCount());
  return {builder(state[0]) + waveSize * kGroupsPerLane, builder.integer<ReadLaneOp>(before, lane),
          (finder < waveSize).select(builder.integer<ReadLaneOp>(group, lane), count)};
}

Builder::Values expandScan(Builder &builder, GroupScanOp scan, int waveSize) {
  const Int count = builder(scan.getCount());
  const Value zero = builder.i32(0);
  const Builder::Values state = builder.loopWhile(
      {zero, zero, scan.getCount()},
      [&](ValueRange state) {
        return (builder(state[0]) < count) & builder(state[2]).equals(count);
      },
      [&](ValueRange state) { return scanRound(builder, scan, state, waveSize); });
  // Totals that wrapped around may point past the last group.
  return {builder(state[2]).atMost(count), state[1]};
}

Int expandSwizzle(Builder &builder, SwizzleOp swizzle) {
  // Bits that move the same distance move together.
  llvm::MapVector<int, int> masks;
  for (auto [index, bit] : llvm::enumerate(swizzle.getBits()))
    if (bit >= 0)
      masks[bit - static_cast<int>(index)] |= 1 << index;
  const Int line = builder(swizzle.getLine());
  Int chunk = builder(swizzle.getChunk());
  for (auto [distance, mask] : masks)
    chunk = chunk ^ ((distance >= 0 ? line >> distance : line << -distance) & mask);
  return chunk;
}

LogicalResult expandIndexing(const Kernel &kernel) {
  kernel.function.walk([&](Operation *op) {
    Builder builder(op);
    Builder::Values results;
    if (auto scan = dyn_cast<GroupScanOp>(op)) {
      results = expandScan(builder, scan, kernel.target.waveSize);
    } else if (auto swizzle = dyn_cast<SwizzleOp>(op)) {
      results = {expandSwizzle(builder, swizzle)};
    } else if (auto remap = dyn_cast<XcdRemapOp>(op)) {
      results = {remapAcrossDies(builder(remap.getIndex()), builder(remap.getCount()),
                                 remap.getDies(), remap.getRun())};
    } else if (auto order = dyn_cast<TileOrderOp>(op)) {
      const auto [row, column] = orderInBands(builder(order.getIndex()), builder(order.getRows()),
                                              builder(order.getColumns()), order.getBand());
      results = {row, column};
    } else {
      return;
    }
    op->replaceAllUsesWith(results);
    op->erase();
  });
  return success();
}

struct ExpandIndexing : impl::ExpandIndexingPassBase<ExpandIndexing> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), expandIndexing)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
