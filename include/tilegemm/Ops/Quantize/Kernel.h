// A quantise kernel's interface, and its part of a manifest.
#pragma once

#include "tilegemm/Ops/Quantize/Tiling.h"

namespace tilegemm {

constexpr std::string_view kQuantizeOp = "quantize";

/// Every fact that changes the generated code.
struct QuantizeKernel {
  QuantizeProblem problem;
  QuantizeTiling tiling;

  auto operator<=>(const QuantizeKernel &) const = default;
};

/// The symbol, which is what a profiler shows.
std::string kernelName(const QuantizeKernel &kernel);

/// The grid has a workgroup for each tile. Along an axis that one scale covers, a single workgroup
/// walks over all the tiles, or one for each part if there is an `amax` tensor.
Signature signatureOf(const QuantizeKernel &kernel);

/// As `KernelManifest::opFields`.
std::string toJson(const QuantizeKernel &kernel);
Result<QuantizeKernel> parseQuantizeKernel(std::string_view json);

} // namespace tilegemm
