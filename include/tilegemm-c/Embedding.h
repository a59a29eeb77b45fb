// Registration and pipelines, for compilers that use MLIR's C API. Link TileGEMM::CAPI.
#pragma once

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Gemm, gemm);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Tile, tile);

/// Adds `gemm`, `tile` and the upstream dialects that they are written with.
MLIR_CAPI_EXPORTED void tilegemmRegisterDialects(MlirDialectRegistry registry);

/// Adds every pass and pipeline to MLIR's global registry, for mlirParsePassPipeline.
MLIR_CAPI_EXPORTED void tilegemmRegisterPasses(void);

typedef enum TileGemmStage {
  TileGemmStageAll = 0,        ///< Configure, Tile, Lower and Serialize.
  TileGemmStageConfigure = 1,  ///< Attaches a config to each `gemm.matmul`.
  TileGemmStageTile = 2,       ///< Creates the kernels, at the wave level of `tile`.
  TileGemmStageLower = 3,      ///< Takes them to the LLVM dialect.
  TileGemmStageSerialize = 4,  ///< Makes a `gpu.binary` of each.
  TileGemmStageFromLinalg = 5, ///< Turns `linalg`'s FP8 products into `gemm.matmul`.
  /// All stages, and the functions too: it gives a program that calls tilegemm-c/Runner.h.
  TileGemmStageHost = 6,
} TileGemmStage;

/// Zero the struct, then set structSize and the fields that you need. The strings are copied.
typedef struct TileGemmPipelineOptions {
  size_t structSize;     ///< sizeof(TileGemmPipelineOptions)
  const char *target;    ///< gfx950 if null.
  const char *config;    ///< A config's name, whole or in part.
  const char *workSplit; ///< auto, tiles, walk, split-k, stream-k or stream-k-atomic.
  const char *format;    ///< object, asm or llvm.
  int64_t expectedM;     ///< If not 0, the likely M of products whose M is dynamic.
  int32_t remarks;       ///< If not 0, a remark explains each choice of a config.
  int32_t debugInfo;     ///< If not 0, the kernels get line tables.
  const char *memory;    ///< For TileGemmStageHost: host (the default) or device.
} TileGemmPipelineOptions;

/// Appends a stage to a pass manager for `builtin.module`. `options` may be null. Fails, and adds
/// nothing, if the pass manager is for another op, or if the stage or a field is unknown to this
/// version. Bad values of options are diagnosed when the passes run.
MLIR_CAPI_EXPORTED MlirLogicalResult tilegemmBuildPipeline(MlirOpPassManager passes,
                                                           TileGemmStage stage,
                                                           const TileGemmPipelineOptions *options);

#ifdef __cplusplus
}
#endif
