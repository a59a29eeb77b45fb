// Chooses the kind of call by the kernel's op.
#include "tilegemm/Runtime/Call.h"
#include "tilegemm/Runtime/Matmul/Call.h"

namespace tilegemm {

Result<std::unique_ptr<Call>> bindByName(const Kernel &kernel, std::vector<BoundTensor> tensors) {
  Result<Binding> binding = bindTensors(kernel.signature(), std::move(tensors));
  TILEGEMM_TRY(binding);
  TILEGEMM_TRY(verifySizesAreSettled(kernel.signature(), *binding));
  if (kernel.matmul())
    return MatmulCall::fromBinding(kernel, std::move(*binding));
  auto call = std::make_unique<Call>(kernel, std::move(*binding));
  TILEGEMM_TRY(call->prepare());
  return call;
}

} // namespace tilegemm
