// RUN: gemm-opt %s --split-input-file --tile-stage-operands | FileCheck %s

!a = !tile.view<f8E4M3FN, rows>
!b = !tile.view<f4E2M1FN, rows>
!scales = !tile.view<f8E8M0FNU, strided, column_block = 32>

// Both halves of an operand share a ring under this schedule, and 128 does not divide K.
// CHECK-LABEL: @shared_ring
// CHECK:      %[[A:.*]] = tile.ring : !tile.ring<3 x <a, 128x128xf8E4M3FN>, rows, tail = true>
// CHECK-NEXT: tile.ring : !tile.ring<3 x <per_row, 128x128xf8E8M0FNU, column_block = 32>, strided, tail = true>
// CHECK-NEXT: tile.ring : !tile.ring<3 x <b, 128x128xf4E2M1FN>
// CHECK-NEXT: tile.ring : !tile.ring<3 x <per_column
// CHECK-NOT:  = tile.ring
// CHECK:      scf.for %[[STEP:.*]] = %{{.*}} to %[[END:.*]] step
// CHECK-NEXT:   tile.copy %{{.*}}[0] step %[[STEP]] ahead 0 until %[[END]] to %[[A]]
// CHECK-NEXT:   tile.read %[[A]][0] step %[[STEP]] ahead 0
// CHECK-NEXT:   tile.read %[[A]][64] step %[[STEP]] ahead 0
gpu.module @shared_ring attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2], buffers = 3, schedule = lookahead>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 2880 : i32
    %a = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i) : !a
    %b = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i) : !b
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i, %i) : !scales
    scf.for %step = %begin to %end step %one : i32 {
      %a0 = tile.load %a[0, 0] step %step : !a -> <a, 64x128xf8E4M3FN>
      %a1 = tile.load %a[64, 0] step %step : !a -> <a, 64x128xf8E4M3FN>
      %a_scale = tile.load %scales[0, 0] step %step : !scales -> <per_row, 64x128xf8E8M0FNU, column_block = 32>
      %b0 = tile.load %b[0, 0] step %step : !b -> <b, 64x128xf4E2M1FN>
      %b_scale = tile.load %scales[0, 0] step %step : !scales -> <per_column, 64x128xf8E8M0FNU, column_block = 32>
    }
    gpu.return
  }
}

// -----

!in = !tile.view<f8E4M3FN, rows>
!scales = !tile.view<f32, strided, column_block = 128>

// Under this schedule each half has a ring of its own, and 128 divides K.
// CHECK-LABEL: @ring_for_each_half
// CHECK-COUNT-2: tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
// CHECK-COUNT-2: tile.ring : !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows>
gpu.module @ring_for_each_half attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2], schedule = interleave>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 7168 : i32
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i) : !in
    scf.for %step = %begin to %end step %one : i32 {
      %a0 = tile.load %in[0, 0] step %step : !in -> <a, 64x128xf8E4M3FN>
      %a1 = tile.load %in[64, 0] step %step : !in -> <a, 64x128xf8E4M3FN>
      %b0 = tile.load %in[0, 0] step %step : !in -> <b, 64x128xf8E4M3FN>
      %b1 = tile.load %in[64, 0] step %step : !in -> <b, 64x128xf8E4M3FN>
    }
    gpu.return
  }
}

// The rings of gathered rows and of their scales say so, and the copies take the gathered views.
// CHECK-LABEL: @gathered
// CHECK:      %[[RING:.*]] = tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows, order = gathered>
// CHECK-NEXT: %[[SCALE_RING:.*]] = tile.ring : {{.*}} strided, order = gathered>
// CHECK:      %[[TOKENS:.*]] = tile.gather_rows
// CHECK:      %[[SCALES:.*]] = tile.gather_rows
// CHECK:      tile.copy %[[TOKENS]][0] {{.*}} to %[[RING]]
// CHECK:      tile.copy %[[SCALES]][0] {{.*}} to %[[SCALE_RING]]
gpu.module @gathered attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %begin: i32, %end: i32, %index: !llvm.ptr<1>) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 7168 : i32
    %all = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i) : !in
    %all_scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i, %i) : !scales
    %tokens = tile.gather_rows %all by %index[%i] count %i : i32, !in
    %scales = tile.gather_rows %all_scales by %index[%i] count %i : i32, !scales
    scf.for %step = %begin to %end step %one : i32 {
      %a = tile.load %tokens[0, 0] step %step : !in -> <a, 64x128xf8E4M3FN>
      %a_scale = tile.load %scales[0, 0] step %step : !scales -> <per_row, 64x128xf32, column_block = 128>
    }
    gpu.return
  }
}

// Gate rows and up rows share one paired ring where the schedule copies an operand whole.
// CHECK-LABEL: @paired
// CHECK:      %[[RING:.*]] = tile.ring : !tile.ring<2 x <b, 128x128xf8E4M3FN>, rows, order = paired>
// CHECK-NOT:  = tile.ring
// CHECK:      tile.copy
// CHECK-NEXT: tile.read %[[RING]][0]
// CHECK-NEXT: tile.read %[[RING]][64]
gpu.module @paired attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 7168 : i32
    %gates = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i) : !in
    %both = tile.pair_rows %gates distance 2048 run 64 : !in
    scf.for %step = %begin to %end step %one : i32 {
      %gate = tile.load %both[0, 0] step %step : !in -> <b, 64x128xf8E4M3FN>
      %up = tile.load %both[64, 0] step %step : !in -> <b, 64x128xf8E4M3FN>
    }
    gpu.return
  }
}

// Where it copies halves, each is one run of rows, which a plain ring holds.
// CHECK-LABEL: @paired_halves
// CHECK-COUNT-2: tile.ring : !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows>
// CHECK: tile.copy %[[BOTH:.*]][0]
// CHECK: tile.copy %[[BOTH]][64]
gpu.module @paired_halves attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2], schedule = interleave>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 7168 : i32
    %gates = tile.view %base[%offset] origin(%i, %i) extent(%i, %length) strides(%i) : !in
    %both = tile.pair_rows %gates distance 2048 run 64 : !in
    scf.for %step = %begin to %end step %one : i32 {
      %gate = tile.load %both[0, 0] step %step : !in -> <b, 64x128xf8E4M3FN>
      %up = tile.load %both[64, 0] step %step : !in -> <b, 64x128xf8E4M3FN>
    }
    gpu.return
  }
}
