// Batch invariance: a row's bits depend on that row and the weights alone.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"

#include <vector>

namespace tilegemm {

/// Whether TILEGEMM_BATCH_INVARIANT is 1. It is read once.
bool isBatchInvariantByDefault();

constexpr bool keepsOrderOfK(WorkSplit split) {
  return split == WorkSplit::Tiles || split == WorkSplit::Walk;
}

/// All such configs add the same terms in the same order, whatever their tiles. So among them the
/// choice may follow M, and the bits do not.
inline bool keepsOrderOfK(const KernelConfig &config) {
  return keepsOrderOfK(config.split) && !config.multipliesByWarps();
}

/// `name` is what the message calls the split.
Result<> verifyKeepsOrderOfK(std::string_view name, WorkSplit split);
Result<> verifyKeepsOrderOfK(std::string_view name, const KernelConfig &config);

/// Removes the configs that add in another order, or refuses them if there are no others.
Result<> keepBatchInvariant(std::vector<KernelConfig> &configs);

} // namespace tilegemm
