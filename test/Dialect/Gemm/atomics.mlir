// A stream-k-atomic kernel can only add, and the program must mean what it meant.
// RUN: gemm-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-gemm \
// RUN:   --gemm-pipeline='target=gfx950 work-split=stream-k-atomic' | FileCheck %s

// CHECK-LABEL: @fill_then_product
// CHECK:       linalg.fill ins({{.*}}) outs(%arg1
// CHECK-NEXT:  gemm.matmul {{.*}} into %arg1 {accumulate,
// CHECK:       gpu.binary {{.*}}accumulate\22:true
func.func @fill_then_product(%a: memref<16x16xf8E4M3FN>, %out: memref<16x16xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%out : memref<16x16xf32>)
  linalg.matmul ins(%a, %a : memref<16x16xf8E4M3FN>, memref<16x16xf8E4M3FN>) outs(%out : memref<16x16xf32>)
  return
}

// -----

// CHECK-LABEL: @groups_along_k
// CHECK-NEXT:  %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT:  linalg.fill ins(%[[ZERO]] : f32) outs(%arg2
// CHECK-NEXT:  gemm.matmul {{.*}}{accumulate,
!a = memref<16x?xf8E4M3FN>
func.func @groups_along_k(%a: !a, %offsets: memref<3xi32>, %out: memref<2x16x16xf32>) {
  gemm.matmul %a, %a into %out groups <k_offsets> (%offsets : memref<3xi32>) : !a, !a, memref<2x16x16xf32>
  return
}

// -----

// CHECK-LABEL: @accumulates
// CHECK-NEXT:  gemm.matmul
!a = memref<2x16x128xf8E4M3FN>
func.func @accumulates(%a: !a, %rows: memref<2xi32>, %out: memref<2x16x16xf32>) {
  gemm.matmul %a, %a into %out groups <masked_m> (%rows : memref<2xi32>) {accumulate} : !a, !a, memref<2x16x16xf32>
  return
}

// -----

!a = memref<2x16x128xf8E4M3FN>
func.func @overwrites_some_rows(%a: !a, %rows: memref<2xi32>, %out: memref<2x16x16xf32>) {
  // expected-error @+1 {{overwrites the rows of its masked_m groups, but stream-k-atomic only adds; allowed: another work split, or `accumulate` after zeroing those rows}}
  gemm.matmul %a, %a into %out groups <masked_m> (%rows : memref<2xi32>) : !a, !a, memref<2x16x16xf32>
  return
}
