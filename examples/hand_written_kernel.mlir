// A grouped FP8 GEMM for gfx950, written by hand at the wave level of `tile`. One wave computes
// one 16x16 tile, with N = 64 and K = 512. It shows the ops, and is not tuned.
//
//   gemm-compile examples/hand_written_kernel.mlir --target=gfx950 -o kernel.hsaco
//   gemm-run PROBLEM --kernel=kernel.hsaco --check -o RESULT

// The op says what the kernel computes. The kernel's manifest comes from it and from the config.
func.func @matmul(%a: memref<?x512xf8E4M3FN>, %b: memref<?x64x512xf8E4M3FN>,
                  %offsets: memref<?xi32>, %out: memref<?x64xf32>) {
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      {kernel = @kernels::@by_hand}
      : memref<?x512xf8E4M3FN>, memref<?x64x512xf8E4M3FN>, memref<?x64xf32>
  return
}

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @by_hand(
      %a: !llvm.ptr<1> {gemm.argument = "a"},
      %b: !llvm.ptr<1> {gemm.argument = "b"},
      %out: !llvm.ptr<1> {gemm.argument = "out"},
      %offsets: !llvm.ptr<1> {gemm.argument = "groups"},
      %b_group_stride: i64 {gemm.argument = "b_group_stride"},
      %m: i32 {gemm.argument = "m"},
      %groups: i32 {gemm.argument = "group_count"},
      %a_stride: i32 {gemm.argument = "a_row_stride"},
      %b_stride: i32 {gemm.argument = "b_row_stride"},
      %out_stride: i32 {gemm.argument = "out_row_stride"}) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>,
      tile.shared_bytes = 2048 : i32} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %c8 = arith.constant 8 : i32
    %c16 = arith.constant 16 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %c512 = arith.constant 512 : i32
    %c1024 = arith.constant 1024 : i32

    // Each group has 4 tiles for every 16 rows. The grid is an upper bound on their total.
    %tile = tile.workgroup_id
    %group, %tiles_before = tile.group_scan %tile in %groups {
    ^bb0(%g: i32):
      %next = arith.addi %g, %c1 : i32
      %from = tile.index_load %offsets[%g] : i32 -> i32
      %to = tile.index_load %offsets[%next] : i32 -> i32
      %size = arith.subi %to, %from : i32
      %row_tiles = arith.ceildivui %size, %c16 : i32
      %tiles = arith.muli %row_tiles, %c4 : i32
      tile.yield %tiles
    }
    %found = arith.cmpi ult, %group, %groups : i32
    scf.if %found {
      %next = arith.addi %group, %c1 : i32
      %first = tile.index_load %offsets[%group] : i32 -> i32
      %end = tile.index_load %offsets[%next] : i32 -> i32
      %in_group = arith.subi %tile, %tiles_before : i32
      %row_tile = arith.divui %in_group, %c4 : i32
      %column_tile = arith.remui %in_group, %c4 : i32
      %skipped = arith.muli %row_tile, %c16 : i32
      %row = arith.addi %first, %skipped : i32
      %column = arith.muli %column_tile, %c16 : i32
      %left = arith.subi %end, %row : i32
      %rows = arith.minui %left, %c16 : i32

      // The tile's place goes into each buffer's 64-bit base, and the bound stops at its last row.
      %row64 = arith.extui %row : i32 to i64
      %column64 = arith.extui %column : i32 to i64
      %group64 = arith.extui %group : i32 to i64
      %a_stride64 = arith.extui %a_stride : i32 to i64
      %b_stride64 = arith.extui %b_stride : i32 to i64
      %out_stride64 = arith.extui %out_stride : i32 to i64
      %a_start = arith.muli %row64, %a_stride64 : i64
      %a_bytes = arith.muli %rows, %a_stride : i32
      %a_rows = tile.buffer %a[%a_start] bound %a_bytes
      %b_group = arith.muli %group64, %b_group_stride : i64
      %b_row = arith.muli %column64, %b_stride64 : i64
      %b_start = arith.addi %b_group, %b_row : i64
      %b_bytes = arith.muli %c16, %b_stride : i32
      %b_rows = tile.buffer %b[%b_start] bound %b_bytes
      %out_start = arith.muli %row64, %out_stride64 : i64
      %out_bytes = arith.muli %rows, %out_stride : i32
      %out_rows = tile.buffer %out[%out_start] bound %out_bytes

      // a goes through shared memory, 8 rows at a time. Lanes write it in order, so the swizzle
      // goes on the chunk that each lane fetches.
      %lane = tile.lane_id
      %copied_row = arith.divui %lane, %c8 : i32
      %copied_place = arith.remui %lane, %c8 : i32
      %copied_chunk = tile.swizzle %copied_place by %copied_row bits [0, 1, 2]
      %copied_byte = arith.muli %copied_chunk, %c16 : i32
      %copied_line = arith.muli %copied_row, %a_stride : i32
      %top = arith.addi %copied_line, %copied_byte : i32
      %eight_rows = arith.muli %c8, %a_stride : i32
      %bottom = arith.addi %top, %eight_rows : i32

      // A lane multiplies chunks `quarter` and `quarter + 4` of one row.
      %own_row = arith.remui %lane, %c16 : i32
      %quarter = arith.divui %lane, %c16 : i32
      %quarter_high = arith.addi %quarter, %c4 : i32
      %line = arith.muli %own_row, %c128 : i32
      %place_low = tile.swizzle %quarter by %own_row bits [0, 1, 2]
      %place_high = tile.swizzle %quarter_high by %own_row bits [0, 1, 2]
      %byte_low = arith.muli %place_low, %c16 : i32
      %byte_high = arith.muli %place_high, %c16 : i32
      %shared_low = arith.addi %line, %byte_low : i32
      %shared_high = arith.addi %line, %byte_high : i32
      %own_byte = arith.muli %quarter, %c16 : i32
      %b_line = arith.muli %own_row, %b_stride : i32
      %b_own = arith.addi %b_line, %own_byte : i32

      %zero = arith.constant dense<0.0> : vector<4xf32>
      %sum = scf.for %k = %c0 to %c512 step %c128 iter_args(%acc = %zero) -> vector<4xf32> : i32 {
        tile.buffer_load_lds %a_rows[%top, %k] to %c0 size 16
        tile.buffer_load_lds %a_rows[%bottom, %k] to %c1024 size 16
        %b_first = arith.addi %b_own, %k : i32
        %b_second = arith.addi %b_first, %c64 : i32
        %b_low = tile.buffer_load %b_rows[%b_first] : vector<4xi32>
        %b_high = tile.buffer_load %b_rows[%b_second] : vector<4xi32>
        // With more than one wave, each wait would be followed by a tile.barrier.
        tile.wait_count copies 0
        %a_low = tile.shared_read %shared_low + 0 : vector<4xi32>
        %a_high = tile.shared_read %shared_high + 0 : vector<4xi32>
        tile.wait_count shared 0
        %a_atom = vector.shuffle %a_low, %a_high [0, 1, 2, 3, 4, 5, 6, 7] : vector<4xi32>, vector<4xi32>
        %b_atom = vector.shuffle %b_low, %b_high [0, 1, 2, 3, 4, 5, 6, 7] : vector<4xi32>, vector<4xi32>
        %more = tile.scaled_mma f8E4M3FN %a_atom, f8E4M3FN %b_atom, %acc
            : vector<8xi32>, vector<8xi32>, vector<4xf32>
        scf.yield %more : vector<4xf32>
      }

      // The lane holds 4 consecutive columns of its row.
      %out_line = arith.muli %own_row, %out_stride : i32
      %out_column = arith.muli %column, %c4 : i32
      %out_tile = arith.addi %out_line, %out_column : i32
      %out_own = arith.addi %out_tile, %own_byte : i32
      tile.buffer_store %sum, %out_rows[%out_own] : vector<4xf32>
    }
    gpu.return
  }
}
