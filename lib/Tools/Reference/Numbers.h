// The values of each format, and how far rounding to it may move one.
#pragma once

#include "tilegemm/Abi/Format.h"

namespace tilegemm {

/// Element `index` of a contiguous row.
float decode(ElementType type, const char *row, int64_t index = 0);

struct Rounding {
  double relative; ///< Half a unit in the last place of a normal value,
  double absolute; ///< and of a subnormal one.
  double largest;
};

Rounding roundingOf(ElementType type);

/// To the nearest value, and to even on a tie. What is then past the largest becomes infinite.
double roundTo(ElementType type, double value);

/// The scale that `quantize` gives a block of `format` whose largest magnitude is `amax`.
double scaleFor(double amax, ElementType format, ElementType scaleType);

} // namespace tilegemm
