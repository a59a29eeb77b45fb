// Accumulation into f32 loads nothing.
// RUN: gemm-compile %s --target=sm_90a --config=t128x128_w8x1_tiles -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --implicit-check-not=ld.global
// CHECK-COUNT-32: red.global.add.v2.f32

func.func @matmul(%a: memref<?x512xf8E4M3FN>, %b: memref<256x512xf8E4M3FN>, %out: memref<?x256xf32>) {
  gemm.matmul %a, %b into %out {accumulate}
      : memref<?x512xf8E4M3FN>, memref<256x512xf8E4M3FN>, memref<?x256xf32>
  return
}
