// The interface of a layer's kernel that is no matmul, and its part of a manifest.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Moe/Tensors.h"

namespace tilegemm {

constexpr std::string_view kMoeStageOp = "moe_stage";

/// Every fact that changes the generated code.
struct StageKernel {
  MoeStage stage = MoeStage::Route;
  MoeProblem problem;

  bool operator==(const StageKernel &) const = default;
};

Result<> verifyKernel(const StageKernel &kernel);

/// The symbol, which is what a profiler shows.
std::string kernelName(const StageKernel &kernel);

Signature signatureOf(const StageKernel &kernel, const Target &target);

/// As `KernelManifest::opFields`.
std::string toJson(const StageKernel &kernel);
Result<StageKernel> parseStageKernel(std::string_view json);

} // namespace tilegemm
