// The matmul's part of a manifest: its problem and its config.
#pragma once

#include "tilegemm/Abi/Manifest.h"
#include "tilegemm/Ops/Matmul/Names.h"
#include "tilegemm/Ops/Matmul/Signature.h"

namespace tilegemm {

constexpr std::string_view kMatmulOp = "matmul";

struct MatmulKernel {
  Problem problem;
  KernelConfig config;
  /// A ragged group's first tile starts at its first row rounded down to a multiple of this.
  int rowAlignment = 1;

  bool operator==(const MatmulKernel &) const = default;
};

/// See `MatmulKernel::rowAlignment`.
int rowAlignment(const Problem &problem);

/// Makes `manifest` that of this matmul. The caller sets the arguments that the kernel really
/// takes, its threads and its shared memory before.
void writeMatmul(const MatmulKernel &kernel, KernelManifest &manifest);

/// Also fills in what a manifest of version 1 leaves to its problem and its config.
Result<MatmulKernel> readMatmul(KernelManifest &manifest);

std::string toJson(const Problem &problem);
Result<Problem> parseProblem(std::string_view json);

} // namespace tilegemm
