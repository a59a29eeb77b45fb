// RUN: gemm-opt %s --split-input-file --tile-distribute --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=tile.frag --implicit-check-not=tile.view --implicit-check-not=tile.ring

!a = !tile.frag<a, 32x128xf8E4M3FN>
!b = !tile.frag<b, 64x128xf8E4M3FN>
!acc = !tile.frag<acc, 32x64xf32>
!ring_a = !tile.ring<2 x !a, rows>
!ring_b = !tile.ring<2 x !b, rows>
!in = !tile.view<f8E4M3FN, rows>
!out = !tile.view<bf16, rows>

// On gfx950 the lanes copy, and each of two waves holds 32x32 sums as four atoms.
// CHECK-LABEL: @lanes_copy
// CHECK:         scf.for {{.*}} -> (vector<4xf32>, vector<4xf32>, vector<4xf32>, vector<4xf32>)
// CHECK:           tile.swizzle
// CHECK-COUNT-8:   tile.shared_read {{.*}} : vector<4xi32>
// CHECK:           tile.buffer_load_lds {{.*}} size 16{{$}}
// CHECK:           tile.buffer_load_lds {{.*}} size 16 {immediate = 1024
// CHECK-COUNT-4:   tile.scaled_mma f8E4M3FN {{.*}} : vector<8xi32>, vector<8xi32>, vector<4xf32>
// CHECK-NEXT:      scf.yield
// CHECK:         tile.lane_swap
// CHECK:         tile.buffer_store {{.*}} : vector<4xi32>
gpu.module @lanes_copy attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %begin: i32, %end: i32) kernel attributes {
      tile.config = #tile.config<tile = [32, 64, 128], waves = [1, 2]>, tile.shared_bytes = 24576} {
    %one = arith.constant 1 : i32
    %ring_a = tile.ring at 0 : !ring_a
    %ring_b = tile.ring at 8192 : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    %zero = tile.zero : !acc
    %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
      %a = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
      %b = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
      tile.copy %in[0] step %step ahead 1 until %end to %ring_b : !in, !ring_b
      %next = tile.mma %a, %b, %acc : !a, !b, !acc
      scf.yield %next : !acc
    }
    tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 32x128xf4E2M1FN>
!scale = !tile.frag<per_row, 64x128xf8E8M0FNU, column_block = 32, packing = 1>
!acc = !tile.frag<acc, 64x32xf32>
!ring_a = !tile.ring<2 x !a, rows>
!ring_b = !tile.ring<2 x !b, rows>
!ring_scale = !tile.ring<2 x <per_row, 64x128xf8E8M0FNU, column_block = 32>, strided>
!view_a = !tile.view<f8E4M3FN, rows>
!view_b = !tile.view<f4E2M1FN, rows>
!scales = !tile.view<f8E8M0FNU, strided, column_block = 32>
!out = !tile.view<f32, rows>

// On gfx1250 the TDM copies the operands, for a whole cluster, and stores the result from LDS.
// CHECK-LABEL: @tdm_copies
// CHECK:         tile.tensor_copy {{.*}} tile [32, 64] pad 16 or [64, 128, 16] by {{.*}} multicast
// CHECK:         tile.gather_lds {{.*}} size 1
// CHECK-COUNT-4: tile.scaled_mma f8E4M3FN {{.*}} f4E2M1FN {{.*}} scales({{.*}} : vector<16xi32>, vector<8xi32>, vector<8xf32>
// CHECK:         tile.shared_write
// CHECK:         tile.wait_count shared 0
// CHECK-NEXT:    tile.tensor_copy store
// CHECK-NEXT:    tile.wait_count tensors 0
gpu.module @tdm_copies attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 32, 128], waves = [2, 1], cluster_n = 2>,
      tile.shared_bytes = 24064} {
    %ring_a = tile.ring at 0 : !ring_a
    %ring_scale = tile.ring at 18432 : !ring_scale
    %ring_b = tile.ring at 18944 : !ring_b
    %view_a = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !view_a
    %view_b = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !view_b
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.copy %view_b[0] step %i ahead 1 until %i to %ring_b : !view_b, !ring_b
    tile.copy joined %view_a[0] step %i ahead 1 until %i to %ring_a : !view_a, !ring_a
    tile.copy %scales[0] step %i ahead 1 until %i to %ring_scale : !scales, !ring_scale
    %a = tile.read %ring_a[0] step %i ahead 0 : !ring_a -> !a
    %b = tile.read %ring_b[0] step %i ahead 0 : !ring_b -> !b
    %scale = tile.read %ring_scale[0] step %i ahead 0 : !ring_scale -> !scale
    %zero = tile.zero : !acc
    %sum = tile.mma %a, %b, %zero a_scale(%scale : !scale) : !a, !b, !acc
    tile.store <staged> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// -----

!ring_a = !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
!ring_b = !tile.ring<2 x <b, 128x128xf8E4M3FN>, rows>
!in = !tile.view<f8E4M3FN, rows>

// Of joined copies each wave makes one request, for the operand that falls to it.
// CHECK-LABEL: @joined
// CHECK:      tile.tensor_copy {{.*}} tile [32, 128] pad 16 or [64, 128, 16] by
// CHECK-NOT:  tile.tensor_copy
// CHECK:      gpu.return
gpu.module @joined attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>, tile.shared_bytes = 55296} {
    %ring_a = tile.ring at 0 : !ring_a
    %ring_b = tile.ring at 18432 : !ring_b
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    tile.copy %in[0] step %i ahead 2 until %i to %ring_a : !in, !ring_a
    tile.copy joined %in[0] step %i ahead 2 until %i to %ring_b : !in, !ring_b
    gpu.return
  }
}

// -----

// A ring that has no address yet is refused, with the pass that gives it one.
gpu.module @too_early attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {
      tile.config = #tile.config<tile = [32, 64, 128], waves = [1, 2]>} {
    // expected-error @+1 {{cannot be distributed; it needs tile-allocate-shared first}}
    %ring = tile.ring : !tile.ring<2 x <a, 32x128xf8E4M3FN>, rows>
    gpu.return
  }
}
