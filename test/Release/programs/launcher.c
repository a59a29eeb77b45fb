// A user of the first release's C API. Usage: launcher TARGET GROUP_TABLE_KERNEL
//
// Each struct lies in memory that is full of junk, so a library that reads a field which the
// program's header lacks gets junk, and one that writes such a field is seen.
#include "tilegemm-c/Emulator.h"
#include "tilegemm-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { G = 2, M = 8, N = 16, K = 256, SPLIT = 3, ROOM = 1024, JUNK = 0xA5 };
enum { E4M3_ONE = 0x38, E4M3_TWO = 0x40 };

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == TileGemmStatusOk)

static void expect(int holds, const char *text, int line) {
  if (!holds) {
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, text, tilegemmLastError());
    exit(1);
  }
}

static _Alignas(16) uint8_t aData[M][K], bData[G][N][K];
static _Alignas(16) float outData[M][N], aScaleData[M], bScaleData[G], biasData[N];
static _Alignas(16) int32_t offsetData[G + 1] = {0, SPLIT, M};

static void fillOperands(void) {
  memset(aData, E4M3_ONE, sizeof aData);
  memset(bData[0], E4M3_ONE, sizeof bData[0]);
  memset(bData[1], E4M3_TWO, sizeof bData[1]);
  for (int row = 0; row < M; ++row)
    aScaleData[row] = row + 1;
  for (int column = 0; column < N; ++column)
    biasData[column] = column;
  bScaleData[0] = 0.5f;
  bScaleData[1] = 4;
}

static void *junk(void) { return memset(malloc(ROOM), JUNK, ROOM); }

/// A dense tensor. Like the constructors below, it zeroes only what its header knows of.
static TileGemmTensor *describe(TileGemmTensor *tensor, void *data, TileGemmType type, int rank,
                                const int64_t *shape) {
  *tensor = (TileGemmTensor){.data = data, .type = type, .order = TileGemmOrderPlain, .rank = rank};
  int64_t stride = type == TileGemmTypeE4M3 ? 1 : type == TileGemmTypeI64 ? 8 : 4;
  for (int axis = rank - 1; axis >= 0; stride *= shape[axis--]) {
    tensor->shape[axis] = shape[axis];
    tensor->strides[axis] = stride;
  }
  return tensor;
}

#define SHAPE(...) sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), ((int64_t[]){__VA_ARGS__})

static TileGemmMatmul *raggedProduct(void) {
  TileGemmMatmul *matmul = junk();
  *matmul =
      (TileGemmMatmul){.structSize = sizeof *matmul,
                       .a = describe(junk(), aData, TileGemmTypeE4M3, SHAPE(M, K)),
                       .b = describe(junk(), bData, TileGemmTypeE4M3, SHAPE(G, N, K)),
                       .out = describe(junk(), outData, TileGemmTypeF32, SHAPE(M, N)),
                       .aScale = describe(junk(), aScaleData, TileGemmTypeF32, SHAPE(M, 1)),
                       .bScale = describe(junk(), bScaleData, TileGemmTypeF32, SHAPE(G, 1, 1)),
                       .bias = describe(junk(), biasData, TileGemmTypeF32, SHAPE(N)),
                       .groups = describe(junk(), offsetData, TileGemmTypeI32, SHAPE(G + 1)),
                       .kind = TileGemmKindGroupOffsets,
                       .layout = TileGemmLayoutNT,
                       .maxWorkgroups = 3,
                       .config = "t16x16x128",
                       .workSplit = "stream-k"};
  return matmul;
}

/// The same rows as two dense products, without scales or bias. The tensors form arrays.
static TileGemmMatmul *tableProduct(void) {
  TileGemmTensor *a = junk(), *b = junk(), *out = junk();
  for (int group = 0; group < G; ++group) {
    const int first = offsetData[group], rows = offsetData[group + 1] - first;
    describe(&a[group], aData[first], TileGemmTypeE4M3, SHAPE(rows, K));
    describe(&b[group], bData[group], TileGemmTypeE4M3, SHAPE(N, K));
    describe(&out[group], outData[first], TileGemmTypeF32, SHAPE(rows, N));
  }
  TileGemmMatmul *matmul = junk();
  *matmul = (TileGemmMatmul){.structSize = sizeof *matmul, .a = a, .b = b, .out = out};
  matmul->kind = TileGemmKindGroupTable;
  matmul->groupCount = G;
  return matmul;
}

