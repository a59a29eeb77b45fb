// Runs the pipeline through MLIR's C API and prints the result, which holds the assembly.
#include "tilegemm-c/Embedding.h"

#include <stdio.h>

static const char source[] =
    "func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>,"
    "             %out: memref<?x64xbf16>) {"
    "  gemm.matmul %a, %b into %out"
    "      : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>"
    "  return"
    "}";

static void print(MlirStringRef text, void *file) { fwrite(text.data, 1, text.length, file); }

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  tilegemmRegisterDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, true);
  mlirDialectRegistryDestroy(registry);
  MlirModule module = mlirModuleCreateParse(context, mlirStringRefCreateFromCString(source));
  MlirPassManager passes = mlirPassManagerCreate(context);

  TileGemmPipelineOptions options = {
      .structSize = sizeof options, .target = argc > 1 ? argv[1] : NULL, .format = "asm"};
  bool ok =
      !mlirModuleIsNull(module) &&
      mlirLogicalResultIsSuccess(tilegemmBuildPipeline(mlirPassManagerGetAsOpPassManager(passes),
                                                       TileGemmStageAll, &options)) &&
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module)));
  if (ok)
    mlirOperationPrint(mlirModuleGetOperation(module), print, stdout);

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return !ok;
}
