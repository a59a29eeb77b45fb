// A checked call of a matmul, which has its own grid and rules for its index tensor.
#pragma once

#include "tilegemm/Runtime/Call.h"
#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

class MatmulCall final : public Call {
public:
  /// Refuses a product that the kernel does not compute.
  static Result<std::unique_ptr<MatmulCall>> bind(const Kernel &kernel, const Matmul &matmul);
  /// `description` is that of `matmul`, and is bound to the kernel's signature already.
  static Result<std::unique_ptr<MatmulCall>> make(const Kernel &kernel, const Matmul &matmul,
                                                  Description &&description);
  /// For tensors that were bound by name, with no front step.
  static Result<std::unique_ptr<MatmulCall>> fromBinding(const Kernel &kernel, Binding binding);

  MatmulCall(const Kernel &kernel, const Matmul &matmul, Description &&description);

  const Problem &problem() const { return kernel().matmul()->problem; }
  const Sizes &sizes() const { return launchSizes; }

  Result<> verifyHasData() const override;
  Result<> verifyHostValues() const override;

private:
  Result<LaunchPlan> planFor(int computeUnits) const override;
  Result<LaunchPlan> planOnHost(int computeUnits) const override;
  Result<LaunchPlan> planForSizes(const Sizes &sizes, int computeUnits) const;
  void giveWarnings() const override;
  Result<> verifyDeviceValues(void *stream) const override;
  Result<Binding> stage(Staging &staging) const override;
  /// Waits for the stream, copies the index tensor to the host and refuses its first bad entry.
  Result<> verifyCopyOfIndices(void *stream) const;

  Sizes launchSizes;
  std::vector<Binding> groups;
  std::optional<AmbiguousScale> ambiguousAScale, ambiguousBScale;
  int maxWorkgroups;
  bool checksIndices;
};

} // namespace tilegemm
