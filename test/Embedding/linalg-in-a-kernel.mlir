// RUN: gemm-opt %s --convert-linalg-to-gemm | FileCheck %s

// CHECK: gemm.matmul
func.func @host(%a: memref<16x128xf8E4M3FN>, %b: memref<128x16xf8E4M3FN>, %c: memref<16x16xf32>) {
  linalg.matmul ins(%a, %b : memref<16x128xf8E4M3FN>, memref<128x16xf8E4M3FN>) outs(%c : memref<16x16xf32>)
  return
}

// CHECK: gpu.func @kernel
// CHECK-NEXT: linalg.matmul
gpu.module @theirs {
  gpu.func @kernel(%a: memref<16x128xf8E4M3FN>, %b: memref<128x16xf8E4M3FN>, %c: memref<16x16xf32>) kernel {
    linalg.matmul ins(%a, %b : memref<16x128xf8E4M3FN>, memref<128x16xf8E4M3FN>) outs(%c : memref<16x16xf32>)
    gpu.return
  }
}
