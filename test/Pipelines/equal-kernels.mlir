// RUN: gemm-opt %s --gemm-pipeline=config=t16x32x128_w1x1_b2_simple_tiles_c1x1 -o %t
// RUN: FileCheck %s < %t

// The pipeline takes its own output, but not for another chip.
// RUN: gemm-opt %t --gemm-pipeline | FileCheck %s
// RUN: not gemm-opt %t --gemm-pipeline=target=gfx1250 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: the kernel is compiled already, for gfx950; allowed: gfx1250, the target

// CHECK: gemm.quantize {{.*}}kernel = @[[QUANTIZE:[a-z_0-9]*]]::
// CHECK: gemm.matmul {{.*}}kernel = @[[PRODUCT:[a-z_0-9]*]]::
// CHECK: gemm.quantize {{.*}}kernel = @[[QUANTIZE]]::
// CHECK: gemm.matmul {{.*}}kernel = @[[PRODUCT]]::
// CHECK-COUNT-3: gpu.binary
// CHECK-NOT: gpu.binary
!a = memref<?x128xf8E4M3FN>
!b = memref<128x128xf8E4M3FN>
!x = memref<?x128xbf16>
func.func @layers(%x: !x, %a: !a, %scale: memref<?x1xf32>, %b: !b, %other: !b) {
  gemm.quantize "row" %x : !x by_rows(%a, %scale : !a, memref<?x1xf32>)
  gemm.matmul %a, %b into %x : !a, !b, !x
  gemm.quantize "row" %x : !x by_rows(%a, %scale : !a, memref<?x1xf32>)
  gemm.matmul %a, %other into %x : !a, !b, !x
  gemm.matmul %a, %other into %x {accumulate} : !a, !b, !x
  return
}