/// Expects the product so many times over in `outData`, and clears it.
static void expectProduct(const TileGemmMatmul *matmul, int times) {
  for (int row = 0; row < M; ++row)
    for (int column = 0; column < N; ++column) {
      const int group = row >= SPLIT;
      float product = K * (group + 1);
      if (matmul->bias)
        product = product * aScaleData[row] * bScaleData[group] + biasData[column];
      EXPECT(outData[row][column] == times * product);
    }
  memset(outData, 0, sizeof outData);
}

static void askAbout(const TileGemmMatmul *matmul, const char *target) {
  OK(tilegemmVerify(matmul));
  TileGemmTensor *shape = describe(junk(), NULL, TileGemmTypeF32, SHAPE(1));
  OK(tilegemmOutputShape(matmul, shape));
  EXPECT(shape->rank == 2 && shape->shape[0] == M && shape->strides[0] == sizeof outData[0]);
  EXPECT(*(const uint8_t *)(shape + 1) == JUNK);

  TileGemmBlob *name, *object, *manifest;
  OK(tilegemmSelectConfig(matmul, target, &name));
  EXPECT(strstr(tilegemmBlobData(name), "t16x16x128_") &&
         strstr(tilegemmBlobData(name), "streamk"));
  OK(tilegemmCompile(matmul, target, TileGemmEmitObject, &object));
  OK(tilegemmReadManifest(tilegemmBlobData(object), tilegemmBlobSize(object), &manifest));
  EXPECT(strstr(tilegemmBlobData(manifest), tilegemmBlobData(name)) != NULL);
  tilegemmBlobDestroy(name);
  tilegemmBlobDestroy(object);
  tilegemmBlobDestroy(manifest);
  EXPECT(tilegemmSelectConfig(matmul, "gfx900", &name) == TileGemmStatusBadInput);
  EXPECT(strstr(tilegemmLastError(), "gfx900") != NULL);
}

static void compileProblem(const char *target) {
  const char *problem = "{\"kind\": \"dense\", \"layout\": \"nt\", \"n\": 16, \"k\": 256,"
                        " \"a\": {\"type\": \"e4m3\", \"order\": \"plain\"},"
                        " \"b\": {\"type\": \"e5m2\", \"order\": \"plain\"}, \"out_type\": \"f32\","
                        " \"out_alignment\": 16, \"index_type\": \"i32\", \"accumulate\": false}";
  TileGemmCompilation *gemm = tilegemmCompileProblem(problem, target, "t16x16", TileGemmEmitGemm);
  EXPECT(!tilegemmCompilationError(gemm));
  TileGemmCompilation *code =
      tilegemmCompileSource(tilegemmCompilationData(gemm), tilegemmCompilationSize(gemm), "input",
                            target, NULL, NULL, TileGemmEmitAssembly);
  EXPECT(!tilegemmCompilationError(code) && !tilegemmCompilationSpills(code));
  EXPECT(strstr(tilegemmCompilationData(code), "s_endpgm") != NULL);
  tilegemmCompilationDestroy(gemm);
  tilegemmCompilationDestroy(code);
}

static void runOnHost(TileGemmDevice *device, TileGemmMatmul *matmul) {
  const TileGemmKernel *kernel;
  matmul->accumulate = 1;
  OK(tilegemmKernelGet(device, matmul, &kernel));
  OK(tilegemmVerifyTensors(kernel, matmul, 1));
  OK(tilegemmRunOnHostTensors(kernel, matmul));
  OK(tilegemmRunOnHostTensors(kernel, matmul));
  expectProduct(matmul, 2);
  EXPECT(strstr(tilegemmEmuLastReport(), tilegemmKernelName(kernel)) != NULL);
}

