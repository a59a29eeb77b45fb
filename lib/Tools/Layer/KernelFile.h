// A layer's kernels in one file: safetensors, with each step's object as a tensor of bytes.
#pragma once

#include "Options.h"
#include "tilegemm/Runtime/Moe/Selection.h"

namespace tilegemm {

/// What gemm-compile writes for a layer. Texts follow one another, each under a comment.
Result<std::string> compileLayer(const CompileOptions &options, const Target &target);

struct KernelFile {
  std::string target;
  std::vector<std::string> images;
};

Result<KernelFile> readKernelFile(const std::string &path);

} // namespace tilegemm
