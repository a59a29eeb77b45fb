// RUN: gemm-opt %s --tile-expand-indexing --canonicalize | FileCheck %s

gpu.module @kernels attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: @constants
  // CHECK: tile.shared_write %c33_i32
  // CHECK: tile.shared_write %c5_i32
  // CHECK: tile.shared_write %c1_i32
  // CHECK: tile.shared_write %c6_i32
  gpu.func @constants(%address: i32) kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %c3 = arith.constant 3 : i32
    %c6 = arith.constant 6 : i32
    %c9 = arith.constant 9 : i32
    %c15 = arith.constant 15 : i32
    %c256 = arith.constant 256 : i32
    // Workgroup 9 is the second on die 1.
    %tile = tile.xcd_remap %c9 in %c256 dies 8 run 32
    tile.shared_write %tile, %address + 0 : i32
    // The second band has only rows 4 and 5.
    %row, %column = tile.tile_order %c15 in %c6, %c3 band 4
    tile.shared_write %row, %address + 0 : i32
    tile.shared_write %column, %address + 0 : i32
    %chunk = tile.swizzle %c3 by %c6 bits [1, -1, 2]
    tile.shared_write %chunk, %address + 0 : i32
    gpu.return
  }

  // CHECK-LABEL: @scan
  // CHECK: scf.while
  // CHECK-COUNT-4: tile.index_load
  // CHECK: tile.prefix_sum
  // CHECK: tile.first_lane
  // CHECK: tile.read_lane
  gpu.func @scan(%sizes: !llvm.ptr<1>, %count: i32, %target: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %group, %before = tile.group_scan %target in %count {
    ^bb0(%g: i32):
      %size = tile.index_load %sizes[%g] : i32 -> i32
      tile.yield %size
    }
    tile.shared_write %group, %before + 0 : i32
    gpu.return
  }
}
