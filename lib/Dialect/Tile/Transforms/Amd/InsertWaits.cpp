#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

#include <array>

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_INSERTWAITSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

enum Counter : uint8_t { Copies, Tensors, Shared, CounterCount };

/// Follows one wave through the block that holds a pipelined loop.
class WaitFinder {
public:
  explicit WaitFinder(const Kernel &kernel) : kernel(kernel) {}

  LogicalResult run(scf::ForOp loop) {
    Block *block = loop->getBlock();
    const Block::iterator position = loop->getIterator();
    for (Block *ops : {block, loop.getBody()})
      for (BarrierOp barrier : ops->getOps<BarrierOp>())
        if (barrier.getScope() == BarrierScope::Signal || barrier.getScope() == BarrierScope::Wait)
          return barrier.emitOpError("is half of a barrier; allowed while waits are derived: whole "
                                     "ones, which tile-interleave splits later");
    if (failed(follow({block->begin(), position}, 0)))
      return failure();
    // Enough for every slot to be refilled, so that each barrier has met its worst case.
    for (int step = 0; step < kernel.config.buffers + 2; ++step)
      if (failed(follow(loop.getBody()->without_terminator(), step)))
        return failure();

    for (Operation &op : llvm::make_range(position, block->end())) {
      auto barrier = dyn_cast<BarrierOp>(op);
      if (!barrier || barrier.getScope() != BarrierScope::Workgroup)
        continue;
      for (const Counter counter : {Copies, Tensors, Shared})
        if (issued[counter] > 0)
          waits[barrier][counter] = 0;
      break;
    }
    insertWaits();
    return success();
  }

private:
  using Counts = std::array<int, CounterCount>;

  /// An access, by its place in its counter's order.
  struct Access {
    Counter counter = Shared;
    int issued = 0;
  };

  struct PassedBarrier {
    BarrierOp op;
    Counts issued;
    int lateCount; ///< Barriers that the late half has passed, this one included.
  };

  struct Slot {
    int step = -1;
    Access copy;
    std::optional<Access> lastRead;
  };

  LogicalResult follow(llvm::iterator_range<Block::iterator> ops, int step) {
    for (Operation &op : ops) {
      if (auto barrier = dyn_cast<BarrierOp>(op))
        pass(barrier);
      if (auto copy = dyn_cast<CopyOp>(op); copy && failed(visit(copy, step + copy.getAhead())))
        return failure();
      if (auto read = dyn_cast<ReadOp>(op); read && failed(visit(read, step + read.getAhead())))
        return failure();
    }
    return success();
  }

  void pass(BarrierOp barrier) {
    const BarrierScope scope = barrier.getScope();
    earlyCount += scope == BarrierScope::Workgroup || scope == BarrierScope::EarlyHalf;
    lateCount += scope == BarrierScope::Workgroup || scope == BarrierScope::LateHalf;
    if (scope == BarrierScope::Workgroup)
      barriers.push_back({barrier, issued, lateCount});
  }

  Slot &slotOf(TypedValue<RingType> ring, int step) {
    return slots[{ring, step % ring.getType().getDepth()}];
  }

  LogicalResult visit(CopyOp copy, int step) {
    Slot &slot = slotOf(copy.getRing(), step);
    if (slot.lastRead && failed(await(*slot.lastRead)))
      return copy.emitOpError("refills a slot that other waves may still be reading");
    const StagedTile tile = copy.getRing().getType().getStagedTile();
    const Counter counter = isMoved(tile, kernel.target) ? Tensors : Copies;
    if (!copy.getJoined())
      issued[counter] += copyInstructions(tile, kernel.target, kernel.config.waves());
    slot = {.step = step, .copy = {counter, issued[counter]}};
    return success();
  }

  LogicalResult visit(ReadOp read, int step) {
    Slot &slot = slotOf(read.getRing(), step);
    if (slot.step != step)
      return read.emitOpError() << "wants step " << step << " from a slot that holds "
                                << (slot.step < 0 ? "nothing" : concat("step ", slot.step));
    if (failed(await(slot.copy)))
      return read.emitOpError("reads a slot that other waves may still be filling");
    slot.lastRead = Access{Shared, ++issued[Shared]};
    return success();
  }

  /// Makes sure that every wave's `access` is complete by now, even for a wave in the early half.
  LogicalResult await(Access access) {
    for (const PassedBarrier &barrier : llvm::reverse(barriers)) {
      if (barrier.lateCount > earlyCount)
        continue;
      const int later = barrier.issued[access.counter] - access.issued;
      if (later < 0)
        break;
      // LLVM may merge reads, so their number is not known here.
      const int count = access.counter == Shared ? 0 : later;
      std::optional<int> &wait = waits[barrier.op][access.counter];
      wait = std::min(wait.value_or(count), count);
      return success();
    }
    return failure();
  }

  void insertWaits() {
    for (auto &[barrier, counts] : waits) {
      Builder builder(barrier);
      auto attribute = [&](std::optional<int> count) {
        return count ? builder.getI32IntegerAttr(std::min(*count, kernel.target.maxCopiesInFlight))
                     : nullptr;
      };
      WaitCountOp::create(builder, attribute(counts[Copies]), attribute(counts[Tensors]),
                          attribute(counts[Shared]));
    }
  }

  const Kernel &kernel;
  Counts issued{};
  int earlyCount = 0;
  int lateCount = 0;
  SmallVector<PassedBarrier> barriers;
  DenseMap<std::pair<Value, int>, Slot> slots;
  llvm::MapVector<Operation *, std::array<std::optional<int>, CounterCount>> waits;
};

LogicalResult insertWaits(const Kernel &kernel) {
  for (scf::ForOp loop : kernel.all<scf::ForOp>())
    if (!loop.getOps<CopyOp>().empty() && loop.getOps<WaitCountOp>().empty() &&
        failed(WaitFinder(kernel).run(loop)))
      return failure();
  return success();
}

struct InsertWaits : impl::InsertWaitsPassBase<InsertWaits> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Amd, insertWaits)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
