// The pipe's barriers, inboxes, waits and counters.
#include "Lowering.h"

#include "tilegemm/Config/WarpGroups.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {

Int Lowering::current(Value variable) { return integer<LLVM::LoadOp>(getI32Type(), variable); }

Int Lowering::barrier(Value pipe, Int number) {
  return shared(number * kBarrierBytes + pipe.getDefiningOp<PipeOp>().getAddress().value_or(0));
}

Int Lowering::fullBarrier(Value pipe) { return barrier(pipe, current(values.slot)); }

Int Lowering::emptyBarrier(Value pipe) {
  return barrier(pipe, current(values.slot) + config.buffers);
}

void Lowering::waitFor(Int barrier, Int parity, Int needed, StringRef order) {
  ptx(concat("{ .reg .pred done; @!$2 bra past; again: mbarrier.try_wait.parity", order.str(),
             ".shared::cta.b64 done, [$0], $1; @!done bra again; past: }"),
      Values{barrier, parity, needed});
}

void Lowering::moveOn() {
  const Int next = current(values.slot) + 1, wraps = next.equals(config.buffers);
  LLVM::StoreOp::create(*this, wraps.select(0, next), values.slot);
  LLVM::StoreOp::create(*this, current(values.phase) ^ wraps.toWidth(32), values.phase);
}

void Lowering::giveBack(Int emptyBarrier, Int needed) {
  const Int arrives = (lane() < config.clusterSize()) & needed;
  if (config.clusterSize() == 1)
    ptx("@$1 mbarrier.arrive.shared::cta.b64 _, [$0];", Values{emptyBarrier, arrives});
  else
    ptx("{ .reg .b32 there; mapa.shared::cluster.u32 there, $0, $2; "
        "@$1 mbarrier.arrive.shared::cluster.b64 _, [there]; }",
        Values{emptyBarrier, arrives, lane() % config.clusterSize()});
}

const OverlappedStep *Lowering::overlappedStep(Operation *op) const {
  const auto found = values.overlapped.find(op);
  return found == values.overlapped.end() ? nullptr : &found->second;
}

Int Lowering::runsAtAll(scf::ForOp loop) {
  return (*this)(loop.getLowerBound()) < (*this)(loop.getUpperBound());
}

void Lowering::giveBackPrevious(Value pipe, Int needed) {
  const Int slot = current(values.slot);
  giveBack(barrier(pipe, slot.equals(0).select(config.buffers, slot) + (config.buffers - 1)),
           needed);
}

void Lowering::workPipeDuring(GroupMmaOp product, OverlappedStep step) {
  const Value pipe = step.await.getPipe();
  const Int always = constant(getI1Type(), 1), turn = (*this)(step.loop.getInductionVar());
  const Int late = (*this)(values.givesBackLate);
  if (product == step.firstProduct)
    giveBackPrevious(pipe,
                     step.opensBody ? late & (turn > (*this)(step.loop.getLowerBound())) : late);
  if (product != step.lastProduct)
    return;
  moveOn();
  const Int goesOn = turn + (*this)(step.loop.getStep()) < (*this)(step.loop.getUpperBound());
  const Int full = fullBarrier(pipe);
  waitFor(full, current(values.phase), step.closesBody ? goesOn : always);
}

Lowering::Values Lowering::lower(PipeOp op) {
  const Int thread = (*this)(values.thread);
  when((*this)(values.wave).equals(config.waves()), [&] {
    for (const Value map : op.getMaps())
      ptxOnce("prefetch.tensormap [$0];", map);
  });
  when(thread < pipeBytes(config) / kBarrierBytes, [&] {
    const Int notFull =
        (thread < 2 * config.buffers).select(config.waves() * config.clusterSize(), 1);
    ptx("mbarrier.init.shared::cta.b64 [$0], $1;",
        Values{barrier(op, thread), (thread < config.buffers).select(op.getFillers(), notFull)});
    ptx("fence.mbarrier_init.release.cluster;", {});
  });
  syncWorkgroups(config.clusterSize() * config.clusterK > 1);
  ptx("griddepcontrol.wait;", {});
  ptx("griddepcontrol.launch_dependents;", {});
  return {};
}

