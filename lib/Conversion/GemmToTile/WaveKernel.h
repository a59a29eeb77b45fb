// What the kernels that start at the wave level share.
#pragma once

#include "Views.h"
#include "tilegemm/Ops/Quantize/Kernel.h"

namespace tilegemm::tile {

struct WaveKernel {
  std::string name;
  KernelManifest manifest; ///< With its op and its signature.
  int threads = 0;
  /// Builds the kernel's body, and gives the bytes of shared memory that it needs.
  llvm::function_ref<int(Builder &, const KernelArguments &)> build;
};

/// Creates the kernel with its manifest, and sets the op's `kernel` attribute.
mlir::LogicalResult createKernel(mlir::Operation *op, const WaveKernel &kernel,
                                 const Target &target);

/// Runs `body` for each index in a range. `carried` is updated in place.
void loop(Builder &builder, Int first, Int end, int step, llvm::MutableArrayRef<Int> carried,
          llvm::function_ref<void(Int)> body);

/// The work of a quantise kernel's workgroup of that number. Gives its bytes of shared memory.
int buildQuantize(Builder &builder, const QuantizeKernel &kernel, const KernelArguments &arguments,
                  int waveSize, Int workgroup);

} // namespace tilegemm::tile
