#include "tilegemm/Ops/Matmul/Backend.h"

namespace tilegemm {

const Backend &backendOf(const Target &target) {
  return target.vendor == Vendor::Nvidia ? hopperBackend() : amdBackend();
}

const Backend &backendOf(const KernelConfig &config) {
  return config.hasRoles() ? hopperBackend() : amdBackend();
}

Result<> verifyRange(std::string_view what, int value, int lowest, int highest) {
  if (value < lowest || value > highest)
    return fail(what, " is ", value, "; allowed: ", lowest, " to ", highest);
  return {};
}

Result<> verifySplitCount(const KernelConfig &config) {
  constexpr int kMaxSplitCount = 64;
  const bool splitK = config.split == WorkSplit::SplitK;
  return verifyRange(concat("the number of K parts under ", nameOf(config.split)),
                     config.splitCount, splitK ? 2 : 1, splitK ? kMaxSplitCount : 1);
}

} // namespace tilegemm
