// RUN: gemm-opt %s --tile-tidy | FileCheck %s

// CHECK: %[[LANE:.*]] = tile.lane_id
// CHECK: scf.for %[[K:.*]] = {{.*}} iter_args(%[[NOW:.*]] = %{{.*}}) -> (i32)
// CHECK-NOT: tile.lane_id
// CHECK: tile.shared_read %[[NOW]] + 0
// CHECK: %[[NEXT:.*]] = arith.addi %[[LANE]]
// CHECK-NEXT: tile.shared_read %[[NEXT]] + 0
// CHECK-NEXT: tile.shared_write
// CHECK-NEXT: tile.shared_write
// CHECK-NEXT: scf.yield %[[NEXT]]
gpu.module @ours attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%begin: i32, %end: i32, %slots: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %one = arith.constant 1 : i32
    scf.for %k = %begin to %end step %one : i32 {
      %lane = tile.lane_id
      %slot = arith.remui %k, %slots : i32
      %now = arith.addi %lane, %slot : i32
      %x = tile.shared_read %now + 0 : i32
      %same_lane = tile.lane_id
      %ahead = arith.addi %k, %one : i32
      %next_slot = arith.remui %ahead, %slots : i32
      %next = arith.addi %same_lane, %next_slot : i32
      %y = tile.shared_read %next + 0 : i32
      tile.shared_write %x, %lane + 0 : i32
      tile.shared_write %y, %lane + 4 : i32
    }
    gpu.return
  }
}
