// Like any pipeline for modules, ours is nested to reach an inner one.
// RUN: gemm-opt %s --pass-pipeline='builtin.module(builtin.module(gemm-pipeline))' | FileCheck %s

// CHECK-LABEL: module @first
// CHECK:         gpu.binary
// CHECK-LABEL: module @second
// CHECK:         gpu.binary
!a = memref<16x128xf8E4M3FN>
module {
  module @first {
    func.func @f(%a: !a, %out: memref<16x16xf32>) {
      gemm.matmul %a, %a into %out : !a, !a, memref<16x16xf32>
      return
    }
  }
  module @second {
    func.func @f(%a: !a, %out: memref<16x16xbf16>) {
      gemm.matmul %a, %a into %out : !a, !a, memref<16x16xbf16>
      return
    }
  }
}
