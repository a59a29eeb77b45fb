#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_INTERLEAVEPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Matrix instructions between one and the first use of its result.
constexpr size_t kResultLag = 2;
constexpr int kBankRegisters = 256;
constexpr size_t kBankedBursts = 2;

bool isMemoryInstruction(Operation *op) {
  return isa<SharedReadOp, BufferLoadLdsOp, GatherLdsOp, TensorCopyOp>(op);
}

/// Ops that are free to move within a phase.
bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() &&
         (isMemoryInstruction(op) || isMemoryEffectFree(op));
}

using Ops = SmallVector<Operation *>;

/// Reorders a loop's phases one after another.
class Interleaver {
public:
  explicit Interleaver(bool inBursts) : inBursts(inBursts) {}

  /// Moves the phase's ops in front of `phaseEnd`, in their new order.
  void run(ArrayRef<Operation *> ops, Operation *phaseEnd) {
    end = phaseEnd;
    waiting.insert(ops.begin(), ops.end());
    Ops multiplies, memory, others;
    DenseMap<Operation *, size_t> followed;
    const size_t first = followers.size();
    for (Operation *op : ops) {
      if (isa<ScaledMmaOp>(op)) {
        followed[op] = followers.size();
        followers.emplace_back();
        multiplies.push_back(op);
      } else if (isMemoryInstruction(op)) {
        memory.push_back(op);
      } else if (const std::optional<size_t> multiply = lastNeeded(op, followed)) {
        followed[op] = *multiply;
        followers[*multiply].push_back(op);
      } else {
        others.push_back(op);
      }
    }
    spread(multiplies, memory, first);
    for (Operation *op : memory) {
      // Reads go first, so that starting the copies hides their latency.
      if (waiting.contains(op) && !isa<SharedReadOp>(op) &&
          isa_and_nonnull<SharedReadOp>(end->getPrevNode()))
        fence();
      emit(op);
    }
    // Arithmetic that is still owed fits best where this wave has no multiplies of its own.
    if (multiplies.empty() && !memory.empty())
      finish(end);
    // What needs the last read comes first, so that one wait serves all.
    for (Operation *op : llvm::reverse(others))
      emit(op);
  }

  /// Emits all the arithmetic that is still owed.
  void finish(Operation *before) {
    end = before;
    if (finished < followers.size())
      fence();
    emitFollowers(followers.size());
  }

private:
  static std::optional<size_t> lastNeeded(Operation *op,
                                          const DenseMap<Operation *, size_t> &followed) {
    std::optional<size_t> latest;
    for (const Value operand : op->getOperands())
      if (auto found = followed.find(operand.getDefiningOp()); found != followed.end())
        latest = std::max(latest.value_or(0), found->second);
    return latest;
  }

  void spread(ArrayRef<Operation *> multiplies, ArrayRef<Operation *> memory, size_t first) {
    // Reads finish early, since the next phase starts by using them.
    const size_t span = std::max<size_t>(multiplies.size() * 3 / 4, 1);
    const size_t burst = inBursts ? memory.size() / kBankedBursts + 1 : 1;
    for (auto [index, multiply] : llvm::enumerate(multiplies)) {
      emit(multiply);
      fence();
      if (first + index >= kResultLag)
        emitFollowers(first + index - kResultLag + 1);
      const size_t even = llvm::divideCeil((index + 1) * memory.size(), span);
      emitAll(memory.take_front(llvm::alignTo(even, burst)));
      fence();
    }
  }

  void fence() {
    Builder builder(end);
    if (!isa_and_nonnull<FenceOp>(end->getPrevNode()))
      FenceOp::create(builder);
  }

  void emitFollowers(size_t count) {
    for (; finished < count; ++finished)
      emitAll(followers[finished]);
  }

  /// Moves `op` to the end of the phase, behind whatever it needs.
  void emit(Operation *op) {
    if (!waiting.erase(op))
      return;
    for (const Value operand : op->getOperands())
      emit(operand.getDefiningOp());
    op->moveBefore(end);
  }

  void emitAll(ArrayRef<Operation *> some) {
    for (Operation *op : some)
      emit(op);
  }

  bool inBursts;
  Operation *end = nullptr;
  DenseSet<Operation *> waiting;
  SmallVector<Ops> followers; ///< For each multiply so far, the arithmetic on its result.
  size_t finished = 0;
};

/// A multiply that needs a read of its own phase would pull that read ahead of the others, and
/// counted waits rely on the order of memory instructions.
bool needsOwnReads(ArrayRef<Operation *> ops) {
  DenseSet<Operation *> fromReads;
  for (Operation *op : ops) {
    const bool depends = llvm::any_of(
        op->getOperands(), [&](Value value) { return fromReads.contains(value.getDefiningOp()); });
    if (depends && isa<ScaledMmaOp>(op))
      return true;
    if (depends || isa<SharedReadOp>(op))
      fromReads.insert(op);
  }
  return false;
}

LogicalResult interleave(const Kernel &kernel) {
  // Where registers come in banks, each change between kinds of instruction costs one more.
  const bool banked = kernel.target.addressableRegisters > kBankRegisters;
  for (scf::ForOp loop : kernel.all<scf::ForOp>()) {

    if (loop.getOps<ScaledMmaOp>().empty())
      continue;
    Interleaver interleaver(banked);
    Ops phase;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*loop.getBody()))) {
      if (isMovable(op)) {
        phase.push_back(op);
        continue;
      }
      if (needsOwnReads(phase))
        interleaver.finish(phase.front());
      else
        interleaver.run(phase, op);
      if (!isa<BarrierOp, WaitCountOp, FenceOp, PriorityOp>(op))
        interleaver.finish(op);
      phase.clear();
    }
  }
  return success();
}

struct Interleave : impl::InterleavePassBase<Interleave> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), interleave)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
