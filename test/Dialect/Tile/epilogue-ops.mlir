// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --emit-bytecode | gemm-opt | FileCheck %s

!acc = !tile.frag<acc, 64x128xf32>
!half = !tile.frag<acc, 64x64xf32>
!per_row = !tile.frag<per_row, 64x128xbf16, column_block = 0>
!in = !tile.view<f8E4M3FN, rows>

// A map takes an f32 from each input, whatever the input holds.
// CHECK-LABEL: @map
func.func @map(%sums: !acc, %weights: !per_row) {
  // CHECK:      tile.map %arg0, %arg1 : !tile.frag<acc, 64x128xf32>, !tile.frag<per_row, 64x128xbf16, column_block = 0> {
  // CHECK-NEXT: ^bb0(%[[SUM:.*]]: f32, %[[WEIGHT:.*]]: f32):
  // CHECK-NEXT:   %[[VALUE:.*]] = arith.mulf %[[SUM]], %[[WEIGHT]]
  // CHECK-NEXT:   tile.element %[[VALUE]]
  // CHECK-NEXT: } -> <acc, 64x128xf32>
  %values = tile.map %sums, %weights : !acc, !per_row {
  ^bb0(%sum: f32, %weight: f32):
    %value = arith.mulf %sum, %weight : f32
    tile.element %value
  } -> !acc
  return
}

// Both results have half the columns.
// CHECK-LABEL: @pair_columns
func.func @pair_columns(%sums: !acc) {
  // CHECK: %gate, %up = tile.pair_columns %arg0 run 16 : <acc, 64x128xf32> -> <acc, 64x64xf32>
  %gate, %up = tile.pair_columns %sums run 16 : !acc -> !half
  return
}

// Scratch is optional, and so is its address.
// CHECK-LABEL: @reduce_blocks
func.func @reduce_blocks(%sums: !acc, %columns: i32) {
  // CHECK-NEXT: tile.scratch bytes 64{{$}}
  // CHECK-NEXT: %[[SCRATCH:.*]] = tile.scratch bytes 512 at 1024
  // CHECK-NEXT: tile.reduce_blocks %arg0 block 32 columns %arg1 : <acc, 64x128xf32>
  // CHECK-NEXT: tile.reduce_blocks %arg0 block 128 columns %arg1 scratch %[[SCRATCH]] : <acc, 64x128xf32>
  %unplaced = tile.scratch bytes 64
  %scratch = tile.scratch bytes 512 at 1024
  %in_a_wave = tile.reduce_blocks %sums block 32 columns %columns : !acc
  %in_several = tile.reduce_blocks %sums block 128 columns %columns scratch %scratch : !acc
  return
}

// Views of gathered and of paired rows go to rings of that order.
// CHECK-LABEL: @rows
func.func @rows(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  // CHECK:      tile.gather_rows %0 by %arg0[%arg2] count %arg2 : i64, <f8E4M3FN, rows>
  // CHECK-NEXT: tile.pair_rows %0 distance 2048 run 32 : <f8E4M3FN, rows>
  // CHECK-NEXT: tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows, tail = true, order = gathered>
  // CHECK-NEXT: tile.ring : !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows, order = paired>
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  %tokens = tile.gather_rows %view by %base[%i] count %i : i64, !in
  %both = tile.pair_rows %view distance 2048 run 32 : !in
  %ring_a = tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows, tail = true, order = gathered>
  %ring_b = tile.ring : !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows, order = paired>
  return
}
