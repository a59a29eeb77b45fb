// Finds the kernels for a TileGemmQuantize, and binds its tensors to them.
#pragma once

#include "tilegemm/Ops/Quantize/Kernel.h"
#include "tilegemm/Runtime/Call.h"
#include "tilegemm/Runtime/Device.h"

#include <map>

namespace tilegemm {

using Quantize = TileGemmQuantize;

/// See tilegemmPrecompileQuantize.
Result<> precompile(const Quantize &quantize, const Target &target);

class QuantizeKernels {
public:
  explicit QuantizeKernels(Device &device) : device(device) {}

  /// See tilegemmBindQuantize. Addresses may still be null.
  Result<std::unique_ptr<Call>> bind(const Quantize &quantize);

private:
  Result<const Kernel *> load(const QuantizeKernel &kernel);

  Device &device;
  /// Spelling out a cache key would take longer than the rest of a call.
  std::map<QuantizeKernel, const Kernel *> loaded;
  std::mutex mutex;
};

} // namespace tilegemm
