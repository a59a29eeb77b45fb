// RUN: gemm-opt %s --tile-insert-waits --verify-diagnostics --split-input-file | FileCheck %s

!a = !tile.frag<a, 128x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!ring_a = !tile.ring<2 x !a, rows>
!ring_b = !tile.ring<2 x !b, rows>
!in = !tile.view<f8E4M3FN, rows>

// A copy is 4 instructions here, and 6 copies, or in the loop 4, follow the one that is needed next.
// CHECK-LABEL: @interleaved_halves
// CHECK:         tile.wait_count copies 24
// CHECK-NEXT:    tile.barrier
// CHECK:         scf.for
// CHECK-COUNT-2:   tile.wait_count copies 16 shared 0
// CHECK:         }
// CHECK-NEXT:    tile.wait_count copies 0 shared 0
gpu.module @interleaved_halves attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [256, 256, 128], waves = [2, 2], schedule = interleave>} {
    %one = arith.constant 1 : i32
    %ring_a0 = tile.ring : !ring_a
    %ring_a1 = tile.ring : !ring_a
    %ring_b0 = tile.ring : !ring_b
    %ring_b1 = tile.ring : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    tile.copy %in[0] step %begin ahead 0 until %end to %ring_a0 : !in, !ring_a
    tile.copy %in[0] step %begin ahead 0 until %end to %ring_b0 : !in, !ring_b
    tile.copy %in[128] step %begin ahead 0 until %end to %ring_b1 : !in, !ring_b
    tile.copy %in[128] step %begin ahead 0 until %end to %ring_a1 : !in, !ring_a
    tile.copy %in[0] step %begin ahead 1 until %end to %ring_a0 : !in, !ring_a
    tile.copy %in[0] step %begin ahead 1 until %end to %ring_b0 : !in, !ring_b
    tile.copy %in[128] step %begin ahead 1 until %end to %ring_b1 : !in, !ring_b
    tile.copy %in[128] step %begin ahead 1 until %end to %ring_a1 : !in, !ring_a
    tile.barrier <workgroup>
    %first_a0 = tile.read %ring_a0[0] step %begin ahead 0 : !ring_a -> !a
    %first_b0 = tile.read %ring_b0[0] step %begin ahead 0 : !ring_b -> !b
    scf.for %step = %begin to %end step %one : i32 {
      tile.barrier <workgroup>
      %b1 = tile.read %ring_b1[0] step %step ahead 0 : !ring_b -> !b
      tile.copy %in[0] step %step ahead 2 until %end to %ring_a0 : !in, !ring_a
      %a1 = tile.read %ring_a1[0] step %step ahead 0 : !ring_a -> !a
      tile.copy %in[0] step %step ahead 2 until %end to %ring_b0 : !in, !ring_b
      tile.barrier <workgroup>
      %next_a0 = tile.read %ring_a0[0] step %step ahead 1 : !ring_a -> !a
      tile.copy %in[128] step %step ahead 2 until %end to %ring_b1 : !in, !ring_b
      %next_b0 = tile.read %ring_b0[0] step %step ahead 1 : !ring_b -> !b
      tile.copy %in[128] step %step ahead 2 until %end to %ring_a1 : !in, !ring_a
    }
    tile.barrier <workgroup>
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 128x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!scale = !tile.frag<per_row, 128x128xf32, column_block = 128>
!ring_a = !tile.ring<3 x !a, rows>
!ring_b = !tile.ring<3 x !b, rows>
!ring_scale = !tile.ring<3 x !scale, strided>
!in = !tile.view<f8E4M3FN, rows>
!scales = !tile.view<f32, strided, column_block = 128>

// Tiles and scales are on different counters, and joined copies count once.
// CHECK-LABEL: @two_counters
// CHECK:      scf.for
// CHECK-NEXT:   tile.wait_count copies 1 tensors 1 shared 0
gpu.module @two_counters attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2], buffers = 3>} {
    %one = arith.constant 1 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %ring_scale = tile.ring : !ring_scale
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    tile.copy %in[0] step %begin ahead 0 until %end to %ring_a : !in, !ring_a
    tile.copy joined %in[0] step %begin ahead 0 until %end to %ring_b : !in, !ring_b
    tile.copy %scales[0] step %begin ahead 0 until %end to %ring_scale : !scales, !ring_scale
    tile.copy %in[0] step %begin ahead 1 until %end to %ring_a : !in, !ring_a
    tile.copy joined %in[0] step %begin ahead 1 until %end to %ring_b : !in, !ring_b
    tile.copy %scales[0] step %begin ahead 1 until %end to %ring_scale : !scales, !ring_scale
    scf.for %step = %begin to %end step %one : i32 {
      tile.barrier <workgroup>
      %a = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
      %b = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
      %scale = tile.read %ring_scale[0] step %step ahead 0 : !ring_scale -> !scale
      tile.copy %in[0] step %step ahead 2 until %end to %ring_a : !in, !ring_a
      tile.copy joined %in[0] step %step ahead 2 until %end to %ring_b : !in, !ring_b
      tile.copy %scales[0] step %step ahead 2 until %end to %ring_scale : !scales, !ring_scale
    }
    tile.barrier <workgroup>
    gpu.return
  }
}

// -----
// RUN: gemm-opt %s --tile-insert-waits --verify-diagnostics --split-input-file

!ring = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
!view = !tile.view<f8E4M3FN, rows>
#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>

// A slot is not free until a barrier has followed its last read.
gpu.module @refilled_too_soon attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {tile.config = #config} {
    %ring = tile.ring : !ring
    %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !view
    tile.copy %view[0] step %i ahead 0 until %i to %ring : !view, !ring
    tile.copy %view[0] step %i ahead 1 until %i to %ring : !view, !ring
    scf.for %k = %i to %i step %i : i32 {
      tile.barrier <workgroup>
      %a = tile.read %ring[0] step %k ahead 0 : !ring -> <a, 16x128xf8E4M3FN>
      // expected-error @+1 {{refills a slot that other waves may still be reading}}
      tile.copy %view[0] step %k ahead 2 until %i to %ring : !view, !ring
    }
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
!view = !tile.view<f8E4M3FN, rows>
#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>

// One barrier is not enough once half of the waves are a barrier behind.
gpu.module @staggered attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {tile.config = #config} {
    %ring = tile.ring : !ring
    %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !view
    tile.barrier <late_half>
    scf.for %k = %i to %i step %i : i32 {
      tile.copy %view[0] step %k ahead 0 until %i to %ring : !view, !ring
      tile.barrier <workgroup>
      // expected-error @+1 {{reads a slot that other waves may still be filling}}
      %a = tile.read %ring[0] step %k ahead 0 : !ring -> <a, 16x128xf8E4M3FN>
    }
    gpu.return
  }
}
