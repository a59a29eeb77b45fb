// Ids and cross-lane ops.
#include "Lowering.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {

/// Read at the entry, where LLVM merges all such reads into one.
Int Lowering::threadId() {
  if (!isFlat())
    return flattenThreadId();
  const InsertionGuard guard(*this);
  setInsertionPointToStart(&entryBlock());
  return integer<NVVM::ThreadIdXOp>(getI32Type());
}

Int Lowering::lane() {
  return isFlat() ? threadId() % target.waveSize : integer<NVVM::LaneIdOp>(getI32Type());
}

/// The shuffle tells the assembler that the number is the same in all lanes. It needs every lane,
/// and only the entry block is sure to have them. LLVM merges no two, so an earlier one is used
/// again.
Int Lowering::waveId() {
  if (getInsertionBlock() != &entryBlock())
    return threadId() / target.waveSize;
  for (Operation &earlier : llvm::make_range(entryBlock().begin(), getInsertionPoint()))
    if (isa<WaveIdOp>(earlier))
      return (*this)(earlier.getResult(0));
  return shuffle(threadId() / target.waveSize, i32(0));
}

Int Lowering::shuffle(Value value, Value lane) {
  const Value all = i32(kAllLanes), last = i32(target.waveSize - 1);
  return integer<NVVM::ShflOp>(getI32Type(), all, value, lane, last, NVVM::ShflKind::idx, nullptr);
}

Int Lowering::butterfly(Value value, int mask) {
  const Value all = i32(kAllLanes), flip = i32(mask), last = i32(target.waveSize - 1);
  return integer<NVVM::ShflOp>(getI32Type(), all, value, flip, last, NVVM::ShflKind::bfly, nullptr);
}

Lowering::Values Lowering::lower(LaneIdOp) { return {lane()}; }
Lowering::Values Lowering::lower(WaveIdOp) { return {waveId()}; }

Lowering::Values Lowering::lower(WorkgroupIdOp) {
  return {NVVM::BlockIdXOp::create(*this, getI32Type())};
}

Lowering::Values Lowering::lower(ReadLaneOp op) { return {shuffle(op.getValue(), op.getLane())}; }

Lowering::Values Lowering::lower(ShuffleOp op) {
  const std::optional<int> mask = butterflyMask(op.getLane());
  return {mask ? butterfly(op.getValue(), *mask) : shuffle(op.getValue(), op.getLane())};
}

Lowering::Values Lowering::lower(LaneSwapOp op) {
  return swapByShuffle(op, lane(), [&](Int sent) { return butterfly(sent, op.getDistance()); });
}

Lowering::Values Lowering::lower(PrefixSumOp op) {
  Int sum = (*this)(op.getValue());
  for (int distance = 1; distance < target.waveSize; distance *= 2)
    sum = sum + (lane() < distance).select(0, shuffle(sum, lane() - distance));
  return {sum};
}

Lowering::Values Lowering::lower(FirstLaneOp op) {
  const Value lanes = NVVM::VoteSyncOp::create(*this, getI32Type(), i32(kAllLanes),
                                               op.getCondition(), NVVM::VoteSyncKind::ballot);
  return {LLVM::CountTrailingZerosOp::create(*this, getI32Type(), lanes, false)};
}

Lowering::Values Lowering::lower(TransposeOp op) {
  return ptx("movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", op.getValue(), getI32Type());
}

Lowering::Values Lowering::lower(PinOp op) { return {op.getValue()}; }

Lowering::Values Lowering::lower(AnchorOp op) {
  if (!op.getType().isInteger())
    return {op.getValue()};
  // ptxas sees through a move. It cannot know that a GEMM's grid is 1 high, but another's may not
  // be.
  return ptx(kernel.hasConfig()
                 ? "{ .reg .b32 one; mov.u32 one, %nctaid.y; mul.lo.s32 $0, $1, one; }"
                 : "mov.b32 $0, $1;",
             op.getValue(), getI32Type());
}

} // namespace tilegemm::tile::nvvm
