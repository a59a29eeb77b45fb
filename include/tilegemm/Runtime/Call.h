// A kernel together with tensors that have been checked against it.
#pragma once

#include "tilegemm/Abi/LaunchPlan.h"
#include "tilegemm/Runtime/Kernel.h"

namespace tilegemm {

class Staging;

/// By itself it follows the kernel's manifest. An op with rules of its own derives from it.
class Call {
public:
  /// The kernel outlives the call, and `binding` is for its signature.
  Call(const Kernel &kernel, Binding binding) : boundKernel(kernel), bound(std::move(binding)) {}
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;
  virtual ~Call() = default;

  /// Makes the last checks that need no data, and plans the launch. It comes before all else.
  Result<> prepare();

  const Kernel &kernel() const { return boundKernel; }
  const Binding &binding() const { return bound; }
  /// For the whole device. A stream with fewer compute units never needs more workspace.
  const LaunchPlan &plan() const { return planned; }

  /// Refuses a null address for a tensor that has elements.
  virtual Result<> verifyHasData() const { return tilegemm::verifyHasData(bound); }
  /// Refuses bad values in tensors that lie in host memory.
  virtual Result<> verifyHostValues() const { return {}; }

  /// See tilegemmCallLaunch.
  Result<> launch(void *workspace, size_t workspaceBytes, void *stream) const;

  /// See tilegemmCallRunOnHostTensors. As with the tensors, the emulator uses a `workspace` in
  /// place, and a GPU has its own.
  Result<> runOnHostTensors(std::span<char> workspace = {}) const;

protected:
  /// Refuses a stride that the kernel has no argument for.
  virtual Result<> verifyStrides() const { return kernel().verifySharedAxes(bound); }
  virtual Result<LaunchPlan> planFor(int computeUnits) const;
  /// The same, where the values of the tensors can be read.
  virtual Result<LaunchPlan> planOnHost(int computeUnits) const { return planFor(computeUnits); }
  /// Tells of likely mistakes, before each launch.
  virtual void giveWarnings() const {}
  /// The last checks before a launch on device memory.
  virtual Result<> verifyDeviceValues(void * /*stream*/) const { return {}; }
  /// The binding with addresses that the kernel can use.
  virtual Result<Binding> stage(Staging &staging) const;
  /// Queues the work, once all is checked.
  virtual Result<> enqueue(const Binding &binding, const LaunchPlan &plan, void *workspace,
                           void *stream) const;

private:
  const Kernel &boundKernel;
  Binding bound;
  LaunchPlan planned;
};

/// See tilegemmBind. Addresses may still be null.
Result<std::unique_ptr<Call>> bindByName(const Kernel &kernel, std::vector<BoundTensor> tensors);

} // namespace tilegemm
