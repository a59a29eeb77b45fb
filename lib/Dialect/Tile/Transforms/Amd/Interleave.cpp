#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_INTERLEAVEPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Matrix instructions between one and the first use of its result.
constexpr size_t kResultLag = 2;
/// What fits beside a matrix instruction, on a chip that issues in every cycle.
constexpr size_t kSlotsPerGap = 4;
/// Matrix instructions in front of each half of a barrier.
constexpr size_t kBarrierCover = 2;

bool isMemoryInstruction(Operation *op) {
  return isa<SharedReadOp, BufferLoadLdsOp, GatherLdsOp, TensorCopyOp>(op);
}

/// Ops that are free to move within a phase.
bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() &&
         (isMemoryInstruction(op) || isMemoryEffectFree(op) || readsOnlyActiveLanes(op));
}

/// Whether the op is integer arithmetic on values that all lanes share, as far as a short search
/// can tell.
bool isScalarArithmetic(Operation *op, int depth = 0) {
  constexpr int kMaxDepth = 6;
  if (!isa<arith::ArithDialect>(op->getDialect()) || !op->getResult(0).getType().isInteger())
    return false;
  return depth == kMaxDepth || llvm::all_of(op->getOperands(), [&](Value operand) {
           Operation *source = operand.getDefiningOp();
           return !source || isa<WaveIdOp, WorkgroupIdOp>(source) ||
                  isScalarArithmetic(source, depth + 1);
         });
}

/// The first phase has gaps to spare, and the others can then start without a delay.
void gatherScalarArithmetic(scf::ForOp loop) {
  Operation *front = &loop.getBody()->front();
  for (Operation &op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
    const bool isReady = llvm::all_of(op.getOperands(), [&](Value operand) {
      Operation *source = operand.getDefiningOp();
      return !source || source->getBlock() != op.getBlock() || source->isBeforeInBlock(front);
    });
    if (!isReady || !isScalarArithmetic(&op))
      continue;
    if (&op == front)
      front = op.getNextNode();
    else
      op.moveBefore(front);
  }
}

using Ops = SmallVector<Operation *>;

/// Reorders a loop's phases one after another.
class Interleaver {
public:
  explicit Interleaver(bool banked) : banked(banked) {}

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
    if (banked && !multiplies.empty())
      spreadInBanks(multiplies, memory, others, first);
    else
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
    for (auto [index, multiply] : llvm::enumerate(multiplies)) {
      emitMultiply(multiply, first + index);
      emitAll(memory.take_front(llvm::divideCeil((index + 1) * memory.size(), span)));
      fence();
    }
  }

  /// Reads of operands share the multiplies' banks, so they fill the first gaps. Whatever needs
  /// other banks goes in front of the phase, where the mode changes anyway.
  void spreadInBanks(ArrayRef<Operation *> multiplies, ArrayRef<Operation *> memory,
                     ArrayRef<Operation *> others, size_t first) {
    Ops fillers, scales, copies;
    for (Operation *op : memory) {
      auto read = dyn_cast<SharedReadOp>(op);
      (!read ? copies : isa<VectorType>(read.getType()) ? fillers : scales).push_back(op);
    }
    for (Operation *read : fillers)
      emit(read->getOperand(0).getDefiningOp());
    fence();
    emitAll(scales);
    fence();
    llvm::copy_if(others, std::back_inserter(fillers),
                  [&](Operation *op) { return waiting.contains(op) && isScalarArithmetic(op); });
    const size_t perGap =
        std::max(kSlotsPerGap, llvm::divideCeil(fillers.size(), multiplies.size()));
    ArrayRef<Operation *> rest = fillers, copiesLeft = copies;
    for (auto [index, multiply] : llvm::enumerate(multiplies)) {
      emitMultiply(multiply, first + index);
      ArrayRef<Operation *> &source = rest.empty() ? copiesLeft : rest;
      const size_t count = std::min(rest.empty() ? 1 : perGap, source.size());
      emitAll(source.take_front(count));
      source = source.drop_front(count);
      fence();
    }
  }

  void emitMultiply(Operation *multiply, size_t number) {
    emit(multiply);
    fence();
    if (number >= kResultLag)
      emitFollowers(number - kResultLag + 1);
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

  bool banked;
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

/// Moves `op` in front of `place`, with whatever it needs from behind there.
void hoist(Operation *op, Operation *place) {
  if (!op || op->getBlock() != place->getBlock() || op->isBeforeInBlock(place))
    return;
  for (const Value operand : op->getOperands())
    hoist(operand.getDefiningOp(), place);
  op->moveBefore(place);
}

/// Multiplies of the next phase keep the matrix unit busy while the wave waits for its own reads,
/// and then for the other waves.
void splitBarrier(BarrierOp barrier) {
  Ops next;
  for (Operation *op = barrier->getNextNode(); isMovable(op); op = op->getNextNode())
    next.push_back(op);
  const Ops multiplies = llvm::filter_to_vector(next, llvm::IsaPred<ScaledMmaOp>);
  if (barrier.getScope() != BarrierScope::Workgroup || needsOwnReads(next) ||
      multiplies.size() < 4 * kBarrierCover)
    return;
  // Products that are yet to be promoted would take registers until the phase is over.
  if (cast<ScaledMmaOp>(multiplies.front()).getAcc().getDefiningOp<arith::ConstantOp>())
    return;
  Builder builder(barrier);
  Operation *first = BarrierOp::create(builder, BarrierScope::Signal);
  barrier.setScope(BarrierScope::Wait);
  if (isa_and_nonnull<WaitCountOp>(first->getPrevNode()))
    first = first->getPrevNode();
  builder.setInsertionPoint(first);
  FenceOp::create(builder);
  for (size_t index = 0; index < 2 * kBarrierCover; ++index)
    hoist(multiplies[index], index < kBarrierCover ? first : barrier.getOperation());
}

LogicalResult interleave(const Kernel &kernel) {
  for (scf::ForOp loop : kernel.all<scf::ForOp>()) {
    if (loop.getOps<ScaledMmaOp>().empty())
      continue;
    if (kernel.spansBanks()) {
      gatherScalarArithmetic(loop);
      for (const BarrierOp barrier : llvm::to_vector(loop.getOps<BarrierOp>()))
        splitBarrier(barrier);
    }
    Interleaver interleaver(kernel.spansBanks());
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
    if (failed(forEachKernel(getOperation(), Vendor::Amd, interleave)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
