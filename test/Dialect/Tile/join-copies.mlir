// RUN: gemm-opt %s --tile-join-copies | FileCheck %s

!in = !tile.view<f8E4M3FN, rows>
!scales = !tile.view<f32, strided, column_block = 128>
!ring_a = !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
!ring_b = !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows>
!ring_a_scale = !tile.ring<2 x <per_row, 64x128xf32, column_block = 128>, strided>
!ring_b_scale = !tile.ring<2 x <per_column, 64x128xf32, column_block = 128>, strided>

// The second operand's copy moves up to the first, and strided scales keep their own instructions.
// CHECK-LABEL: @operands
// CHECK:      tile.copy %{{.*}} ahead 2 {{.*}} <a,
// CHECK-NEXT: tile.copy joined {{.*}} ahead 2 {{.*}} <b,
// CHECK-NEXT: tile.copy %{{.*}} <per_row,
// CHECK-NEXT: tile.fence
// CHECK-NEXT: tile.copy %{{.*}} <per_column,
gpu.module @operands attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %ring_a_scale = tile.ring : !ring_a_scale
    %ring_b_scale = tile.ring : !ring_b_scale
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    tile.barrier <workgroup>
    tile.copy %in[0] step %i ahead 2 until %i to %ring_a : !in, !ring_a
    tile.copy %scales[0] step %i ahead 2 until %i to %ring_a_scale : !scales, !ring_a_scale
    tile.fence
    tile.copy %in[0] step %i ahead 2 until %i to %ring_b : !in, !ring_b
    tile.copy %scales[0] step %i ahead 2 until %i to %ring_b_scale : !scales, !ring_b_scale
    gpu.return
  }
}

// No copy moves past a barrier, which is what frees its slot.
// CHECK-LABEL: @barrier_between
// CHECK:      tile.copy %{{.*}} <a,
// CHECK-NEXT: tile.copy joined {{.*}} <b,
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.copy %{{.*}} <b,
// CHECK-NEXT: tile.copy joined {{.*}} <a,
gpu.module @barrier_between attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2], schedule = interleave>} {
    %ring_a0 = tile.ring : !ring_a
    %ring_a1 = tile.ring : !ring_a
    %ring_b0 = tile.ring : !ring_b
    %ring_b1 = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    tile.copy %in[0] step %i ahead 2 until %i to %ring_a0 : !in, !ring_a
    tile.copy %in[0] step %i ahead 2 until %i to %ring_b0 : !in, !ring_b
    tile.barrier <workgroup>
    tile.copy %in[64] step %i ahead 2 until %i to %ring_b1 : !in, !ring_b
    tile.copy %in[64] step %i ahead 2 until %i to %ring_a1 : !in, !ring_a
    gpu.return
  }
}

// A single wave has nobody to deal the second copy to.
// CHECK-LABEL: @one_wave
// CHECK-COUNT-2: tile.copy %
gpu.module @one_wave attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [1, 1]>} {
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    tile.barrier <workgroup>
    tile.copy %in[0] step %i ahead 1 until %i to %ring_a : !in, !ring_a
    tile.copy %in[0] step %i ahead 1 until %i to %ring_b : !in, !ring_b
    gpu.return
  }
}

// A chip without a TDM is left alone.
// CHECK-LABEL: @without_tdm
// CHECK-COUNT-2: tile.copy %
gpu.module @without_tdm attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    tile.barrier <workgroup>
    tile.copy %in[0] step %i ahead 1 until %i to %ring_a : !in, !ring_a
    tile.copy %in[0] step %i ahead 1 until %i to %ring_b : !in, !ring_b
    gpu.return
  }
}

// So is a loop that has no barrier, since it is yet to be scheduled.
// CHECK-LABEL: @unscheduled
// CHECK-COUNT-2: tile.copy %
gpu.module @unscheduled attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %one = arith.constant 1 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    scf.for %step = %begin to %end step %one : i32 {
      tile.copy %in[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
      tile.copy %in[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
    }
    gpu.return
  }
}
