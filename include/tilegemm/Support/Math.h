#pragma once

#include <cmath>
#include <type_traits>

namespace tilegemm {

/// For values that are not negative.
template <typename Value, typename Divisor>
constexpr auto ceilDiv(Value value, Divisor divisor) {
  if constexpr (std::is_floating_point_v<decltype(value / divisor)>)
    return std::ceil(value / divisor);
  else
    return (value + divisor - 1) / divisor;
}

} // namespace tilegemm
