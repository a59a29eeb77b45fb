// One call of the quantise kernels, described to the C API.
#pragma once

#include "Arguments.h"
#include "Call.h"

namespace tilegemm::python {

class Quantize {
public:
  /// `tensors` are those of TileGemmQuantize, in order, with None for null. The package has just
  /// allocated the outputs beside `x`.
  Quantize(const nb::list &tensors, nb::handle scaling, nb::handle scaleRounding, nb::handle tiling,
           bool findsGlobalScale, bool transposes, nb::handle activation);
  Quantize(const Quantize &) = delete;
  Quantize &operator=(const Quantize &) = delete;

  int device() const { return arrays.front().device; }

  void precompile(nb::handle target) const;
  /// Finds the kernels, and returns the bytes of workspace that they need.
  size_t prepare(const Device &on);
  void launch(nb::handle workspace, uintptr_t stream) const;

private:
  std::array<Array, 13> arrays;
  nb::tuple texts;
  TileGemmQuantize quantize{};
  Call call;
};

} // namespace tilegemm::python
