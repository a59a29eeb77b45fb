#include "Call.h"

#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm::python {
namespace {

TileGemmStatus runInterruptibly(const TileGemmDevice *device, const TileGemmCall *call) {
  tilegemmSetInterruptCheck(device, shouldInterrupt, nullptr);
  const TileGemmStatus status = tilegemmCallRunOnHostTensors(call);
  tilegemmSetInterruptCheck(device, nullptr, nullptr);
  return status;
}

} // namespace

void check(TileGemmStatus status) {
  if (status == TileGemmStatusOk)
    return;
  if (status == TileGemmStatusBadInput)
    throw std::invalid_argument(tilegemmLastError());
  if (status == TileGemmStatusKernelFault)
    throw KernelFault(tilegemmLastError());
  throw UnavailableError(tilegemmLastError());
}

nb::bytes takeBytes(TileGemmBlob *blob) {
  const std::unique_ptr<TileGemmBlob, void (*)(TileGemmBlob *)> owner(blob, tilegemmBlobDestroy);
  return nb::bytes(tilegemmBlobData(blob), tilegemmBlobSize(blob));
}

const TileGemmCall *Call::get() const {
  if (!call)
    throw std::logic_error("the call has not been bound");
  return call.get();
}

void Call::verifyWorkspace(const Array &workspace) const {
  const size_t workspaceBytes = tilegemmCallWorkspaceSize(get());
  const TileGemmTensor &bytes = workspace.tensor;
  if (bytes.rank != 1 || (bytes.shape[0] > 1 && bytes.strides[0] != 1))
    refuseValue("workspace has rank ", bytes.rank, " and a stride of ", bytes.strides[0],
                "; allowed: one contiguous axis");
  if (static_cast<size_t>(bytes.shape[0]) < workspaceBytes)
    refuseValue("workspace has ", bytes.shape[0], " bytes; allowed: at least ", workspaceBytes);
  if (workspaceBytes && reinterpret_cast<uintptr_t>(bytes.data) % kChunkBytes)
    refuseValue("workspace is at address ", bytes.data, "; allowed: an alignment of ", kChunkBytes,
                " bytes");
  if (workspaceBytes && !bytes.data)
    refuseValue("workspace has a null address; allowed: a tensor that has its memory");
}

void Call::launch(int place, const Array &workspace, uintptr_t stream) const {
  const TileGemmCall *bound = get();
  void *queue = reinterpret_cast<void *>(stream); // NOLINT(performance-no-int-to-ptr)
  checkUnlocked([&] {
    if (place == kHost)
      return runInterruptibly(device, bound);
    return tilegemmCallLaunch(bound, workspace.tensor.data, workspace.tensor.shape[0], queue);
  });
}

} // namespace tilegemm::python
