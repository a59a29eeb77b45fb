// Registration and pass pipelines, for tools and for compilers that embed TileGEMM.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

#include <string>

namespace tilegemm {

struct PipelineOptions {
  std::string target = "gfx950";
  std::string config;             ///< A config's name, whole or in part.
  std::string workSplit = "auto"; ///< As the flag `--work-split`.
  std::string format = "object";  ///< `object`, `asm` or `llvm`.
  bool launcherZeroes = false;    ///< As the option of `gemm-outline-kernels`.
  int64_t expectedM = 0;          ///< The likely M of products whose M is dynamic.
  bool remarks = false;           ///< Explains each choice of a config.
  bool debugInfo = false;         ///< Adds line tables to the kernels.
  std::string memory = "host";    ///< Where the host stage takes buffers to be: `host` or `device`.
};

/// Adds `gemm`, `tile` and the upstream dialects that they are written with.
void registerDialects(mlir::DialectRegistry &registry);

/// Adds every pass and pipeline to MLIR's global registry.
void registerPasses();

// The stages, in order. Each takes a pass manager for `builtin.module`.

/// Attaches a config to each `gemm.matmul`, and passes over those that would spill.
void buildConfigurePipeline(mlir::OpPassManager &passes, const PipelineOptions &options);
/// Creates the kernels and takes them to the wave level of `tile`.
void buildTilePipeline(mlir::OpPassManager &passes, const PipelineOptions &options);
/// Takes them on to the LLVM dialect.
void buildLowerPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);
/// Makes a `gpu.binary` of each.
void buildSerializePipeline(mlir::OpPassManager &passes, const PipelineOptions &options);

/// All four stages.
void buildPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);

/// From functions on tensors or memrefs, with `linalg` and `gemm` ops, to a program in the LLVM
/// dialect that calls tilegemm-c/Runner.h. It includes the four stages.
void buildHostPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);

} // namespace tilegemm
