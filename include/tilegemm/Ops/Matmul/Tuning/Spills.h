// The cost model only estimates registers, so the config that it chooses may turn out to spill.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"

#include <functional>
#include <span>

namespace tilegemm {

struct CompileError : Error {
  /// Implicit, since TILEGEMM_TRY and `fail` give a plain Error.
  CompileError(Error error, bool isSpill = false) : Error(std::move(error)), isSpill(isSpill) {}

  /// The config is legal, but its kernel needs scratch memory. Another config may do without.
  bool isSpill;
};

/// TILEGEMM_TRY passes on only the plain Error.
template <typename T = void>
using Compiled = tl::expected<T, CompileError>;

template <typename T>
bool spills(const Compiled<T> &outcome) {
  return !outcome && outcome.error().isSpill;
}

/// `ranked` starts with the config that gave `spill`. Attempts the best config of each other loop
/// shape until one does not spill, and gives that config or its error. If all spill, gives `spill`.
Compiled<KernelConfig>
retryAfterSpill(const CompileError &spill, std::span<const KernelConfig> ranked,
                const std::function<Compiled<>(const KernelConfig &)> &attempt);

} // namespace tilegemm
