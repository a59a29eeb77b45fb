#include "tilegemm/Chips/HopperRates.h"

namespace tilegemm {

const HopperRates &hopperRates() {
  static constexpr HopperRates kRates{
#include "HopperRates.inc"
  };
  return kRates;
}

} // namespace tilegemm
