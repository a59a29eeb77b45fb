// RUN: gemm-opt %s --split-input-file --tile-pipeline | FileCheck %s

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 64x128xf8E4M3FN>
!acc = !tile.frag<acc, 64x64xf32>
!ring_a = !tile.ring<3 x !a, rows>
!ring_b = !tile.ring<3 x !b, rows>
!in = !tile.view<f8E4M3FN, rows>

// With three slots, copies run two steps ahead, and a prologue starts the first two.
// CHECK-LABEL: @simple
// CHECK:         %[[BEGIN:arg3]]: i32, %[[END:arg4]]: i32
// CHECK-COUNT-2: tile.copy {{.*}} step %[[BEGIN]] ahead 0
// CHECK-COUNT-2: tile.copy {{.*}} step %[[BEGIN]] ahead 1
// CHECK:         scf.for
// CHECK-NEXT:      tile.barrier <workgroup>
// CHECK-COUNT-2:   tile.read {{.*}} ahead 0
// CHECK-COUNT-2:   tile.copy {{.*}} ahead 2 until %[[END]]
// CHECK-NEXT:      tile.fence
// CHECK-NEXT:      tile.mma
gpu.module @simple attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], buffers = 3>} {
    %one = arith.constant 1 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %zero = tile.zero : !acc
    %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
      tile.copy %in[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
      %a = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
      tile.copy %in[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
      %b = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
      %next = tile.mma %a, %b, %acc : !a, !b, !acc
      scf.yield %next : !acc
    }
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 128x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!acc = !tile.frag<acc, 128x128xf32>
!ring_a = !tile.ring<4 x <a, 256x128xf8E4M3FN>, rows>
!ring_b = !tile.ring<4 x <b, 256x128xf8E4M3FN>, rows>
!in = !tile.view<f8E4M3FN, rows>

// What is read a step ahead is carried into the next step.
// CHECK-LABEL: @lookahead
// CHECK:      tile.barrier
// CHECK-NEXT: %[[A:.*]] = tile.read {{.*}} step %[[BEGIN:arg3]] ahead 0
// CHECK-NEXT: %[[B:.*]] = tile.read {{.*}} step %[[BEGIN]] ahead 0
// CHECK-NEXT: scf.for {{.*}}%[[THIS_A:arg[0-9]+]] = %[[A]], %[[THIS_B:arg[0-9]+]] = %[[B]])
// CHECK:        tile.mma %[[THIS_A]], %[[THIS_B]]
// CHECK:        %[[NEXT_A:.*]] = tile.read {{.*}} ahead 1
// CHECK-NEXT:   tile.copy {{.*}} ahead 4
// CHECK:        %[[NEXT_B:.*]] = tile.read {{.*}} ahead 1
// CHECK:        scf.yield {{.*}}, %[[NEXT_A]], %[[NEXT_B]] :
gpu.module @lookahead attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [256, 256, 128], waves = [2, 2], buffers = 4, schedule = lookahead>} {
    %one = arith.constant 1 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %zero = tile.zero : !acc
    %sums:4 = scf.for %step = %begin to %end step %one
        iter_args(%acc00 = %zero, %acc01 = %zero, %acc10 = %zero, %acc11 = %zero) -> (!acc, !acc, !acc, !acc) : i32 {
      tile.copy %in[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
      %a0 = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
      %a1 = tile.read %ring_a[128] step %step ahead 0 : !ring_a -> !a
      tile.copy %in[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
      %b0 = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
      %b1 = tile.read %ring_b[128] step %step ahead 0 : !ring_b -> !b
      %next00 = tile.mma %a0, %b0, %acc00 : !a, !b, !acc
      %next01 = tile.mma %a0, %b1, %acc01 : !a, !b, !acc
      %next10 = tile.mma %a1, %b0, %acc10 : !a, !b, !acc
      %next11 = tile.mma %a1, %b1, %acc11 : !a, !b, !acc
      scf.yield %next00, %next01, %next10, %next11 : !acc, !acc, !acc, !acc
    }
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 128x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!acc = !tile.frag<acc, 128x128xf32>
!ring_a = !tile.ring<2 x !a, rows>
!ring_b = !tile.ring<2 x !b, rows>
!in = !tile.view<f8E4M3FN, rows>

// Half of the waves run one barrier behind, and the half that multiplies has priority.
// CHECK-LABEL: @pingpong
// CHECK:      tile.barrier <late_half>
// CHECK-NEXT: scf.for
// CHECK:        tile.priority 1
// CHECK-NEXT:   tile.mma
// CHECK-NEXT:   tile.priority 0
// CHECK:      tile.barrier <early_half>
// CHECK-NEXT: tile.barrier <workgroup>
gpu.module @pingpong attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [256, 256, 128], waves = [2, 4], schedule = pingpong>} {
    %one = arith.constant 1 : i32
    %ring_a0 = tile.ring : !ring_a
    %ring_a1 = tile.ring : !ring_a
    %ring_b0 = tile.ring : !ring_b
    %ring_b1 = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %zero = tile.zero : !acc
    %sums:4 = scf.for %step = %begin to %end step %one
        iter_args(%acc00 = %zero, %acc01 = %zero, %acc10 = %zero, %acc11 = %zero) -> (!acc, !acc, !acc, !acc) : i32 {
      tile.copy %in[0] step %step ahead 0 until %end to %ring_a0 : !in, !ring_a
      %a0 = tile.read %ring_a0[0] step %step ahead 0 : !ring_a -> !a
      tile.copy %in[128] step %step ahead 0 until %end to %ring_a1 : !in, !ring_a
      %a1 = tile.read %ring_a1[0] step %step ahead 0 : !ring_a -> !a
      tile.copy %in[0] step %step ahead 0 until %end to %ring_b0 : !in, !ring_b
      %b0 = tile.read %ring_b0[0] step %step ahead 0 : !ring_b -> !b
      tile.copy %in[128] step %step ahead 0 until %end to %ring_b1 : !in, !ring_b
      %b1 = tile.read %ring_b1[0] step %step ahead 0 : !ring_b -> !b
      %next00 = tile.mma %a0, %b0, %acc00 : !a, !b, !acc
      %next01 = tile.mma %a0, %b1, %acc01 : !a, !b, !acc
      %next10 = tile.mma %a1, %b0, %acc10 : !a, !b, !acc
      %next11 = tile.mma %a1, %b1, %acc11 : !a, !b, !acc
      scf.yield %next00, %next01, %next10, %next11 : !acc, !acc, !acc, !acc
    }
    gpu.return
  }
}
