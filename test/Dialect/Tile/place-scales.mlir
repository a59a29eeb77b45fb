// RUN: gemm-opt %s --split-input-file --tile-place-scales | FileCheck %s

!a = !tile.frag<a, 128x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!acc = !tile.frag<acc, 128x128xf32>
!a_scale = !tile.frag<per_row, 128x128xf32, row_block = 0, column_block = 0>
!b_scale = !tile.frag<per_column, 128x128xf32, row_block = 0, column_block = 0>
!scales = !tile.view<f32, strided, row_block = 0, column_block = 0>
!out = !tile.view<bf16, rows>

// Scales that are constant along K are loaded and applied once the whole sum is known.
// CHECK-LABEL: @in_the_epilogue
// CHECK:      tile.mma %{{[a-z0-9]+}}, %{{[a-z0-9]+}}, %{{[a-z0-9]+}} :
// CHECK:      ^bb0(%[[SUM:.*]]: !tile.frag<acc
// CHECK-COUNT-2: tile.load
// CHECK-NEXT: %[[SCALED:.*]] = tile.scale %[[SUM]] a_scale{{.*}} b_scale
// CHECK-NEXT: tile.store <overwrite> %[[SCALED]]
gpu.module @in_the_epilogue attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %begin: i32, %end: i32, %a: !a, %b: !b) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %one = arith.constant 1 : i32
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.for_each_work <dense> m %i n 128 k %i {
    ^bb0(%work: !tile.work):
      %zero = tile.zero : !acc
      %a_scale = tile.load %scales[0, 0] : !scales -> !a_scale
      %b_scale = tile.load %scales[0, 0] : !scales -> !b_scale
      %partial = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
        %next = tile.mma %a, %b, %acc a_scale(%a_scale : !a_scale) b_scale(%b_scale : !b_scale) : !a, !b, !acc
        scf.yield %next : !acc
      }
      tile.combine %work, %partial : !acc {
      ^bb0(%sum: !acc):
        tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
      }
    }
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 32x128xf8E4M3FN>
!b = !tile.frag<b, 32x128xf8E4M3FN>
!acc = !tile.frag<acc, 32x32xf32>
!a_scale = !tile.frag<per_row, 32x128xf32, row_block = 0, column_block = 0>
!b_scale = !tile.frag<per_column, 32x128xf32, row_block = 0, column_block = 0>
!scales = !tile.view<f32, strided, row_block = 0, column_block = 0>

// A small tile has registers to hold its scales through the loop, which hides their loads.
// CHECK-LABEL: @small_tile
// CHECK-COUNT-2: tile.load {{.*}} <per_
// CHECK:     scf.for
// CHECK-NOT: tile.load
// CHECK:     tile.scale
gpu.module @small_tile attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %begin: i32, %end: i32, %a: !a, %b: !b) kernel attributes {
      tile.config = #tile.config<tile = [32, 32, 128], waves = [2, 2]>} {
    %one = arith.constant 1 : i32
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    %zero = tile.zero : !acc
    %a_scale = tile.load %scales[0, 0] : !scales -> !a_scale
    %b_scale = tile.load %scales[0, 0] : !scales -> !b_scale
    %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
      %next = tile.mma %a, %b, %acc a_scale(%a_scale : !a_scale) b_scale(%b_scale : !b_scale) : !a, !b, !acc
      scf.yield %next : !acc
    }
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 64x128xf4E2M1FN>
!acc = !tile.frag<acc, 64x64xf32>
!a_scale = !tile.frag<per_row, 64x128xf8E8M0FNU, column_block = 32>
!b_scale = !tile.frag<per_column, 64x128xf8E8M0FNU, column_block = 32>

// MX scales stay on the product, since the matrix instruction takes them.
// CHECK-LABEL: @in_the_instruction
// CHECK:      tile.mma {{.*}} a_scale{{.*}}f8E8M0FNU{{.*}} b_scale
// CHECK-NEXT: gpu.return
gpu.module @in_the_instruction attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%a: !a, %b: !b, %acc: !acc, %a_scale: !a_scale, %b_scale: !b_scale) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %next = tile.mma %a, %b, %acc a_scale(%a_scale : !a_scale) b_scale(%b_scale : !b_scale) : !a, !b, !acc
    gpu.return
  }
}

// -----

!a = !tile.frag<a, 64x256xf8E4M3FN>
!b = !tile.frag<b, 64x256xf8E4M3FN>
!acc = !tile.frag<acc, 64x64xf32>
!a_scale = !tile.frag<per_row, 64x256xf32, column_block = 128>
!b_scale = !tile.frag<per_column, 64x256xf32, row_block = 128, column_block = 128>

// With f32 scales along K, each block is multiplied on its own, then scaled and added.
// CHECK-LABEL: @promoted
// CHECK:      %[[ACC:arg[0-9]+]]: !tile.frag<acc
// CHECK:      %[[FIRST:.*]] = tile.mma {{.*}} k_range [0, 128]
// CHECK-NEXT: %[[SCALED:.*]] = tile.scale %[[FIRST]] {{.*}} k 0
// CHECK-NEXT: %[[HALF:.*]] = tile.add %[[SCALED]], %[[ACC]]
// CHECK:      tile.mma {{.*}} k_range [128, 256]
// CHECK-NEXT: tile.scale {{.*}} k 128
// CHECK-NEXT: tile.add %{{.*}}, %[[HALF]]
gpu.module @promoted attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%a: !a, %b: !b, %acc: !acc, %a_scale: !a_scale, %b_scale: !b_scale) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 256], waves = [2, 2]>} {
    %next = tile.mma %a, %b, %acc a_scale(%a_scale : !a_scale) b_scale(%b_scale : !b_scale) : !a, !b, !acc
    gpu.return
  }
}

// The sums of wgmma have few bits, so on sm_90a a product is promoted even without scales.
// CHECK-LABEL: @promoted_without_scales
// CHECK:      tile.mma {{.*}} k_range [0, 128]
// CHECK-NEXT: tile.add
// CHECK:      tile.mma {{.*}} k_range [128, 256]
// CHECK-NEXT: tile.add
gpu.module @promoted_without_scales attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%a: !a, %b: !b, %acc: !acc) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 256], waves = [4, 1], schedule = roles>} {
    %next = tile.mma %a, %b, %acc : !a, !b, !acc
    gpu.return
  }
}
