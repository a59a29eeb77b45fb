// The compiler behind a C interface, in libtilegemm_compiler.so. Any thread may call it.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TileGemmEmit {
  TileGemmEmitObject = 0,   ///< An ELF code object that carries its manifest.
  TileGemmEmitAssembly = 1, ///< Text that assembles and links to the same.
  TileGemmEmitMlir = 2,     ///< The kernel in the LLVM and ROCDL dialects.
  TileGemmEmitLlvm = 3,     ///< LLVM IR, before it is optimised.
  TileGemmEmitGemm = 4,     ///< The `gemm` dialect, with the config attached.
  TileGemmEmitTile = 5,     ///< The `tile` dialect at the wave level.
} TileGemmEmit;

/// The output of one compilation, or the reason why there is none.
typedef struct TileGemmCompilation TileGemmCompilation;

/// Compiles the problem that `problemJson` describes, in the form that manifests use. `config` is a
/// config name, whole or in part, or null. Never returns null.
TileGemmCompilation *tilegemmCompileProblem(const char *problemJson, const char *target,
                                            const char *config, TileGemmEmit emit);

/// Compiles a kernel that is no matmul. `op` is `quantize`, and `json` has the op's fields of a
/// manifest. Never returns null.
TileGemmCompilation *tilegemmCompileOp(const char *op, const char *json, const char *target,
                                       TileGemmEmit emit);

/// Compiles MLIR text or bytecode that holds one kernel. `name` labels diagnostics. `config` and
/// `workSplit` are as the flags of those names, or null. Never returns null.
TileGemmCompilation *tilegemmCompileSource(const char *source, size_t size, const char *name,
                                           const char *target, const char *config,
                                           const char *workSplit, TileGemmEmit emit);

/// Null on success.
const char *tilegemmCompilationError(const TileGemmCompilation *compilation);
/// Whether the error is that the kernel spills registers, which it may not under another config.
int tilegemmCompilationSpills(const TileGemmCompilation *compilation);
const char *tilegemmCompilationData(const TileGemmCompilation *compilation);
size_t tilegemmCompilationSize(const TileGemmCompilation *compilation);
void tilegemmCompilationDestroy(TileGemmCompilation *compilation);

#ifdef __cplusplus
}
#endif
