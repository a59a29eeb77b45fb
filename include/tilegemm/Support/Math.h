#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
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

inline int64_t saturatingProduct(int64_t left, int64_t right) {
  int64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? std::numeric_limits<int64_t>::max()
                                                       : product;
}

} // namespace tilegemm
