// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --emit-bytecode | gemm-opt | FileCheck %s

// CHECK-LABEL: @dense
// CHECK: gemm.matmul %arg0, %arg1 into %arg2 a_scale <rows = 1> (%arg3 : memref<?x1xf32>) bias(%arg4 : memref<64xbf16>) {accumulate}
func.func @dense(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E5M2>, %out: memref<?x64xf32>,
                 %scale: memref<?x1xf32>, %bias: memref<64xbf16>) {
  gemm.matmul %a, %b into %out a_scale <rows = 1> (%scale : memref<?x1xf32>)
      bias(%bias : memref<64xbf16>) {accumulate}
      : memref<?x256xf8E4M3FN>, memref<64x256xf8E5M2>, memref<?x64xf32>
  return
}

!weights = memref<4x64x256xf4E2M1FN, #gemm.shuffled<tiled16, rank = 3>>
!scales = memref<4x64x8xf8E8M0FNU, #gemm.shuffled<n32k8, rank = 3>>

// CHECK-LABEL: @shuffled
// CHECK-SAME: #gemm.shuffled<tiled16, rank = 3>
// CHECK: groups <masked_m>
// CHECK-SAME: b_scale <rows = 1, k = 32>
// CHECK-SAME: #tile.config<tile = [32, 64, 256], waves = [1, 2], buffers = 3, split = "split-k", parts = 4>
func.func @shuffled(%a: memref<4x?x256xf8E4M3FN>, %b: !weights, %out: memref<4x?x64xbf16>,
                    %masks: memref<4xi64>, %scale: !scales) {
  gemm.matmul %a, %b into %out groups <masked_m> (%masks : memref<4xi64>)
      b_scale <rows = 1, k = 32> (%scale : !scales)
      {config = #tile.config<tile = [32, 64, 256], waves = [1, 2], buffers = 3, split = "split-k", parts = 4>}
      : memref<4x?x256xf8E4M3FN>, !weights, memref<4x?x64xbf16>
  return
}

// CHECK-LABEL: @weight_gradient
// CHECK: groups <k_offsets> {{.*}} {layout = #gemm.layout<tn>}
func.func @weight_gradient(%a: memref<?x128xf8E5M2>, %b: memref<?x64xf8E4M3FN>,
                           %out: memref<?x128x64xf32>, %offsets: memref<?xi32>) {
  gemm.matmul %a, %b into %out groups <k_offsets> (%offsets : memref<?xi32>)
      {layout = #gemm.layout<tn>}
      : memref<?x128xf8E5M2>, memref<?x64xf8E4M3FN>, memref<?x128x64xf32>
  return
}
