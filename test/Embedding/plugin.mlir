// Stock mlir-opt with the plugin gives what gemm-opt gives.
// RUN: mlir-opt %s --load-dialect-plugin=%build/lib/libtilegemm_plugin.so \
// RUN:   --load-pass-plugin=%build/lib/libtilegemm_plugin.so \
// RUN:   --pass-pipeline='builtin.module(convert-linalg-to-gemm,gemm-pipeline{target=gfx1250})' > %t
// RUN: FileCheck %s < %t
// RUN: gemm-opt %s --convert-linalg-to-gemm --gemm-pipeline=target=gfx1250 | diff %t -

// CHECK-COUNT-2: gemm.matmul
// CHECK-COUNT-2: gpu.binary {{.*}}chip = "gfx1250"
!a = memref<128x128xf8E4M3FN>
func.func @f(%a: !a, %out: memref<128x128xf32>) {
  gemm.matmul %a, %a into %out : !a, !a, memref<128x128xf32>
  linalg.matmul ins(%a, %a : !a, !a) outs(%out : memref<128x128xf32>)
  return
}
