// A call that is several launches, one after the other on a stream.
#pragma once

#include "tilegemm/Runtime/Call.h"

namespace tilegemm {

struct Step {
  const Kernel *kernel = nullptr;
  Binding binding;
};

/// The steps' tensors of one name are the same tensor. Those that `temporaries` names only pass
/// values between steps, and lie in the workspace. The call's kernel is that of the last step.
Result<std::unique_ptr<Call>> inSequence(std::vector<Step> steps,
                                         std::span<const std::string_view> temporaries);

} // namespace tilegemm
