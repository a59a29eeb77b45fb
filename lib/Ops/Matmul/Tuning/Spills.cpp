#include "tilegemm/Ops/Matmul/Tuning/Spills.h"

#include <set>
#include <tuple>

namespace tilegemm {
namespace {

constexpr size_t kMaxAttempts = 16;

/// What decides a kernel's registers. Buffers and the work split hardly do.
auto loopShape(const KernelConfig &config) {
  return std::tuple(config.tileM, config.tileN, config.tileK, config.wavesM, config.wavesN,
                    config.schedule);
}

} // namespace

Compiled<KernelConfig>
retryAfterSpill(const CompileError &spill, std::span<const KernelConfig> ranked,
                const std::function<Compiled<>(const KernelConfig &)> &attempt) {
  if (ranked.empty())
    return tl::unexpected(spill);
  std::set tried{loopShape(ranked.front())};
  for (const KernelConfig &config : ranked) {
    if (tried.size() == kMaxAttempts || !tried.insert(loopShape(config)).second)
      continue;
    if (Compiled<> outcome = attempt(config); !spills(outcome))
      return outcome.map([&] { return config; });
  }
  return tl::unexpected(spill);
}

} // namespace tilegemm
