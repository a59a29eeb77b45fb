// An op that involves other lanes stays under the branch where it stands, whichever pass runs.
// RUN: gemm-opt %s --tile-tidy | FileCheck %s --check-prefixes=CHECK,TIDY
// RUN: gemm-opt %s --cse --loop-invariant-code-motion --control-flow-sink --canonicalize | FileCheck %s

#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>
!acc = vector<4xf32>
!operand = vector<8xi32>
gpu.module @ours attributes {tile.target = "gfx950"} {
  // The inner ops have the operands of the outer ones, and do not change from step to step. Each
  // lane leaves the loop at a step of its own.
  // CHECK-LABEL: @neither_merged_nor_hoisted
  // CHECK:       scf.for
  // CHECK-NEXT:    tile.first_lane
  // CHECK-NEXT:    tile.read_lane
  // CHECK-NEXT:    tile.prefix_sum
  // CHECK-NEXT:    tile.shuffle
  // CHECK-NEXT:    tile.transpose
  // CHECK-NEXT:    tile.lane_swap
  // CHECK-NEXT:    tile.group_scan
  // CHECK:         tile.scaled_mma
  gpu.func @neither_merged_nor_hoisted(%holds: i1, %x: i32, %a: !operand, %c: !acc) kernel
      attributes {tile.config = #config} {
    %lane = tile.lane_id
    %0 = tile.first_lane %holds
    %1 = tile.read_lane %lane[%x]
    %2 = tile.prefix_sum %lane
    %3 = tile.shuffle %lane[%x]
    %4 = tile.transpose %lane
    %5:2 = tile.lane_swap %lane, %x
    %6:2 = tile.group_scan %x in %x {
    ^bb0(%group: i32):
      tile.yield %group
    }
    %7 = tile.scaled_mma f8E5M2 %a, f8E5M2 %a, %c : !operand, !operand, !acc
    llvm.inline_asm has_side_effects "", "" %0, %1, %2, %3, %4, %5#0, %6#0, %7
        : (i32, i32, i32, i32, i32, i32, i32, !acc) -> ()
    scf.for %step = %x to %lane step %x : i32 {
      %10 = tile.first_lane %holds
      %11 = tile.read_lane %lane[%x]
      %12 = tile.prefix_sum %lane
      %13 = tile.shuffle %lane[%x]
      %14 = tile.transpose %lane
      %15:2 = tile.lane_swap %lane, %x
      %16:2 = tile.group_scan %x in %x {
      ^bb0(%group: i32):
        tile.yield %group
      }
      %17 = tile.scaled_mma f8E5M2 %a, f8E5M2 %a, %c : !operand, !operand, !acc
      llvm.inline_asm has_side_effects "", "" %10, %11, %12, %13, %14, %15#0, %16#0, %17
          : (i32, i32, i32, i32, i32, i32, i32, !acc) -> ()
    }
    gpu.return
  }

  // Only some lanes use the results, but all must compute them.
  // CHECK-LABEL: @not_sunk
  // CHECK:       scf.if
  // CHECK-NEXT:    llvm.inline_asm
  gpu.func @not_sunk(%holds: i1, %x: i32, %a: !operand, %c: !acc) kernel
      attributes {tile.config = #config} {
    %lane = tile.lane_id
    %0 = tile.first_lane %holds
    %1 = tile.read_lane %lane[%x]
    %2 = tile.prefix_sum %lane
    %3 = tile.shuffle %lane[%x]
    %4 = tile.transpose %lane
    %5:2 = tile.lane_swap %lane, %x
    %6:2 = tile.group_scan %x in %x {
    ^bb0(%group: i32):
      tile.yield %group
    }
    %7 = tile.scaled_mma f8E5M2 %a, f8E5M2 %a, %c : !operand, !operand, !acc
    %upper = arith.cmpi uge, %lane, %x : i32
    scf.if %upper {
      llvm.inline_asm has_side_effects "", "" %0, %1, %2, %3, %4, %5#0, %6#0, %7
          : (i32, i32, i32, i32, i32, i32, i32, !acc) -> ()
    }
    gpu.return
  }

  // Within a block the lanes are the same, so tile-tidy merges even across a write.
  // CHECK-LABEL: @merged_in_one_block
  // TIDY:        %[[FIRST:.*]] = tile.first_lane
  // TIDY-NEXT:   %[[SUM:.*]] = tile.prefix_sum %[[FIRST]]
  // TIDY-NEXT:   tile.shared_write %[[SUM]]
  // TIDY-NEXT:   tile.shared_write %[[SUM]]
  gpu.func @merged_in_one_block(%holds: i1, %x: i32) kernel attributes {tile.config = #config} {
    %first = tile.first_lane %holds
    %sum = tile.prefix_sum %first
    tile.shared_write %sum, %x + 0 : i32
    %again = tile.first_lane %holds
    %same = tile.prefix_sum %again
    tile.shared_write %same, %x + 4 : i32
    gpu.return
  }
}