static void upload(TileGemmDevice *device, const TileGemmTensor *described) {
  TileGemmTensor *tensor = (TileGemmTensor *)described;
  const void *host = tensor->data;
  const size_t bytes = tensor->shape[0] * tensor->strides[0];
  OK(tilegemmAllocate(device, bytes, &tensor->data));
  OK(tilegemmCopyToDevice(device, tensor->data, host, bytes));
}

static void countSteps(void *steps, const TilegemmEmuStep *step) {
  EXPECT(step->wave < 16 && step->text[0] >= 'a' && step->text[0] <= 'z');
  for (uint32_t index = 0; index < step->rangeCount; ++index)
    EXPECT(step->ranges[index].address != 0 && step->ranges[index].bytes <= sizeof bData);
  ++*(int *)steps;
}

static void trace(void *steps, const TilegemmEmuLaunch *launch) {
  EXPECT(launch->workgroups == 3 && launch->waves == 1 && launch->clusterSize == 1);
  EXPECT(launch->run(launch, 0, 0, countSteps, steps) == 0);
}

static void launch(TileGemmDevice *device, const TileGemmMatmul *matmul) {
  const TileGemmTensor *tensors[] = {matmul->a,      matmul->b,    matmul->out,   matmul->aScale,
                                     matmul->bScale, matmul->bias, matmul->groups};
  for (size_t index = 0; index < sizeof tensors / sizeof *tensors; ++index)
    upload(device, tensors[index]);
  const TileGemmKernel *kernel;
  size_t bytes;
  void *workspace;
  OK(tilegemmKernelGet(device, matmul, &kernel));
  OK(tilegemmWorkspaceSize(kernel, matmul, &bytes));
  OK(tilegemmAllocate(device, bytes, &workspace));
  OK(tilegemmLaunch(kernel, matmul, workspace, bytes, NULL));
  OK(tilegemmSynchronize(device, NULL));
  OK(tilegemmCopyToHost(device, outData, matmul->out->data, sizeof outData));
  expectProduct(matmul, 1);

  int steps = 0;
  tilegemmEmuSetTracer(trace, &steps);
  OK(tilegemmLaunch(kernel, matmul, workspace, bytes, NULL));
  tilegemmEmuSetTracer(NULL, NULL);
  EXPECT(steps > 0);
  OK(tilegemmFree(device, workspace));
}

static void runStoredKernel(TileGemmDevice *device, const TileGemmMatmul *matmul,
                            const char *path) {
  static char image[1 << 16];
  FILE *file = fopen(path, "rb");
  EXPECT(file != NULL);
  TileGemmKernel *kernel;
  OK(tilegemmKernelLoad(device, image, fread(image, 1, sizeof image, file), &kernel));
  fclose(file);
  OK(tilegemmRunOnHostTensors(kernel, matmul));
  expectProduct(matmul, 1);
  tilegemmKernelDestroy(kernel);

  int64_t (*table)[8] = junk();
  OK(tilegemmFillGroupTable(matmul, table[0]));
  EXPECT(table[1][0] - table[0][0] == SPLIT * K && table[1][6] == M - SPLIT && table[1][7] == K);
  EXPECT(*(const uint8_t *)table[G] == JUNK);
}

int main(int argc, char **argv) {
  EXPECT(argc == 3);
  const char *target = argv[1];
  fillOperands();
  askAbout(raggedProduct(), target);
  compileProblem(target);

  TileGemmDevice *device;
  EXPECT(tilegemmEmuSetOption("seed", "7") == 0);
  OK(tilegemmDeviceOpen(TileGemmDeviceEmulator, target, -1, &device));
  EXPECT(tilegemmDeviceIsEmulator(device) && !strcmp(tilegemmDeviceTarget(device), target));
  runOnHost(device, raggedProduct());
  launch(device, raggedProduct());
  runStoredKernel(device, tableProduct(), argv[2]);
  tilegemmDeviceClose(device);
  puts("right");
}
