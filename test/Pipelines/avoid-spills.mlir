// The cost model's choice for this product spills.
// RUN: not gemm-opt %s --gemm-select-config --gemm-pipeline 2>&1 | FileCheck %s --check-prefix=FIRST
// FIRST: error: the kernel {{.*}} spills

// So the pipeline takes another, in one go or by stages, and gemm-compile takes the same.
// RUN: gemm-opt %s --gemm-pipeline | FileCheck %s
// CHECK: gpu.binary
// RUN: gemm-opt %s --gemm-configure-pipeline | gemm-compile - --target=gfx950 -o %t.staged
// RUN: gemm-compile %s --target=gfx950 -o %t.whole
// RUN: cmp %t.staged %t.whole

func.func @f(%a: memref<2880x4096xf8E4M3FN>, %b: memref<2880x2880xf8E4M3FN>, %sa: memref<23x4096xf32>,
             %sb: memref<90x2880xf32>, %out: memref<4096x2880xf32>) {
  gemm.matmul %a, %b into %out a_scale <rows = 1, k = 128> (%sa : memref<23x4096xf32>)
      b_scale <rows = 1, k = 32> (%sb : memref<90x2880xf32>) {layout = #gemm.layout<tn>}
      : memref<2880x4096xf8E4M3FN>, memref<2880x2880xf8E4M3FN>, memref<4096x2880xf32>
  return
}
