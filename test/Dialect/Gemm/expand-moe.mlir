// RUN: gemm-opt %s | gemm-opt --gemm-expand-moe=target=gfx950 | FileCheck %s --implicit-check-not=gemm.fused_moe

!gate_up = memref<8x512x256xf8E4M3FN>
!down = memref<8x256x256xf8E4M3FN>

// The sort's results reach both products, and no copy of the gathered tokens is made.
// CHECK-LABEL: @any_number_of_tokens
// CHECK: gemm.moe_stage <route>
// CHECK-SAME: offsets = %[[OFFSETS:[a-z_0-9]+]] : memref<9xi32>
// CHECK-SAME: route_places = %[[PLACES:[a-z_0-9]+]] : memref<?x2xi32>
// CHECK-SAME: route_tokens = %[[TOKENS:[a-z_0-9]+]] : memref<?xi32>
// CHECK-SAME: x_quantised = %[[X:[a-z_0-9]+]] : memref<?x256xf8E4M3FN>
// CHECK: gemm.matmul %[[X]], %arg1 into %[[INNER:[a-z_0-9]+]]
// CHECK-DAG: %[[OFFSETS]]
// CHECK-DAG: a_rows = %[[TOKENS]]
// CHECK: gemm.matmul %[[INNER]], %arg3 into %[[RESULTS:[a-z_0-9]+]] {{.*}}%[[OFFSETS]]
// CHECK: gemm.moe_stage <combine>
// CHECK-SAME: route_places = %[[PLACES]]
// CHECK-SAME: route_results = %[[RESULTS]]
// CHECK-COUNT-8: memref.dealloc
// CHECK-NEXT: return
func.func @any_number_of_tokens(%x: memref<?x256xbf16>, %w1: !gate_up, %s1: memref<8x4x2xf32>,
    %w2: !down, %s2: memref<8x2x2xf32>, %ids: memref<?x2xi32>, %weights: memref<?x2xf32>) {
  gemm.fused_moe with(x = %x : memref<?x256xbf16>, out = %x : memref<?x256xbf16>,
      gate_up = %w1 : !gate_up, gate_up_scale = %s1 : memref<8x4x2xf32>,
      down = %w2 : !down, down_scale = %s2 : memref<8x2x2xf32>,
      topk_ids = %ids : memref<?x2xi32>, topk_weights = %weights : memref<?x2xf32>)
  return
}

// CHECK-LABEL: @one_token_needs_no_sort
// CHECK-NOT: gemm.
// CHECK: gemm.moe_stage <decode_gate_up> {{.*}}slot_inner = %[[INNER:[a-z_0-9]+]] : memref<1x2x256xf32>
// CHECK-NEXT: gemm.moe_stage <decode_down> {{.*}}slot_inner = %[[INNER]]
// CHECK-NEXT: memref.dealloc %[[INNER]]
// CHECK-NEXT: return
func.func @one_token_needs_no_sort(%x: memref<1x256xbf16>, %w1: !gate_up, %w2: !down,
    %ids: memref<1x2xi64>, %weights: memref<1x2xbf16>) {
  gemm.fused_moe with(x = %x : memref<1x256xbf16>, out = %x : memref<1x256xbf16>,
      gate_up = %w1 : !gate_up, down = %w2 : !down,
      topk_ids = %ids : memref<1x2xi64>, topk_weights = %weights : memref<1x2xbf16>)
  return
}

// CHECK-LABEL: @quantised_tokens_are_only_sorted
// CHECK: gemm.moe_stage <route>
// CHECK-NOT: x_quantised
// CHECK: gemm.matmul %arg0, %arg2
func.func @quantised_tokens_are_only_sorted(%x: memref<?x256xf8E5M2>, %scale: memref<?x2xf32>,
    %w1: !gate_up, %w2: !down, %ids: memref<?x2xi32>, %weights: memref<?x2xf32>,
    %out: memref<?x256xf16>) {
  gemm.fused_moe with(x = %x : memref<?x256xf8E5M2>, x_scale = %scale : memref<?x2xf32>,
      out = %out : memref<?x256xf16>, gate_up = %w1 : !gate_up, down = %w2 : !down,
      topk_ids = %ids : memref<?x2xi32>, topk_weights = %weights : memref<?x2xf32>)
  return
}
