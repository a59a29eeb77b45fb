// Each stage's output can be saved, and read by the next.
// RUN: gemm-opt %s --gemm-configure-pipeline=config=t32x64 | gemm-opt --gemm-tile-pipeline \
// RUN:   | gemm-opt --gemm-lower-pipeline | gemm-opt --gemm-serialize-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=gpu.module

// The whole pipeline takes up IR that some of its passes have seen already.
// RUN: gemm-opt %s --gemm-select-config=config=t128x128x128_w2x2_b2_interleave_tiles --gemm-outline-kernels \
// RUN:   --convert-gemm-to-tile --tile-attach-target --tile-place-scales --tile-cut-products \
// RUN:   --tile-stage-operands --tile-pipeline --tile-join-copies --tile-insert-waits \
// RUN:   | gemm-opt --gemm-pipeline | FileCheck %s --implicit-check-not=gpu.module

// CHECK: gemm.matmul {{.*}}kernel = @tilegemm_kernels::
// CHECK: gpu.binary @tilegemm_kernels {{.*}}#rocdl.target<{{.*}}chip = "gfx950"{{.*}}bin = "\7FELF
func.func @matmul(%a: memref<?x2880xf8E4M3FN>, %b: memref<512x2880xf4E2M1FN>, %out: memref<?x512xf32>,
                  %sa: memref<?x90xf8E8M0FNU>, %sb: memref<512x90xf8E8M0FNU>, %bias: memref<512xbf16>) {
  gemm.matmul %a, %b into %out
      a_scale <rows = 1, k = 32> (%sa : memref<?x90xf8E8M0FNU>)
      b_scale <rows = 1, k = 32> (%sb : memref<512x90xf8E8M0FNU>)
      bias(%bias : memref<512xbf16>)
      : memref<?x2880xf8E4M3FN>, memref<512x2880xf4E2M1FN>, memref<?x512xf32>
  return
}
