#include "Buffers.h"

#include "Graph.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilegemm::fusion {
namespace {

constexpr size_t kMostOpsInRun = 64;

bool leavesMemoryAlone(Operation *op) {
  return isMemoryEffectFree(op) || hasSingleEffect<MemoryEffects::Allocate>(op);
}

Value resultOf(linalg::LinalgOp op) { return op.getDpsInits().front(); }

bool mapsBuffers(linalg::LinalgOp op) {
  return op && op.hasPureBufferSemantics() && mapsElements(op) &&
         llvm::all_of(op->getOperandTypes(), [](Type type) {
           auto buffer = dyn_cast<MemRefType>(type);
           return !buffer || buffer.isStrided();
         });
}

/// No view of it exists, and nothing reads it behind `last`.
bool diesAt(Value buffer, Operation *last) {
  return buffer.getDefiningOp<memref::AllocOp>() && buffer.getParentBlock() == last->getBlock() &&
         llvm::all_of(buffer.getUsers(), [&](Operation *user) {
           return isa<memref::DeallocOp, memref::DimOp>(user) ||
                  (isa<linalg::LinalgOp>(user) && user->getBlock() == last->getBlock() &&
                   !last->isBeforeInBlock(user));
         });
}

} // namespace

Operation *findZeroFill(linalg::LinalgOp product) {
  Operation *before = product->getPrevNode();
  while (before && leavesMemoryAlone(before))
    before = before->getPrevNode();
  auto fill = dyn_cast_or_null<linalg::LinalgOp>(before);
  if (!mapsBuffers(fill) || resultOf(fill) != resultOf(product))
    return nullptr;
  Value stored = fill.getBlock()->getTerminator()->getOperand(0);
  if (auto argument = dyn_cast<BlockArgument>(stored);
      argument && argument.getOwner() == fill.getBlock())
    stored = fill.getMatchingOpOperand(argument)->get();
  return matchPattern(stored, m_AnyZeroFloat()) ? before : nullptr;
}

SmallVector<linalg::LinalgOp> runOf(linalg::LinalgOp product) {
  SmallVector<linalg::LinalgOp> run{product};
  for (Operation *next = product->getNextNode(); next && run.size() < kMostOpsInRun;
       next = next->getNextNode()) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(next); mapsBuffers(structured))
      run.push_back(structured);
    else if (!leavesMemoryAlone(next))
      break;
  }
  return run;
}

bool closesRun(BufferRun run) {
  const linalg::LinalgOp last = run.back();
  // An op that reads its own result at another place sees some elements old and some new.
  auto shiftsInPlace = [](linalg::LinalgOp op) {
    return llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
      return input->get() == resultOf(op) &&
             op.getMatchingIndexingMap(input) != op.getIndexingMapsArray().back();
    });
  };
  return llvm::none_of(run, shiftsInPlace) && llvm::all_of(run, [&](linalg::LinalgOp op) {
           return resultOf(op) == resultOf(last) || diesAt(resultOf(op), last);
         });
}

linalg::LinalgOp writerOf(OpOperand &operand, BufferRun run) {
  for (const linalg::LinalgOp op : llvm::reverse(run))
    if (op->isBeforeInBlock(operand.getOwner()) && resultOf(op) == operand.get())
      return op;
  return nullptr;
}

void eraseRun(BufferRun run, Operation *fill) {
  SetVector<Value> written;
  for (const linalg::LinalgOp op : run) {
    written.insert(resultOf(op));
    op->erase();
  }
  if (fill)
    fill->erase();
  for (const Value buffer : written) {
    if (!buffer.getDefiningOp<memref::AllocOp>() ||
        !llvm::all_of(buffer.getUsers(), llvm::IsaPred<memref::DeallocOp>))
      continue;
    for (Operation *dealloc : llvm::make_early_inc_range(buffer.getUsers()))
      dealloc->erase();
    buffer.getDefiningOp()->erase();
  }
}

} // namespace tilegemm::fusion
