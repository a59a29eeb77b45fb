// Compiles a grouped product, launches it on a GPU or else the emulator, and checks the result.
#include "tilegemm-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { G = 2, M = 8, N = 16, K = 256, E4M3_ONE = 0x38, E4M3_TWO = 0x40 };

static void check(TileGemmStatus status) {
  if (status != TileGemmStatusOk) {
    fprintf(stderr, "error: %s\n", tilegemmLastError());
    exit(1);
  }
}

static void *upload(TileGemmDevice *device, const void *data, size_t bytes) {
  void *memory;
  check(tilegemmAllocate(device, bytes, &memory));
  check(tilegemmCopyToDevice(device, memory, data, bytes));
  return memory;
}

int main(void) {
  static uint8_t aData[M][K], bData[G][N][K];
  static float outData[M][N];
  const int32_t offsetData[G + 1] = {0, 3, M};
  memset(aData, E4M3_ONE, sizeof aData);
  memset(bData[0], E4M3_ONE, sizeof bData[0]);
  memset(bData[1], E4M3_TWO, sizeof bData[1]);

  TileGemmDevice *device;
  check(tilegemmDeviceOpen(TileGemmDeviceAuto, NULL, -1, &device));
  TileGemmTensor a = {.type = TileGemmTypeE4M3, .rank = 2, .shape = {M, K}, .strides = {K, 1}};
  TileGemmTensor b = {
      .type = TileGemmTypeE4M3, .rank = 3, .shape = {G, N, K}, .strides = {sizeof bData[0], K, 1}};
  TileGemmTensor out = {
      .type = TileGemmTypeF32, .rank = 2, .shape = {M, N}, .strides = {sizeof outData[0], 4}};
  TileGemmTensor offsets = {.type = TileGemmTypeI32, .rank = 1, .shape = {G + 1}, .strides = {4}};
  a.data = upload(device, aData, sizeof aData);
  b.data = upload(device, bData, sizeof bData);
  out.data = upload(device, outData, sizeof outData);
  offsets.data = upload(device, offsetData, sizeof offsetData);
  TileGemmMatmul matmul = {.structSize = sizeof matmul,
                           .a = &a,
                           .b = &b,
                           .out = &out,
                           .groups = &offsets,
                           .kind = TileGemmKindGroupOffsets};

  const TileGemmKernel *kernel;
  size_t workspaceBytes;
  void *workspace = NULL;
  check(tilegemmKernelGet(device, &matmul, &kernel));
  check(tilegemmWorkspaceSize(kernel, &matmul, &workspaceBytes));
  if (workspaceBytes)
    check(tilegemmAllocate(device, workspaceBytes, &workspace));
  check(tilegemmLaunch(kernel, &matmul, workspace, workspaceBytes, NULL));
  check(tilegemmSynchronize(device, NULL));
  check(tilegemmCopyToHost(device, outData, out.data, sizeof outData));

  int wrong = 0;
  for (int row = 0; row < M; ++row)
    for (int column = 0; column < N; ++column)
      wrong += outData[row][column] != (row < offsetData[1] ? K : 2 * K);
  printf("%s on %s: %d wrong\n", tilegemmKernelName(kernel), tilegemmDeviceDescription(device),
         wrong);

  void *memory[] = {a.data, b.data, out.data, offsets.data, workspace};
  for (size_t index = 0; index < sizeof memory / sizeof *memory; ++index)
    check(tilegemmFree(device, memory[index]));
  tilegemmDeviceClose(device);
  return wrong != 0;
}
