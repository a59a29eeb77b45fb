#include "tilegemm/Chips/AmdCosts.h"

namespace tilegemm {

const AmdCosts &amdCosts() {
  static constexpr AmdCosts kCosts{
#include "AmdCosts.inc"
  };
  return kCosts;
}

} // namespace tilegemm
