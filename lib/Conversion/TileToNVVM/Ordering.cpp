// Waits, barriers and counters.
#include "Lowering.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

/// A workgroup has 16 barriers, of which `tile.barrier <workgroup>` takes number 0.
constexpr int kMultipliersBarrier = 1;

} // namespace

/// The runtime launches every kernel with programmatic stream serialization, which lets it start
/// while the one before it still writes. Without that attribute, both instructions do nothing.
void Lowering::awaitPreviousKernel() {
  ptx("griddepcontrol.wait;", {});
  if (!function->walk([](StartNextKernelOp) { return WalkResult::interrupt(); }).wasInterrupted())
    lower(StartNextKernelOp());
}

Lowering::Values Lowering::lower(StartNextKernelOp) {
  return ptx("griddepcontrol.launch_dependents;", {});
}

void Lowering::syncWave() { NVVM::SyncWarpOp::create(*this, i32(kAllLanes)); }

void Lowering::syncWorkgroups(bool wholeCluster) {
  if (!wholeCluster) {
    NVVM::Barrier0Op::create(*this);
    return;
  }
  NVVM::ClusterArriveRelaxedOp::create(*this, UnitAttr());
  NVVM::ClusterWaitOp::create(*this, UnitAttr());
}

Lowering::Values Lowering::lower(BarrierOp op) {
  if (op.getScope() == BarrierScope::Multipliers && kernel.hasConfig()) {
    ptx(concat("bar.sync ", kMultipliersBarrier, ", ", kernel.threads(), ";"), {});
  } else if (op.getScope() == BarrierScope::Cluster) {
    // A relaxed arrival could overtake those on remote mbarriers, whose workgroup might then end.
    NVVM::ClusterArriveOp::create(*this, UnitAttr());
    NVVM::ClusterWaitOp::create(*this, UnitAttr());
  } else {
    syncWorkgroups(/*wholeCluster=*/false);
  }
  return {};
}

Lowering::Values Lowering::lower(WaitCountOp op) {
  if (op.getCopies())
    ptx("cp.async.wait_all;", {});
  if (const std::optional<int> stores = op.getTensors()) {
    // Only one lane started them, so only it waits, and the others wait for that lane.
    ptx(concat("cp.async.bulk.wait_group.read ", *stores, ";"), {});
    syncWave();
  } else {
    // On AMD a lane sees what the others wrote once the wait is over. Here that takes a barrier.
    ptx("{ .reg .b32 lanes; activemask.b32 lanes; bar.warp.sync lanes; }", {});
  }
  return {};
}

Lowering::Values Lowering::lower(FenceOp) { return {}; }

Lowering::Values Lowering::lower(ProxyFenceOp) { return ptx("fence.proxy.async.shared::cta;", {}); }

Lowering::Values Lowering::lower(AwaitPreviousKernelOp) {
  awaitPreviousKernel();
  return {};
}

Lowering::Values Lowering::lower(RegistersOp op) {
  NVVM::SetMaxRegisterOp::create(*this, op.getCount(),
                                 op.getTake() ? NVVM::SetMaxRegisterAction::increase
                                              : NVVM::SetMaxRegisterAction::decrease);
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
