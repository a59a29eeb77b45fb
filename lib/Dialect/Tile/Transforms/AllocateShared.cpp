#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_ALLOCATESHAREDPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

LogicalResult allocateShared(const Kernel &kernel) {
  // What a hand-written kernel declared for itself comes first.
  const int64_t declared = llvm::alignTo(declaredSharedBytes(kernel), kChunkBytes);
  int64_t bytes = declared;
  std::string breakdown = declared > 0 ? concat(", declared: ", declared) : "";
  for (RingOp ring : kernel.all<RingOp>()) {
    if (ring.getAddress())
      continue;
    const RingType type = ring.getType();
    const int slot = slotBytes(type.getStagedTile(), kernel.target, kernel.config.waves());
    ring.setAddressAttr(Builder(ring).getI32IntegerAttr(static_cast<int32_t>(bytes)));
    bytes += int64_t{type.getDepth()} * slot;
    breakdown += concat(", ", nameOf(type.getTile().getRole()), ": ", type.getDepth(), " x ", slot);
  }
  for (PipeOp pipe : kernel.all<PipeOp>()) {
    if (pipe.getAddress())
      continue;
    pipe.setAddressAttr(Builder(pipe).getI32IntegerAttr(static_cast<int32_t>(bytes)));
    bytes += pipeBytes(kernel.config);
  }
  for (ScratchOp scratch : kernel.all<ScratchOp>()) {
    if (const std::optional<uint32_t> address = scratch.getAddress()) {
      bytes = std::max(bytes, int64_t{*address} + scratch.getBytes());
      breakdown += concat(", scratch at ", *address, ": ", scratch.getBytes());
      continue;
    }
    bytes = llvm::alignTo(bytes, kChunkBytes);
    scratch.setAddressAttr(Builder(scratch).getI32IntegerAttr(static_cast<int32_t>(bytes)));
    bytes += scratch.getBytes();
    breakdown += concat(", scratch: ", scratch.getBytes());
  }
  for (StoreOp store : kernel.all<StoreOp>()) {
    if (store.getMode() != StoreMode::Staged)
      continue;
    const int staged = stagedStoreBytes(kernel.config, kernel.target,
                                        byteSize(store.getView().getType().getElementType()),
                                        store.getView().getType().getAlignment());
    if (staged == 0)
      return store.emitOpError() << "cannot be staged with this config on " << kernel.target.name;
    bytes = std::max<int64_t>(bytes, staged);
  }
  if (bytes > kernel.target.shared.bytes)
    return kernel.function.emitError()
           << "the kernel needs " << bytes << " bytes of LDS (" << breakdown.substr(2) << "); "
           << kernel.target.name << " allows " << kernel.target.shared.bytes;
  kernel.function->setAttr(kSharedBytesAttr,
                           Builder(kernel.function).getI32IntegerAttr(static_cast<int32_t>(bytes)));
  return success();
}

struct AllocateShared : impl::AllocateSharedPassBase<AllocateShared> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), allocateShared)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
