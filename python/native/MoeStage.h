// One launch of an expert layer's stage `route` or `combine`, described to the C API.
#pragma once

#include "Arguments.h"
#include "Call.h"

namespace tilegemm::python {

class MoeStage {
public:
  /// `tensors` has them by their names in `gemm.moe_stage`.
  MoeStage(const nb::str &stage, const nb::dict &tensors);

  int device() const { return arrays.at(0).device; }

  // As those of `Quantize`.
  size_t prepare(const Device &on);
  void launch(nb::handle workspace, uintptr_t stream) const;

private:
  std::string stage;
  std::vector<std::string> names;
  std::vector<Array> arrays;
  Call call;
};

} // namespace tilegemm::python
