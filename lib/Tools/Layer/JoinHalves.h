// Makes one tensor of a gate's and an up projection's, without reading either.
#pragma once

#include "Safetensors.h"

namespace tilegemm {

/// Each expert gets its gate's rows and then its up rows. `suffix` is empty, `_scale`,
/// `_global_scale` or `_bias`, and each half's weights have `rows` rows. Where a scale's blocks
/// would cross from one half to the other, the result has a scale for each row.
Result<StoredTensor> joinHalves(const std::string &suffix, StoredTensor gate, StoredTensor up,
                                int64_t experts, int64_t rows);

} // namespace tilegemm
