// The limits on JSON from outside the program. Check them before building a tree from the text:
// copying, comparing or printing a tree takes a stack frame for each level.
#pragma once

#include "tilegemm/Support/Result.h"

namespace tilegemm {

/// The safetensors library has the same limit.
constexpr size_t kMaxJsonDepth = 127;
/// For objects whose keys are the names of fields.
constexpr size_t kMaxJsonFields = 1024;
/// For objects with a key for each tensor of a model. Large models have some 10^5.
constexpr size_t kMaxJsonTensors = size_t{1} << 22;

/// Refuses text that is not JSON, is nested too deep, or has an object with more than `maxKeys`
/// keys or with a key given twice. The message starts with `subject`.
Result<> verifyJsonLimits(std::string_view text, std::string_view subject,
                          size_t maxKeys = kMaxJsonFields);

} // namespace tilegemm
