// Calls into libtilegemm_compiler.so, which is loaded on first use.
#pragma once

#include "tilegemm-c/Compiler.h"
#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/Tuning/Spills.h"

namespace tilegemm {

Compiled<std::string> compileProblem(const std::string &json, const Target &target,
                                     const std::string &config, TileGemmEmit emit);

/// A kernel that is no matmul. See tilegemmCompileOp.
Compiled<std::string> compileOp(const std::string &op, const std::string &json,
                                const Target &target, TileGemmEmit emit = TileGemmEmitObject);

/// `config` and `workSplit` may be empty.
Result<std::string> compileSource(std::string_view source, const std::string &name,
                                  const Target &target, const std::string &config,
                                  const std::string &workSplit, TileGemmEmit emit);

} // namespace tilegemm
