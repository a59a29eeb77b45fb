#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"

#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_EXPANDINDEXINGPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Enough for the experts of the largest models, so that a scan is one trip to memory.
constexpr int kFirstRoundGroups = 512;
constexpr int kLaterGroupsPerLane = 4;

/// What the body yields for each of `perLane` groups from `first` on.
SmallVector<Builder::Values> weigh(Builder &builder, GroupScanOp scan, Int first, int perLane,
                                   const Target &chip) {
  const Int count = builder(scan.getCount());
  Block *body = scan.getBody();
  // Left to order them, LLVM waits for each load before it starts the next.
  Block::iterator rest = body->begin();
  if (!chip.hasVirtualIsa)
    for (const IndexLoadOp load : body->getOps<IndexLoadOp>())
      rest = std::next(load->getIterator());
  SmallVector<IRMapping> mappings(perLane);
  for (auto [index, mapping] : llvm::enumerate(mappings)) {
    const Int group = first + static_cast<int>(index);
    mapping.map(body->getArgument(0),
                static_cast<Value>(scan.getUnclamped() ? group : group.atMost(count - 1)));
    for (Operation &op : llvm::make_range(body->begin(), rest))
      builder.clone(op, mapping);
  }
  if (rest != body->begin())
    FenceOp::create(builder);

  SmallVector<Builder::Values> groups;
  for (auto [index, mapping] : llvm::enumerate(mappings)) {
    for (Operation &op : llvm::make_range(rest, body->getTerminator()->getIterator()))
      builder.clone(op, mapping);
    Builder::Values &yielded = groups.emplace_back();
    for (const Value value : body->getTerminator()->getOperands())
      yielded.push_back(mapping.lookupOrDefault(value));
    yielded[0] = (first + static_cast<int>(index) < count).select(builder(yielded[0]), 0);
  }
  return groups;
}

/// Weighs the groups from `start` on. Gives where the next round starts, then the scan's results.
Builder::Values scanRound(Builder &builder, GroupScanOp scan, Int start, Int total, int perLane,
                          const Target &chip) {
  const int waveSize = chip.waveSize;
  const Int target = builder(scan.getTarget());
  const Int first = start + builder.integer<LaneIdOp>() * perLane;
  const SmallVector<Builder::Values> groups = weigh(builder, scan, first, perLane, chip);
  SmallVector<Int> ends{builder.i32(0)};
  for (const Builder::Values &group : groups)
    ends.push_back(ends.back() + builder(group.front()));
  const Int through = total + builder.integer<PrefixSumOp>(ends.back());
  const Int laneBefore = through - ends.back();

  // Each lane steps over those of its groups that end at or before the target.
  Builder::Values own = groups.front();
  Int index = builder.i32(0), passed = builder.i32(0);
  for (int next = 1; next < perLane; ++next) {
    const Int stays = (target - laneBefore).isBelow(ends[next]);
    index = stays.select(index, next);
    passed = stays.select(passed, ends[next]);
    for (size_t detail = 1; detail < own.size(); ++detail)
      own[detail] = stays.select(builder(own[detail]), builder(groups[next][detail]));
  }
  const Int finder = builder.integer<FirstLaneOp>(target.isBelow(through));
  const bool wantsTotal = getConstantIntValue(scan.getTarget()) == -1;
  const Int found = wantsTotal ? builder.constant(builder.getI1Type(), 0) : finder < waveSize;
  auto ofFinder = [&](Value value) {
    return builder.integer<ReadLaneOp>(value, finder % waveSize);
  };
  const Int all = builder.integer<ReadLaneOp>(through, builder.i32(waveSize - 1));
  Builder::Values state{start + waveSize * perLane,
                        found.select(ofFinder(first + index), builder(scan.getCount())),
                        found.select(ofFinder(laneBefore + passed), all)};
  for (const Value detail : llvm::drop_begin(own))
    state.push_back(ofFinder(detail));
  return state;
}

/// The first round stands outside the loop, where a second scan of the same groups can share it.
Builder::Values expandScan(Builder &builder, GroupScanOp scan, const Target &chip) {
  const Int count = builder(scan.getCount()), zero = builder.i32(0);
  const int firstGroups =
      std::min(scan.getMostGroups().value_or(kFirstRoundGroups), kFirstRoundGroups);
  Builder::Values state{zero, count, zero};
  state.append(scan.getDetails().size(), zero);
  if (scan.getUnclamped())
    state = scanRound(builder, scan, zero, zero, llvm::divideCeilSigned(firstGroups, chip.waveSize),
                      chip);
  if (!scan.getUnclamped() || scan.getMostGroups() != firstGroups)
    state = builder.loopWhile(
        state,
        [&](ValueRange state) {
          return (builder(state[0]) < count) & builder(state[1]).equals(count);
        },
        [&](ValueRange state) {
          return scanRound(builder, scan, builder(state[0]), builder(state[2]), kLaterGroupsPerLane,
                           chip);
        });
  // Totals that wrapped around may point past the last group.
  state[1] = builder(state[1]).atMost(count);
  state.erase(state.begin());
  return state;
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

Builder::Values expand(Builder &builder, Operation *op, const Target &chip) {
  if (auto scan = dyn_cast<GroupScanOp>(op))
    return expandScan(builder, scan, chip);
  if (auto swizzle = dyn_cast<SwizzleOp>(op))
    return {expandSwizzle(builder, swizzle)};
  if (auto remap = dyn_cast<XcdRemapOp>(op))
    return {remapAcrossDies(builder(remap.getIndex()), builder(remap.getCount()), remap.getDies(),
                            remap.getRun())};
  auto order = cast<TileOrderOp>(op);
  const auto [row, column] = orderInBands(builder(order.getIndex()), builder(order.getRows()),
                                          builder(order.getColumns()), order.getBand());
  return {row, column};
}

class ExpandPattern : public RewritePattern {
public:
  ExpandPattern(StringRef opName, MLIRContext *context, const Target &chip)
      : RewritePattern(opName, /*benefit=*/1, context), chip(chip) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    Builder builder(op);
    builder.setListener(rewriter.getListener());
    rewriter.replaceOp(op, expand(builder, op, chip));
    return success();
  }

private:
  const Target &chip;
};

struct ExpandIndexing : impl::ExpandIndexingPassBase<ExpandIndexing> {
  void runOnOperation() override {
    const Target *chip = targetOf(getOperation());
    if (!chip)
      return;
    RewritePatternSet patterns(&getContext());
    populateExpandIndexingPatterns(patterns, *chip);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace

void populateExpandIndexingPatterns(RewritePatternSet &patterns, const Target &target) {
  for (const StringRef name : {GroupScanOp::getOperationName(), SwizzleOp::getOperationName(),
                               XcdRemapOp::getOperationName(), TileOrderOp::getOperationName()})
    patterns.add<ExpandPattern>(name, patterns.getContext(), target);
}

} // namespace tilegemm::tile
