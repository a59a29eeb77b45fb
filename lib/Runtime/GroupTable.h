// Products whose groups each have tensors of their own.
#pragma once

#include "tilegemm/Runtime/Call.h"

namespace tilegemm {

/// `describeCall` for the kind GroupTable. Each group is checked as a dense product.
Result<Call> describeTableCall(const Matmul &matmul, const Problem *preferred);

/// The entries of the index tensor, group after group.
Result<std::vector<int64_t>> groupTable(const Matmul &matmul);

} // namespace tilegemm
