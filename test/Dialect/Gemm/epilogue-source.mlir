// The manifest holds a region's `source` only while that spells the region.
// RUN: gemm-opt %s --split-input-file --gemm-pipeline='target=gfx950 config=t16x16' | FileCheck %s

// CHECK-LABEL: @current
// CHECK: gpu.binary {{.*}}region\22:\22^bb0(%sum: f32): gemm.yield %sum : f32
!a = memref<16x128xf8E4M3FN>
func.func @current(%a: !a, %out: memref<16x16xf32>) {
  gemm.matmul %a, %a into %out {source = "^bb0(%sum: f32): gemm.yield %sum : f32"}
      : !a, !a, memref<16x16xf32> epilogue {
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }
  return
}

// -----

// CHECK-LABEL: @stale
// CHECK: gpu.binary {{.*}}region\22:\22^bb0({{.*}}arith.negf
!a = memref<16x128xf8E4M3FN>
func.func @stale(%a: !a, %out: memref<16x16xf32>) {
  gemm.matmul %a, %a into %out {source = "^bb0(%sum: f32): gemm.yield %sum : f32"}
      : !a, !a, memref<16x16xf32> epilogue {
  ^bb0(%x: f32):
    %y = arith.negf %x : f32
    gemm.yield %y : f32
  }
  return
}

// -----

// CHECK-LABEL: @unreadable
// CHECK: gpu.binary {{.*}}region\22:\22^bb0({{.*}}gemm.yield
!a = memref<16x128xf8E4M3FN>
func.func @unreadable(%a: !a, %out: memref<16x16xf32>) {
  gemm.matmul %a, %a into %out {source = "x"} : !a, !a, memref<16x16xf32> epilogue {
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }
  return
}
