// RUN: gemm-opt %s --split-input-file --convert-moe-to-tile=target=sm_90a | FileCheck %s
// RUN: gemm-opt %s --split-input-file --gemm-pipeline=target=gfx950 | FileCheck %s --check-prefix=BINARY
// RUN: gemm-opt %s --split-input-file --gemm-pipeline=target=sm_90a | FileCheck %s --check-prefix=BINARY

// BINARY-COUNT-4: gpu.binary

// The sort has one barrier and no atomics, so its order does not depend on timing.
// CHECK-LABEL: @route
// CHECK: gemm.moe_stage <route> {{.*}}kernel = @tilegemm_kernels::@[[KERNEL:[a-z_0-9]+]]
// CHECK: gpu.func @[[KERNEL]]
// CHECK: tile.prefix_sum
// CHECK: tile.barrier <workgroup>
// CHECK-NOT: {{tile.barrier|atomic_add}}
// CHECK: gpu.return
func.func @route(%ids: memref<?x2xi32>, %offsets: memref<9xi32>, %tokens: memref<?xi32>,
                 %places: memref<?x2xi32>) {
  gemm.moe_stage <route> with(topk_ids = %ids : memref<?x2xi32>, offsets = %offsets : memref<9xi32>,
      route_tokens = %tokens : memref<?xi32>, route_places = %places : memref<?x2xi32>)
  return
}

// -----

// Both slots' rows are asked for before the first is added.
// CHECK-LABEL: @combine
// CHECK: gpu.func
// CHECK-COUNT-2: tile.buffer_load {{.*}} : vector<4xi32>
// CHECK-NOT: tile.buffer_load
// CHECK-COUNT-16: math.fma
// CHECK: tile.buffer_store {{.*}} : vector<8xbf16>
func.func @combine(%y: memref<?x256xbf16>, %places: memref<?x2xi32>, %weights: memref<?x2xf32>,
                   %out: memref<?x256xbf16>) {
  gemm.moe_stage <combine> with(route_results = %y : memref<?x256xbf16>,
      route_places = %places : memref<?x2xi32>, topk_weights = %weights : memref<?x2xf32>,
      out = %out : memref<?x256xbf16>)
  return
}

// -----

// The weights are on their way while the kernel before this one still computes the vectors.
// CHECK-LABEL: @decode_down
// CHECK: gpu.func
// CHECK: tile.buffer_load {{.*}} : vector<4xi32>
// CHECK: tile.await_previous_kernel
// CHECK: tile.buffer_load {{.*}} : vector<4xi32>
// CHECK-NOT: tile.await_previous_kernel
// CHECK: tile.barrier <workgroup>
// CHECK: tile.buffer_store {{.*}} : bf16
func.func @decode_down(%inner: memref<1x2x128xf32>, %down: memref<8x256x128xf4E2M1FN>,
    %ids: memref<1x2xi32>, %weights: memref<1x2xf32>, %out: memref<1x256xbf16>) {
  gemm.moe_stage <decode_down> with(slot_inner = %inner : memref<1x2x128xf32>,
      down = %down : memref<8x256x128xf4E2M1FN>, topk_ids = %ids : memref<1x2xi32>,
      topk_weights = %weights : memref<1x2xf32>, out = %out : memref<1x256xbf16>)
  return
}

// -----

// FP8 weights go through shared memory to the matrix unit, which sums as on the sorted path.
// CHECK-LABEL: @matrix_decode_down
// CHECK: gpu.func
// CHECK: tile.gather_lds
// CHECK: tile.await_previous_kernel
// CHECK-NOT: tile.gather_lds
// CHECK: tile.wait_count copies 0
// CHECK-NEXT: tile.proxy_fence
// CHECK: tile.barrier <workgroup>
// CHECK: tile.group_mma {{.*}} k 128 : vector<4xf32>
// CHECK: arith.truncf
// CHECK-COUNT-2: math.fma
// CHECK: tile.buffer_store {{.*}} : bf16
func.func @matrix_decode_down(%inner: memref<1x2x128xf32>, %down: memref<8x256x128xf8E4M3FN>,
    %ids: memref<1x2xi32>, %weights: memref<1x2xf32>, %out: memref<1x256xbf16>) {
  gemm.moe_stage <decode_down> with(slot_inner = %inner : memref<1x2x128xf32>,
      down = %down : memref<8x256x128xf8E4M3FN>, topk_ids = %ids : memref<1x2xi32>,
      topk_weights = %weights : memref<1x2xf32>, out = %out : memref<1x256xbf16>)
  return
}
