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
constexpr size_t kBankedBurst = 9;

bool isMemoryInstruction(Operation *op) {
  return isa<SharedReadOp, BufferLoadLdsOp, GatherLdsOp, TensorCopyOp>(op);
}

/// Ops that are free to move within a phase.
bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() &&
         (isMemoryInstruction(op) || isMemoryEffectFree(op));
}

class PhaseInterleaver {
public:
  PhaseInterleaver(ArrayRef<Operation *> ops, Operation *end, size_t burst)
      : ops(ops), burst(burst), waiting(ops.begin(), ops.end()), builder(end), end(end) {}

  void run() {
    classify();
    if (multiplies.empty())
      return;
    // Reads finish early, since the next phase starts by using them.
    const size_t span = std::max<size_t>(multiplies.size() * 3 / 4, 1);
    size_t issued = 0;
    for (auto [index, multiply] : llvm::enumerate(multiplies)) {
      emit(multiply);
      FenceOp::create(builder);
      Operation *last = end->getPrevNode();
      if (index >= kResultLag)
        emitAll(followers[index - kResultLag]);
      const size_t even = llvm::divideCeil((index + 1) * memory.size(), span);
      const size_t due = std::min<size_t>(llvm::alignTo(even, burst), memory.size());
      emitAll(ArrayRef(memory).slice(issued, due - issued));
      issued = due;
      if (end->getPrevNode() != last)
        FenceOp::create(builder);
    }
    emitAll(ops);
  }

private:
  void classify() {
    DenseMap<Operation *, size_t> lastMultiply;
    for (Operation *op : ops) {
      if (isa<ScaledMmaOp>(op)) {
        lastMultiply[op] = multiplies.size();
        multiplies.push_back(op);
        followers.emplace_back();
        continue;
      }
      if (isMemoryInstruction(op)) {
        memory.push_back(op);
        continue;
      }
      std::optional<size_t> latest;
      for (const Value operand : op->getOperands())
        if (auto found = lastMultiply.find(operand.getDefiningOp()); found != lastMultiply.end())
          latest = std::max(latest.value_or(0), found->second);
      if (latest) {
        lastMultiply[op] = *latest;
        followers[*latest].push_back(op);
      }
    }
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

  ArrayRef<Operation *> ops;
  size_t burst;
  DenseSet<Operation *> waiting;
  Builder builder;
  Operation *end;
  SmallVector<Operation *> multiplies;
  SmallVector<Operation *> memory;
  SmallVector<SmallVector<Operation *>> followers;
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

    SmallVector<Operation *> phase;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*loop.getBody()))) {
      if (isMovable(op)) {
        phase.push_back(op);
        continue;
      }
      if (!needsOwnReads(phase))
        PhaseInterleaver(phase, op, banked ? kBankedBurst : 1).run();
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
