// Lays out a layer's workspace, and binds its tensors to the kernels of its steps.
#pragma once

#include "tilegemm/Runtime/Moe/Description.h"
#include "tilegemm/Runtime/Sequence.h"

namespace tilegemm {

/// The steps of one path, with a kernel for each.
struct LoadedSteps {
  std::vector<MoeStep> steps;
  std::vector<const Kernel *> kernels;
};

/// A long input is taken in equal runs of tokens, which use the same workspace in turn. This is the
/// length of a run, such that the kernels' offsets hold and the temporaries fit `capBytes`.
Result<int64_t> tokensInRun(const MoeDescription &layer, MoePath path, int64_t capBytes);

Result<std::unique_ptr<Sequence>> bindSteps(const MoeDescription &layer, MoePath path,
                                            const LoadedSteps &loaded, int64_t runTokens);

} // namespace tilegemm
