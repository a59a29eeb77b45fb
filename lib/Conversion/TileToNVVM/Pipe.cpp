// The mbarriers between the waves that copy and those that multiply. They lie in this order:
//
//   | full, for each slot | empty, for each slot | inboxes |
//
// An mbarrier finishes a phase each time that all its arrivals and bytes have come. A wait names
// the phase by its parity, so a wave keeps its slot and a bit that flips with each turn of the
// ring.
#include "Lowering.h"

#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {

Value Lowering::fieldOf(Value pipe, PipeField field) {
  return advance(castTo(pointerType(0), pipe), i32(4 * llvm::to_underlying(field)));
}

Int Lowering::get(Value pipe, PipeField field) {
  return integer<LLVM::LoadOp>(getI32Type(), fieldOf(pipe, field));
}

void Lowering::set(Value pipe, PipeField field, Int value) {
  LLVM::StoreOp::create(*this, value, fieldOf(pipe, field));
}

Int Lowering::mbarrier(Value pipe, Int number) {
  const Int offset = number * kBarrierBytes;
  return shared(offset + get(pipe, PipeField::Address));
}

Int Lowering::fullBarrier(Value pipe) { return mbarrier(pipe, get(pipe, PipeField::Slot)); }

Int Lowering::emptyBarrier(Value pipe) {
  return mbarrier(pipe, get(pipe, PipeField::Slot) + config.buffers);
}

Int Lowering::inbox(Value pipe, Value number) {
  return mbarrier(pipe, (*this)(number) + 2 * config.buffers);
}

void Lowering::waitFor(Int mbarrier, Int parity, Int needed, StringRef order) {
  ptx(concat("{ .reg .pred done; @!$2 bra past; again: mbarrier.try_wait.parity", order.str(),
             ".shared::cta.b64 done, [$0], $1; @!done bra again; past: }"),
      Values{mbarrier, parity, needed});
}

void Lowering::moveOn(Value pipe) {
  const Int next = get(pipe, PipeField::Slot) + 1, wraps = next.equals(config.buffers);
  set(pipe, PipeField::Slot, wraps.select(0, next));
  set(pipe, PipeField::Phase, get(pipe, PipeField::Phase) ^ wraps.toWidth(32));
}

/// Every workgroup of the cluster fills a share of the slot, so lane `l` tells workgroup `l`.
void Lowering::giveBack(Int emptyBarrier, Int needed) {
  const Int arrives = (lane() < config.clusterSize()) & needed;
  if (config.clusterSize() == 1)
    ptx("@$1 mbarrier.arrive.shared::cta.b64 _, [$0];", Values{emptyBarrier, arrives});
  else
    ptx("{ .reg .b32 there; mapa.shared::cluster.u32 there, $0, $2; "
        "@$1 mbarrier.arrive.shared::cluster.b64 _, [there]; }",
        Values{emptyBarrier, arrives, lane() % config.clusterSize()});
}

/// Each of the first threads sets up one mbarrier with its number of arrivals.
void Lowering::initializeBarriers(PipeOp op, Value pipe) {
  const Int thread = threadId();
  when(thread < pipeBytes(config) / kBarrierBytes, [&] {
    const Int notFull =
        (thread < 2 * config.buffers).select(config.waves() * config.clusterSize(), 1);
    ptx("mbarrier.init.shared::cta.b64 [$0], $1;",
        Values{mbarrier(pipe, thread), (thread < config.buffers).select(op.getFillers(), notFull)});
    ptx("fence.mbarrier_init.release.cluster;", {});
  });
}

Lowering::Values Lowering::lower(PipeOp op) {
  const Value pipe = [&] {
    // LLVM keeps only the entry block's variables in registers.
    const InsertionGuard guard(*this);
    setInsertionPointToStart(&entryBlock());
    const Type fields =
        LLVM::LLVMArrayType::get(getI32Type(), llvm::to_underlying(PipeField::Address) + 1);
    return castTo(op.getType(), LLVM::AllocaOp::create(*this, pointerType(0), fields, i32(1)));
  }();
  for (const PipeField field : {PipeField::Slot, PipeField::Phase, PipeField::IsKnownFull})
    set(pipe, field, i32(0));
  set(pipe, PipeField::Address, i32(op.getAddress().value_or(0)));
  when(waveId().equals(config.waves()), [&] {
    for (const Value map : op.getMaps())
      ptxOnce("prefetch.tensormap [$0];", castTo(pointerType(0), map));
  });
  initializeBarriers(op, pipe);
  syncWorkgroups(config.clusterSize() * config.clusterK > 1);
  awaitPreviousKernel();
  return {pipe};
}

