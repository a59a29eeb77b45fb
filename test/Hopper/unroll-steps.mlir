// RUN: gemm-opt %s --tile-unroll-steps | FileCheck %s

#wide = #tile.config<tile = [64, 128, 128], waves = [4, 1], schedule = roles>

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%address: i32) kernel attributes {tile.config = #wide} {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %four = arith.constant 4 : i32
    %eight = arith.constant 8 : i32
    %nine = arith.constant 9 : i32

    // CHECK:      %[[EIGHT:.*]] = tile.anchor %c8_i32
    // CHECK:      scf.for {{.*}} to %[[EIGHT]] step %c4_i32
    // CHECK-COUNT-4: tile.group_mma
    // CHECK-NEXT: }
    %exact = tile.anchor %eight : i32
    scf.for %step = %zero to %exact step %one : i32 {
      %d = tile.group_mma f8E4M3FN %address, f8E4M3FN %address k 128 : vector<64xf32>
    }

    // The remainder stays a loop of unknown length.
    // CHECK-NEXT: %[[NINE:.*]] = tile.anchor %c9_i32
    // CHECK-COUNT-4: tile.group_mma
    // CHECK-NEXT: }
    // CHECK-NEXT: scf.for {{.*}} to %[[NINE]] step %c1_i32
    // CHECK-NEXT:   tile.group_mma
    // CHECK-NEXT: }
    %inexact = tile.anchor %nine : i32
    scf.for %step = %zero to %inexact step %one : i32 {
      %d = tile.group_mma f8E4M3FN %address, f8E4M3FN %address k 128 : vector<64xf32>
    }

    // CHECK-NEXT: %[[FOUR:.*]] = tile.anchor %c4_i32
    // CHECK-NEXT: scf.for {{.*}} to %[[FOUR]] step %c1_i32
    %few = tile.anchor %four : i32
    scf.for %step = %zero to %few step %one : i32 {
      %d = tile.group_mma f8E4M3FN %address, f8E4M3FN %address k 128 : vector<64xf32>
    }
    gpu.return
  }
}
