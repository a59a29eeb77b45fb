// Products whose groups each have tensors of their own.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

/// `infer` for the kind GroupTable. It checks each group in full, as a dense product.
Result<> inferTable(const Matmul &matmul, const Problem *preferred, Description &description);

/// Points the tensors of `shared` at where the table counts from.
void setBaseAddresses(std::span<const Binding> groups, Binding &shared);

/// The entries of the index tensor, group after group.
std::vector<int64_t> tableEntries(std::span<const Binding> groups);

} // namespace tilegemm