Lowering::Values Lowering::lower(AcquireOp op) {
  // A new barrier counts as having finished the phase before its first, so slots start empty.
  const Int empty = emptyBarrier(op.getPipe());
  waitFor(empty, current(values.phase) ^ 1, constant(getI1Type(), 1));
  return {current(values.slot)};
}

Lowering::Values Lowering::lower(CommitOp op) {
  const Value full = fullBarrier(op.getPipe());
  if (const std::optional<int> bytes = op.getBytes())
    ptxOnce(concat("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], ", *bytes, ";"), full);
  else if (op.getGathers())
    ptx("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", full);
  else
    ptx("mbarrier.arrive.shared::cta.b64 _, [$0];", full);
  moveOn();
  return {};
}

Lowering::Values Lowering::lower(AwaitOp op) {
  if (const OverlappedStep *step = overlappedStep(op); !step) {
    const Int full = fullBarrier(op.getPipe());
    waitFor(full, current(values.phase), current(values.knownFull).equals(0));
  } else if (step->opensBody) {
    const InsertionGuard guard(*this);
    setInsertionPoint(step->loop);
    const Int full = fullBarrier(op.getPipe()), phase = current(values.phase);
    waitFor(full, phase, runsAtAll(step->loop));
    LLVM::StoreOp::create(*this, i32(0), values.knownFull);
  }
  return {current(values.slot)};
}

Lowering::Values Lowering::lower(ReleaseOp op) {
  if (const OverlappedStep *step = overlappedStep(op)) {
    const Int late = (*this)(values.givesBackLate);
    if (!matchPattern(values.givesBackLate, m_One()))
      giveBackPrevious(op.getPipe(), late.equals(0));
    setInsertionPointAfter(step->loop);
    if (step->closesBody)
      giveBackPrevious(op.getPipe(), late & runsAtAll(step->loop));
    return {};
  }
  giveBack(emptyBarrier(op.getPipe()), constant(getI1Type(), 1));
  moveOn();
  // Asked here, the barrier answers during the promotion, and the next step starts at once.
  const Values next{fullBarrier(op.getPipe()), current(values.phase)};
  const Value full =
      ptx("mbarrier.test_wait.parity.shared::cta.b64 $0, [$1], $2;", next, getI1Type()).front();
  LLVM::StoreOp::create(*this, (*this)(full).toWidth(32), values.knownFull);
  return {};
}

Lowering::Values Lowering::lower(InboxWriteOp op) {
  Values operands{shared(op.getAddress()),
                  barrier(op.getPipe(), (*this)(op.getInbox()) + 2 * config.buffers), op.getRank()};
  operands.append(toWords(op.getValue()));
  ptx("{ .reg .b32 to, inbox; mapa.shared::cluster.u32 to, $0, $2; "
      "mapa.shared::cluster.u32 inbox, $1, $2; "
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {$3, $4, $5, $6}, "
      "[inbox]; }",
      operands);
  return {};
}

Lowering::Values Lowering::lower(InboxWaitOp op) {
  const Int inbox = barrier(op.getPipe(), (*this)(op.getInbox()) + 2 * config.buffers);
  ptxOnce(concat("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], ", op.getBytes(), ";"),
          Values{inbox});
  waitFor(inbox, i32(0), constant(getI1Type(), 1), ".acquire.cluster");
  return {};
}

Lowering::Values Lowering::lower(WaitCountOp op) {
  ptx(concat("cp.async.bulk.wait_group.read ", op.getTensors().value_or(0), ";"), {});
  syncWave();
  return {};
}

Lowering::Values Lowering::lower(ArriveOp op) {
  // The first lane's release covers the others' stores, and its acquire their loads.
  const Value counter = advance(op.getCounters(), (*this)(op.getIndex()).wide() * 4);
  syncWave();
  const Value before = ptx("mov.b32 $0, 0; @$2 atom.acq_rel.gpu.global.add.u32 $0, [$1], 1;",
                           Values{counter, lane().equals(0)}, getI32Type())
                           .front();
  syncWave();
  return {(shuffle(before, i32(0)) + 1).equals((*this)(op.getExpected()))};
}

} // namespace tilegemm::tile::nvvm
