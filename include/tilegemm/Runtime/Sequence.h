// A call that is several launches, one after the other on a stream, with one workspace.
#pragma once

#include "tilegemm/Runtime/Call.h"

namespace tilegemm {

/// Where one of a step's tensors starts.
struct Place {
  static constexpr int kWorkspace = -1;

  int tensor = kWorkspace; ///< Among the caller's.
  int64_t offset = 0;      ///< In bytes.
};

struct Step {
  std::string_view name;
  const Kernel *kernel = nullptr;
  Binding binding; ///< Its addresses do not count.
  std::vector<Place> places;
  /// Where in the workspace a kernel that splits K keeps its counters and partial sums.
  int64_t scratchOffset = 0;

  Result<LaunchPlan> plan(int computeUnits) const;
};

class Sequence final : public Call {
public:
  /// `signature` and `binding` hold the caller's tensors. The call's kernel is the last step's.
  static Result<std::unique_ptr<Sequence>> make(std::vector<Step> steps, Signature signature,
                                                Binding binding, int64_t workspaceBytes);

  Sequence(std::vector<Step> steps, Signature signature, Binding binding, int64_t workspaceBytes);

  std::span<const Step> steps() const { return launches; }

  /// Queues one step alone, for a benchmark. It checks nothing that `launch` does.
  Result<> launchStep(const Step &step, void *workspace, void *stream) const;

private:
  Result<> verifyStrides() const override;
  Result<LaunchPlan> planFor(int computeUnits) const override;
  Result<Binding> stage(Staging &staging) const override;
  Result<> enqueue(const Binding &placed, const LaunchPlan &plan, void *workspace,
                   void *stream) const override;

  std::vector<Step> launches;
  Signature callers;
  int64_t bytes;
};

} // namespace tilegemm
