// A lane holds 4 consecutive columns of an atom on gfx950, and 8 on gfx1250.
// DEFINE: %{check} = FileCheck %s --implicit-check-not=tile.frag --implicit-check-not=tile.view \
// DEFINE:   --implicit-check-not=tile.lane_swap --implicit-check-not=tile.shuffle --implicit-check-not=tile.barrier
// RUN: gemm-opt %s --tile-attach-target=target=gfx950 --tile-distribute | %{check} --check-prefixes=CHECK,GFX950
// RUN: gemm-opt %s --tile-attach-target=target=gfx1250 --tile-distribute | %{check} --check-prefixes=CHECK,GFX1250

!acc = !tile.frag<acc, 16x32xf32>
!half = !tile.frag<acc, 16x16xf32>
!per_row = !tile.frag<per_row, 16x128xf32, column_block = 0>
!matrix = !tile.view<f32, rows>
!column = !tile.view<f32, strided, column_block = 0>
!scales = !tile.view<f8E8M0FNU, strided, column_block = 32>

// The body of a map is repeated for each element of a lane, all with the one weight of their row.
// CHECK-LABEL: @map
// CHECK:           %[[WEIGHT:.*]] = tile.buffer_load {{.*}} : f32
// GFX950-COUNT-4:  arith.mulf %{{.*}}, %[[WEIGHT]] : f32
// GFX1250-COUNT-8: arith.mulf %{{.*}}, %[[WEIGHT]] : f32
// CHECK-NOT:       arith.mulf
gpu.module @map {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %column = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !column
    %sums = tile.load %matrix[0, 0] : !matrix -> !half
    %weights = tile.load %column[0, 0] : !column -> !per_row
    %values = tile.map %sums, %weights : !half, !per_row {
    ^bb0(%sum: f32, %weight: f32):
      %value = arith.mulf %sum, %weight : f32
      tile.element %value
    } -> !half
    gpu.return
  }
}

// To pair neighbouring columns, the lanes of a row trade values: they are 16 apart, and on gfx950 also 32.
// CHECK-LABEL: @pairs_neighbours
// GFX950-COUNT-4:  tile.lane_swap {{.*}} distance 32
// GFX950-COUNT-4:  tile.lane_swap %{{[a-z_0-9]+}}, %{{[a-z_0-9]+$}}
// GFX1250-COUNT-8: tile.lane_swap %{{[a-z_0-9]+}}, %{{[a-z_0-9]+$}}
gpu.module @pairs_neighbours {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 32, 128], waves = [1, 1]>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %gate, %up = tile.pair_columns %sums run 1 : !acc -> !half
    gpu.return
  }
}

// Runs of a whole atom leave each gate in the lane of its up value, so nothing is traded.
// CHECK-LABEL: @pairs_atoms
// CHECK: arith.addf
gpu.module @pairs_atoms {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 32, 128], waves = [1, 1]>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %gate, %up = tile.pair_columns %sums run 16 : !acc -> !half
    %both = tile.add %gate, %up : !half, !half
    gpu.return
  }
}

// A lane finds the amax of its valid columns, and shuffles bring in the other lanes of its row.
// CHECK-LABEL: @block_in_one_wave
// CHECK:      %[[SIZE:.*]] = math.absf
// CHECK:      %[[VALID:.*]] = arith.cmpi sgt
// CHECK-NEXT: arith.select %[[VALID]], %[[SIZE]]
// CHECK:      tile.shuffle
// CHECK:      arith.maximumf
// GFX950:     tile.shuffle
// GFX950:     arith.maximumf
gpu.module @block_in_one_wave {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %columns: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 32, 128], waves = [1, 1]>} {
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %amax = tile.reduce_blocks %sums block 32 columns %columns : !acc
    gpu.return
  }
}

// Two waves exchange their maxima through scratch, which a second barrier frees for its next use.
// CHECK-LABEL: @block_in_two_waves
// CHECK:      tile.shuffle
// GFX950:     tile.shuffle
// CHECK:      tile.shared_write {{.*}} : f32
// CHECK-NEXT: tile.wait_count shared 0
// CHECK-NEXT: tile.barrier <multipliers>
// CHECK:      tile.shared_read {{.*}} : vector<2xf32>
// CHECK:      tile.wait_count shared 0
// CHECK-NEXT: tile.barrier <multipliers>
gpu.module @block_in_two_waves {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %columns: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 32, 128], waves = [1, 2]>, tile.shared_bytes = 128} {
    %scratch = tile.scratch bytes 128 at 0
    %matrix = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !matrix
    %sums = tile.load %matrix[0, 0] : !matrix -> !acc
    %amax = tile.reduce_blocks %sums block 32 columns %columns scratch %scratch : !acc
    gpu.return
  }
}

// FP8 values are packed and traded into longer runs for one store, and the block's scale is one byte.
// CHECK-LABEL: @stores_fp8
// GFX950-COUNT-2:  tile.pack {{.*}} : vector<4xf32> as f8E4M3FN -> i32
// GFX950:          tile.lane_swap
// GFX950:          tile.buffer_store {{.*}} : vector<2xi32>
// GFX1250-COUNT-4: tile.pack {{.*}} : vector<4xf32> as f8E4M3FN -> i32
// GFX1250-COUNT-2: tile.lane_swap
// GFX1250:         tile.buffer_store {{.*}} : vector<4xi32>
// CHECK:           tile.buffer_store {{.*}} : i8
// CHECK-NOT:       tile.buffer_store
gpu.module @stores_fp8 {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 32, 128], waves = [1, 1]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, rows>
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    %values = tile.zero : !acc
    tile.store <overwrite> %values, %out[0, 0] : !acc, <f8E4M3FN, rows>
    tile.store <overwrite> %values, %scales[0, 0] : !acc, !scales
    gpu.return
  }
}
