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

Result<> verifyKeepsOrderOfK(std::string_view name, const KernelConfig &config) {
  if (config.multipliesByWarps())
    return fail("the schedule is warpmma, which sums K in an order of its own; allowed with "
                "batch_invariant: roles");
  return verifyKeepsOrderOfK(name, config.split);
}

Result<> keepBatchInvariant(std::vector<KernelConfig> &configs) {
  const KernelConfig first = configs.front();
  std::erase_if(configs, [](const KernelConfig &config) { return !keepsOrderOfK(config); });
  return configs.empty() ? verifyKeepsOrderOfK("the work split", first) : Result<>();
}

} // namespace tilegemm
