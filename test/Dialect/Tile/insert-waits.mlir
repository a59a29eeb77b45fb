// A part is 4 instructions here, and 4 parts were issued after the one that is needed next.
// RUN: gemm-opt %grouped %before(tile-insert-waits, gfx950, t256x256x128_w2x2_b2_interleave_tiles) --tile-insert-waits | FileCheck %s
// CHECK: tile.wait_count copies 24
// CHECK-NEXT: tile.barrier
// CHECK: scf.for
// CHECK-COUNT-2: tile.wait_count copies 16 shared 0
// CHECK: scf.yield
// CHECK: tile.wait_count copies 0 shared 0

// Tiles and scales are on different counters, and joined copies count once.
// RUN: gemm-opt %inputs/block_scaled.mlir %before(tile-insert-waits, gfx1250, t128x128x128_b4_lookahead_tiles) --tile-insert-waits | FileCheck %s --check-prefix=MOVER
// MOVER: scf.for
// MOVER: tile.wait_count copies 4 tensors 2 shared 0

// RUN: gemm-opt %s --tile-insert-waits --verify-diagnostics --split-input-file

!ring = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
!view = !tile.view<f8E4M3FN, rows>
#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>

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
