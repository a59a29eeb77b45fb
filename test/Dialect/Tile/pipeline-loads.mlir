// RUN: gemm-opt %s --tile-pipeline | FileCheck %s

!a = !tile.frag<a, 16x128xf8E4M3FN>
!b = !tile.frag<b, 16x128xf8E4M3FN>
!acc = !tile.frag<acc, 16x16xf32>
!ring_a = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
!ring_b = !tile.ring<2 x <b, 16x128xf8E4M3FN>, rows>
!in = !tile.view<f8E4M3FN, rows>
!out = !tile.view<f32, rows>

// A load for the epilogue moves behind the first step's copies, unless a store stands in its way.
// CHECK: %[[OLD:.*]] = tile.load
// CHECK-NEXT: tile.store
// CHECK-COUNT-2: tile.copy
// CHECK-NEXT: tile.fence
// CHECK-NEXT: %[[NEW:.*]] = tile.load
// CHECK: scf.for
// CHECK: tile.add %[[OLD]], %[[NEW]]
gpu.module @loads attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %one = arith.constant 1 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %in = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %out = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    %zero = tile.zero : !acc
    %old = tile.load %out[0, 0] : !out -> !acc
    tile.store <overwrite> %zero, %out[0, 0] : !acc, !out
    %new = tile.load %out[0, 0] : !out -> !acc
    %product = scf.for %k = %i to %i step %one iter_args(%sum = %zero) -> (!acc) : i32 {
      tile.copy %in[0] step %k ahead 0 until %i to %ring_a : !in, !ring_a
      tile.copy %in[0] step %k ahead 0 until %i to %ring_b : !in, !ring_b
      %a = tile.read %ring_a[0] step %k ahead 0 : !ring_a -> !a
      %b = tile.read %ring_b[0] step %k ahead 0 : !ring_b -> !b
      %next = tile.mma %a, %b, %sum : !a, !b, !acc
      scf.yield %next : !acc
    }
    %both = tile.add %old, %new : !acc, !acc
    gpu.return
  }
}
