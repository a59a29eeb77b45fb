// A lane of wgmma holds two rows, and two of every eight columns.
// RUN: gemm-opt %s --tile-distribute-groups | FileCheck %s --implicit-check-not=tile.frag --implicit-check-not=tile.view \
// RUN:   --implicit-check-not=tile.lane_swap --implicit-check-not=tile.shuffle --implicit-check-not=tile.barrier

!acc = !tile.frag<acc, 64x64xf32>
!half = !tile.frag<acc, 64x32xf32>
!swapped = !tile.frag<acc, 16x64xf32>
!matrix = !tile.view<f32, rows>
!scales = !tile.view<f32, strided, column_block = 32>

// Gates in halves are in the lanes of their up values, and a map is repeated for each of the 16 pairs.
// CHECK-LABEL: @halves
// CHECK-COUNT-16: arith.mulf {{.*}} : f32
// CHECK-NOT:      arith.mulf
gpu.module @halves attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %gates, %ups = tile.pair_columns %sums run 32 : !acc -> !half
    %values = tile.map %gates, %ups : !half, !half {
    ^bb0(%gate: f32, %up: f32):
      %value = arith.mulf %gate, %up : f32
      tile.element %value
    } -> !half
    gpu.return
  }
}

// To pair neighbouring columns, the four lanes of a row trade values.
// CHECK-LABEL: @interleaved
// CHECK-COUNT-16: tile.lane_swap {{.*}} distance 2
// CHECK-COUNT-16: tile.lane_swap {{.*}} distance 1
gpu.module @interleaved attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %gates, %ups = tile.pair_columns %sums run 1 : !acc -> !half
    gpu.return
  }
}

// A warp holds whole rows, so two shuffles for each of a lane's rows find a block's amax.
// CHECK-LABEL: @block_in_one_warp
// CHECK-COUNT-32: math.absf
// CHECK-COUNT-4:  tile.shuffle
gpu.module @block_in_one_warp attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %columns: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %amax = tile.reduce_blocks %sums block 64 columns %columns : !acc
    gpu.return
  }
}

// With the operands swapped, a warp holds 16 columns, and the barriers leave out the warps that copy.
// CHECK-LABEL: @block_in_four_warps
// CHECK-COUNT-12: tile.shuffle
// CHECK:          tile.shared_write {{.*}} : f32
// CHECK:          tile.barrier <multipliers>
// CHECK:          tile.shared_read {{.*}} : vector<4xf32>
// CHECK:          tile.barrier <multipliers>
gpu.module @block_in_four_warps attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%columns: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 4], schedule = roles>,
      tile.shared_bytes = 256} {
    %scratch = tile.scratch bytes 256 at 0
    %sums = tile.zero : !swapped
    %amax = tile.reduce_blocks %sums block 64 columns %columns scratch %scratch : !swapped
    gpu.return
  }
}

// Each row's FP8 values are packed and traded into runs of 8 bytes, and each block has one scale.
// CHECK-LABEL: @stores_fp8
// CHECK-COUNT-8: tile.pack {{.*}} : vector<2xf32> as f8E4M3FN -> i16
// CHECK-COUNT-6: tile.lane_swap
// CHECK-COUNT-2: tile.buffer_store {{.*}} : vector<2xi32>
// CHECK-COUNT-6: tile.lane_swap
// CHECK-COUNT-2: tile.buffer_store {{.*}} : vector<2xi32>
// CHECK-COUNT-4: tile.buffer_store {{.*}} : f32
// CHECK-NOT:     tile.buffer_store
gpu.module @stores_fp8 attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, rows>
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    %values = tile.zero : !acc
    tile.store <overwrite> %values, %out[0, 0] : !acc, <f8E4M3FN, rows>
    tile.store <overwrite> %values, %scales[0, 0] : !acc, !scales
    gpu.return
  }
}
