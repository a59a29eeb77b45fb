// Batch invariance: a row's bits depend on that row and the weights alone.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"

#include <vector>

namespace tilegemm {

/// Whether TILEGEMM_BATCH_INVARIANT is 1. It is read once.
bool isBatchInvariantByDefault();

/// All configs that do not split K add the same terms in the same order, whatever their tiles. So
/// among them the choice may follow M, and the bits do not.
constexpr bool keepsOrderOfK(WorkSplit split) {
  return split == WorkSplit::Tiles || split == WorkSplit::Walk;
}

/// `name` is what the message calls the split.
Result<> verifyKeepsOrderOfK(std::string_view name, WorkSplit split);

/// Removes the configs that split K, or refuses them if there are no others.
Result<> keepBatchInvariant(std::vector<KernelConfig> &configs);

} // namespace tilegemm
