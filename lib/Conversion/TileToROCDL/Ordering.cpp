// Waits, barriers and fences.
#include "Lowering.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

constexpr int kWorkgroupBarrier = -1;
constexpr int kClusterBarrier = -3;

/// vmcnt is in bits 15:14 and 3:0, expcnt in 6:4 and lgkmcnt in 11:8.
uint32_t encodeWaitcnt(uint32_t vmcnt, uint32_t lgkmcnt) {
  return (vmcnt >> 4) << 14 | lgkmcnt << 8 | 0x70 | (vmcnt & 0xF);
}

} // namespace

void Lowering::fence() { ROCDL::SchedBarrier::create(*this, 0); }

/// LLVM 22 counts an asynchronous copy among the vector instructions that must follow a WMMA, but
/// the hardware does not. A real one beside it makes the count true.
void Lowering::asVectorSlot(function_ref<void()> emit) {
  fence();
  emitHiddenNops(*this, 1);
  emit();
  fence();
}

Lowering::Values Lowering::lower(FenceOp op) {
  fence();
  return {};
}

Lowering::Values Lowering::lower(AwaitPreviousKernelOp) { return {}; }

Lowering::Values Lowering::lower(PriorityOp op) {
  ROCDL::SetPrioOp::create(*this, op.getLevel());
  return {};
}

Lowering::Values Lowering::lower(WaitCountOp op) {
  auto limited = [](std::optional<int> count, int most) {
    return std::min(count.value_or(most), most);
  };
  const int copies = limited(op.getCopies(), target.maxCopiesInFlight);
  const int shared = limited(op.getShared(), target.maxReadsInFlight);
  // LLVM does not know that the TDM touches shared memory; the fences stand in for that.
  fence();
  if (isMfma()) {
    ROCDL::SWaitcntOp::create(*this, encodeWaitcnt(copies, shared));
  } else {
    if (op.getTensors())
      ROCDL::WaitTensorcntOp::create(*this, limited(op.getTensors(), target.maxCopiesInFlight));
    if (op.getCopies())
      ROCDL::WaitAsynccntOp::create(*this, copies);
    if (op.getShared())
      ROCDL::WaitDscntOp::create(*this, shared);
  }
  fence();
  return {};
}

/// Bare, because LLVM puts a wait for every copy in front of a barrier that has a fence.
void Lowering::workgroupBarrier() {
  if (isMfma()) {
    ROCDL::SBarrierOp::create(*this);
    return;
  }
  ROCDL::BarrierSignalOp::create(*this, kWorkgroupBarrier);
  ROCDL::BarrierWaitOp::create(*this, kWorkgroupBarrier);
}

Lowering::Values Lowering::lower(BarrierOp op) {
  fence();
  const int half = kernel.config.waves() / 2;
  switch (op.getScope()) {
  case BarrierScope::Workgroup:
  case BarrierScope::Multipliers:
    workgroupBarrier();
    break;
  case BarrierScope::Signal:
    ROCDL::BarrierSignalOp::create(*this, kWorkgroupBarrier);
    break;
  case BarrierScope::Wait:
    ROCDL::BarrierWaitOp::create(*this, kWorkgroupBarrier);
    break;
  case BarrierScope::EarlyHalf:
    when(waveId() < half, [&] { workgroupBarrier(); });
    break;
  case BarrierScope::LateHalf:
    when(waveId() > half - 1, [&] { workgroupBarrier(); });
    break;
  case BarrierScope::Cluster:
    // One wave signals for its workgroup, and every wave waits.
    when(waveId().equals(0), [&] { ROCDL::BarrierSignalOp::create(*this, kClusterBarrier); });
    ROCDL::BarrierWaitOp::create(*this, kClusterBarrier);
    break;
  }
  fence();
  return {};
}

Lowering::Values Lowering::lower(ArriveOp op) {
  const StringRef scope = "agent";
  // LLVM 22 leaves out this wait before the write-back, and the one after the invalidate.
  if (!isMfma()) {
    ROCDL::WaitLoadcntOp::create(*this, 0);
    ROCDL::WaitStorecntOp::create(*this, 0);
  }
  LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::release, scope);

  auto inFirstLane = scf::IfOp::create(*this, getI32Type(), laneId().equals(0),
                                       /*withElseRegion=*/true);
  {
    const InsertionGuard guard(*this);
    setInsertionPointToStart(inFirstLane.thenBlock());
    const Value counter = advance(op.getCounters(), (*this)(op.getIndex()).wide() * 4);
    const Value before = LLVM::AtomicRMWOp::create(*this, LLVM::AtomicBinOp::add, counter, i32(1),
                                                   LLVM::AtomicOrdering::monotonic, scope);
    scf::YieldOp::create(*this, before);
    setInsertionPointToStart(inFirstLane.elseBlock());
    scf::YieldOp::create(*this, static_cast<Value>(i32(0)));
  }
  const Int before = integer<ROCDL::ReadfirstlaneOp>(getI32Type(), inFirstLane.getResult(0));
  const Int last = (before + 1).equals((*this)(op.getExpected()));
  when(last, [&] {
    LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::acquire, scope);
    if (!isMfma())
      ROCDL::WaitLoadcntOp::create(*this, 0);
  });
  return {last};
}

} // namespace tilegemm::tile::rocdl
