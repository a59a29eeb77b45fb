// The scales of MXFP4 weights go to shared memory as bytes, and no warp waits for them on the way.
// RUN: gemm-compile %s --target=sm_90a --config=t16x128x256_w1x8_tiles -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx
// CHECK-DAG: cp.async.ca.shared.global [{{.*}}], 4, %r
// CHECK-DAG: cp.async.mbarrier.arrive.shared::cta.b64

func.func @matmul(%a: memref<?x2880xbf16>, %b: memref<256x2880xf4E2M1FN>,
                  %b_scale: memref<256x90xf8E8M0FNU>, %out: memref<?x256xbf16>) {
  gemm.matmul %a, %b into %out b_scale <rows = 1, k = 32> (%b_scale : memref<256x90xf8E8M0FNU>)
      : memref<?x2880xbf16>, memref<256x2880xf4E2M1FN>, memref<?x256xbf16>
  return
}
