#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"

#include "tilegemm/Ops/Matmul/Names.h"

#include <cstdlib>

namespace tilegemm {

bool isBatchInvariantByDefault() {
  static const bool isOn = [] {
    const char *value = std::getenv("TILEGEMM_BATCH_INVARIANT");
    return value && std::string_view(value) == "1";
  }();
  return isOn;
}

Result<> verifyKeepsOrderOfK(std::string_view name, WorkSplit split) {
  if (keepsOrderOfK(split))
    return {};
  return fail(name, " is ", nameOf(split), "; allowed with batch_invariant: tiles, walk",
              isBatchInvariantByDefault() ? " (TILEGEMM_BATCH_INVARIANT is 1)" : "");
}

Result<> keepBatchInvariant(std::vector<KernelConfig> &configs) {
  const WorkSplit first = configs.front().split;
  std::erase_if(configs, [](const KernelConfig &config) { return !keepsOrderOfK(config.split); });
  return configs.empty() ? verifyKeepsOrderOfK("the work split", first) : Result<>();
}

} // namespace tilegemm
