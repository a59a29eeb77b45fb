// RUN: gemm-opt %s --split-input-file --tile-cut-products --verify-diagnostics | FileCheck %s

!a = !tile.frag<a, 256x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!acc = !tile.frag<acc, 256x128xf32>
!scale = !tile.frag<per_row, 256x128xf32, column_block = 0>
!in = !tile.view<f8E4M3FN, rows>
!scales = !tile.view<f32, strided, column_block = 0>
!out = !tile.view<bf16, rows>

// Operands become halves and the sum quarters, and each quarter is stored before the next is scaled.
// CHECK-LABEL: @quarters
// CHECK:      :4 = scf.for
// CHECK-DAG:    %[[A0:.*]] = tile.load %{{.*}}[0, 0] {{.*}} <a, 128x128x
// CHECK-DAG:    %[[A1:.*]] = tile.load %{{.*}}[128, 0] {{.*}} <a, 128x128x
// CHECK-DAG:    %[[B0:.*]] = tile.load %{{.*}}[0, 0] {{.*}} <b, 64x128x
// CHECK-DAG:    %[[B1:.*]] = tile.load %{{.*}}[64, 0] {{.*}} <b, 64x128x
// CHECK:        tile.mma %[[A0]], %[[B0]]
// CHECK-NEXT:   tile.mma %[[A0]], %[[B1]]
// CHECK-NEXT:   tile.mma %[[A1]], %[[B0]]
// CHECK-NEXT:   tile.mma %[[A1]], %[[B1]]
// CHECK:      tile.scale
// CHECK-NEXT: tile.store {{.*}}[0, 0] : <acc, 128x64xf32>
// CHECK-NEXT: tile.scale
// CHECK-NEXT: tile.store {{.*}}[0, 64]
// CHECK-NEXT: tile.scale
// CHECK-NEXT: tile.store {{.*}}[128, 0]
// CHECK-NEXT: tile.scale
// CHECK-NEXT: tile.store {{.*}}[128, 64]
gpu.module @quarters attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [256, 128, 128], waves = [2, 2], schedule = interleave>} {
    %one = arith.constant 1 : i32
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    %zero = tile.zero : !acc
    %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
      %a = tile.load %in[0, 0] step %step : !in -> !a
      %b = tile.load %in[0, 0] step %step : !in -> !b
      %next = tile.mma %a, %b, %acc : !a, !b, !acc
      scf.yield %next : !acc
    }
    %scale = tile.load %scales[0, 0] : !scales -> !scale
    %scaled = tile.scale %sum a_scale(%scale : !scale) k 0 : !acc
    tile.store <overwrite> %scaled, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!acc = !tile.frag<acc, 64x128xf32>
!half = !tile.frag<acc, 64x64xf32>
!in = !tile.view<f8E4M3FN, rows>
!out = !tile.view<bf16, rows>

// Gates and up values in halves become two products under any schedule, so nothing is left to pair.
// CHECK-LABEL: @halves
// CHECK-DAG:  %[[GATE_ROWS:.*]] = tile.load %{{.*}}[0, 0] {{.*}} <b, 64x128x
// CHECK-DAG:  %[[UP_ROWS:.*]] = tile.load %{{.*}}[64, 0] {{.*}} <b, 64x128x
// CHECK-DAG:  %[[GATE:.*]] = tile.mma %{{[0-9]+}}, %[[GATE_ROWS]], {{.*}} <acc, 64x64xf32>
// CHECK-DAG:  %[[UP:.*]] = tile.mma %{{[0-9]+}}, %[[UP_ROWS]], {{.*}} <acc, 64x64xf32>
// CHECK-NOT:  tile.pair_columns
// CHECK:      %[[VALUE:.*]] = tile.add %[[GATE]], %[[UP]]
// CHECK-NEXT: tile.store <overwrite> %[[VALUE]], %{{.*}}[0, 0] : <acc, 64x64xf32>
// CHECK-NEXT: gpu.return
gpu.module @halves attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>} {
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    %a = tile.load %in[0, 0] step %i : !in -> !a
    %b = tile.load %in[0, 0] step %i : !in -> !b
    %zero = tile.zero : !acc
    %sum = tile.mma %a, %b, %zero : !a, !b, !acc
    %gate, %up = tile.pair_columns %sum run 64 : !acc -> !half
    %value = tile.add %gate, %up : !half, !half
    tile.store <overwrite> %value, %out[0, 0] : !half, !out
    gpu.return
  }
}

// Interleaved columns are paired within each quarter, and the map on them is cut along.
// CHECK-LABEL: @interleaved
// CHECK:      %[[GATE:.*]], %[[UP:.*]] = tile.pair_columns {{.*}} run 1 : <acc, 32x64xf32> -> <acc, 32x32xf32>
// CHECK-NEXT: %[[VALUE:.*]] = tile.map %[[GATE]], %[[UP]]
// CHECK:      } -> <acc, 32x32xf32>
// CHECK-NEXT: tile.store <overwrite> %[[VALUE]], %{{.*}}[0, 0]
// CHECK:      tile.pair_columns
// CHECK:      tile.store {{.*}}[0, 32]
// CHECK:      tile.pair_columns
// CHECK:      tile.store {{.*}}[32, 0]
// CHECK:      tile.pair_columns
// CHECK:      tile.store {{.*}}[32, 32]
gpu.module @interleaved attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2], schedule = interleave>} {
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    %a = tile.load %in[0, 0] step %i : !in -> !a
    %b = tile.load %in[0, 0] step %i : !in -> !b
    %zero = tile.zero : !acc
    %sum = tile.mma %a, %b, %zero : !a, !b, !acc
    %gates, %ups = tile.pair_columns %sum run 1 : !acc -> !half
    %values = tile.map %gates, %ups : !half, !half {
    ^bb0(%gate: f32, %up: f32):
      %value = arith.mulf %gate, %up : f32
      tile.element %value
    } -> !half
    tile.store <overwrite> %values, %out[0, 0] : !half, !out
    gpu.return
  }
}

// A reduction in a right-hand quarter counts the valid columns from that quarter's start.
// CHECK-LABEL: @reduction
// CHECK:      %[[COLUMNS:arg[0-9]+]]: i32) kernel
// CHECK:      tile.reduce_blocks {{.*}} block 32 columns %[[COLUMNS]] : <acc, 32x64xf32>
// CHECK:      %[[LEFT:.*]] = arith.subi %[[COLUMNS]], %c64_i32
// CHECK-NEXT: tile.reduce_blocks {{.*}} block 32 columns %[[LEFT]] : <acc, 32x64xf32>
// CHECK-NEXT: tile.store {{.*}}[0, 64]
gpu.module @reduction attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %columns: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2], schedule = interleave>} {
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    %a = tile.load %in[0, 0] step %i : !in -> !a
    %b = tile.load %in[0, 0] step %i : !in -> !b
    %zero = tile.zero : !acc
    %sum = tile.mma %a, %b, %zero : !a, !b, !acc
    %amax = tile.reduce_blocks %sum block 32 columns %columns : !acc
    tile.store <overwrite> %amax, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!acc = !tile.frag<acc, 64x128xf32>

// A block may not straddle two quarters.
gpu.module @block_in_two_quarters attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%a: !a, %b: !b, %acc: !acc, %columns: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2], schedule = interleave>} {
    %sum = tile.mma %a, %b, %acc : !a, !b, !acc
    // expected-error @+1 {{makes '!tile.frag<acc, 64x128xf32>'; allowed with the interleave schedule: multiples of 32x256}}
    %amax = tile.reduce_blocks %sum block 128 columns %columns : !acc
    gpu.return
  }
}