Lowering::Values Lowering::lower(AcquireOp op) {
  // A new mbarrier counts as having finished the phase before its first, so slots start empty.
  const Value pipe = op.getPipe();
  const Int empty = emptyBarrier(pipe);
  waitFor(empty, get(pipe, PipeField::Phase) ^ 1, constant(getI1Type(), 1));
  return {get(pipe, PipeField::Slot)};
}

Lowering::Values Lowering::lower(CommitOp op) {
  const Value full = fullBarrier(op.getPipe());
  if (const std::optional<int> bytes = op.getBytes())
    ptxOnce(concat("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], ", *bytes, ";"), full);
  else if (op.getGathers())
    ptx("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", full);
  else
    ptx("mbarrier.arrive.shared::cta.b64 _, [$0];", full);
  moveOn(op.getPipe());
  return {};
}

Lowering::Values Lowering::lower(ExpectBytesOp op) {
  ptxOnce("mbarrier.expect_tx.shared::cta.b64 [$0], $1;",
          Values{fullBarrier(op.getPipe()), op.getBytes()});
  return {};
}

Lowering::Values Lowering::lower(ExpectGathersOp op) {
  return ptx("cp.async.mbarrier.arrive.shared::cta.b64 [$0];", Values{fullBarrier(op.getPipe())});
}

Lowering::Values Lowering::lower(AwaitOp op) {
  const Value pipe = op.getPipe();
  const Int full = fullBarrier(pipe);
  waitFor(full, get(pipe, PipeField::Phase), get(pipe, PipeField::IsKnownFull).equals(0));
  return {get(pipe, PipeField::Slot)};
}

Lowering::Values Lowering::lower(ReleaseOp op) {
  const Value pipe = op.getPipe();
  giveBack(emptyBarrier(pipe), constant(getI1Type(), 1));
  moveOn(pipe);
  // A test of an mbarrier is slow. Asked here, it answers during the promotion that follows, and
  // the next tile.await can skip its own.
  const Values next{fullBarrier(pipe), get(pipe, PipeField::Phase)};
  const Value full =
      ptx("mbarrier.test_wait.parity.shared::cta.b64 $0, [$1], $2;", next, getI1Type()).front();
  set(pipe, PipeField::IsKnownFull, (*this)(full).toWidth(32));
  return {};
}

Lowering::Values Lowering::lower(WaitFullOp op) {
  const Int full = fullBarrier(op.getPipe());
  waitFor(full, get(op.getPipe(), PipeField::Phase), (*this)(op.getCondition()));
  set(op.getPipe(), PipeField::IsKnownFull, i32(0));
  return {};
}

Lowering::Values Lowering::lower(CurrentSlotOp op) { return {get(op.getPipe(), PipeField::Slot)}; }

Lowering::Values Lowering::lower(NextSlotOp op) {
  moveOn(op.getPipe());
  set(op.getPipe(), PipeField::IsKnownFull, i32(0));
  return {};
}

Lowering::Values Lowering::lower(ReleasePreviousOp op) {
  const Int slot = get(op.getPipe(), PipeField::Slot);
  const Int number = slot.equals(0).select(config.buffers, slot) + (config.buffers - 1);
  giveBack(mbarrier(op.getPipe(), number), (*this)(op.getCondition()));
  return {};
}

Lowering::Values Lowering::lower(InboxWriteOp op) {
  Values operands{shared(op.getAddress()), inbox(op.getPipe(), op.getInbox()), op.getRank()};
  operands.append(toWords(op.getValue()));
  ptx("{ .reg .b32 to, inbox; mapa.shared::cluster.u32 to, $0, $2; "
      "mapa.shared::cluster.u32 inbox, $1, $2; "
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {$3, $4, $5, $6}, "
      "[inbox]; }",
      operands);
  return {};
}

Lowering::Values Lowering::lower(InboxWaitOp op) {
  const Int own = inbox(op.getPipe(), op.getInbox());
  ptxOnce(concat("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], ", op.getBytes(), ";"),
          Values{own});
  waitFor(own, i32(0), constant(getI1Type(), 1), ".acquire.cluster");
  return {};
}

} // namespace tilegemm::tile::nvvm
