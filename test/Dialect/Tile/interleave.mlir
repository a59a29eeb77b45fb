// RUN: gemm-opt %s --tile-interleave | grep -v tile.fence | FileCheck %s

!operand = vector<8xi32>
!sums = vector<4xf32>

// Reads and then copies go one behind each multiply, and end before the phase does.
// CHECK-LABEL: @spread
// CHECK:      scf.for
// CHECK-NEXT:   tile.barrier
// CHECK-NEXT:   tile.scaled_mma
// CHECK-NEXT:   tile.shared_read
// CHECK-NEXT:   tile.scaled_mma
// CHECK-NEXT:   tile.shared_read
// CHECK-NEXT:   tile.scaled_mma
// CHECK-NEXT:   tile.buffer_load_lds
// CHECK-NEXT:   tile.scaled_mma
// CHECK-NEXT:   tile.buffer_load_lds
// CHECK-COUNT-2: tile.scaled_mma
gpu.module @spread attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32, %begin: i32, %end: i32,
                   %buffer: !tile.buffer, %x: !operand, %acc: !sums) kernel attributes {
      tile.config = #tile.config<tile = [256, 256, 128], waves = [2, 2], schedule = interleave>} {
    %one = arith.constant 1 : i32
    scf.for %step = %begin to %end step %one : i32 {
      tile.barrier <workgroup>
      %read0 = tile.shared_read %i + 0 : vector<4xi32>
      %read1 = tile.shared_read %i + 16 : vector<4xi32>
      tile.buffer_load_lds %buffer[%i, %step] to %i size 16
      tile.buffer_load_lds %buffer[%i, %step] to %i size 16
      %sum0 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !operand, !operand, !sums
      %sum1 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !operand, !operand, !sums
      %sum2 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !operand, !operand, !sums
      %sum3 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !operand, !operand, !sums
      %sum4 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !operand, !operand, !sums
      %sum5 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !operand, !operand, !sums
    }
    gpu.return
  }
}

// A promotion waits until two more multiplies have started.
// CHECK-LABEL: @promotion_lags
// CHECK:      scf.for
// CHECK-NEXT:   %[[FIRST:.*]] = tile.scaled_mma
// CHECK-NEXT:   %[[SECOND:.*]] = tile.scaled_mma
// CHECK-NEXT:   tile.scaled_mma
// CHECK-NEXT:   arith.addf %[[FIRST]]
// CHECK-NEXT:   tile.scaled_mma
// CHECK-NEXT:   arith.addf %[[SECOND]]
gpu.module @promotion_lags attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%begin: i32, %end: i32, %x: !operand, %acc: !sums) kernel attributes {
      tile.config = #tile.config<tile = [256, 256, 128], waves = [2, 4], schedule = pingpong>} {
    %one = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sums
    scf.for %step = %begin to %end step %one : i32 {
      %product0 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %zero : !operand, !operand, !sums
      %sum0 = arith.addf %product0, %acc : !sums
      %product1 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %zero : !operand, !operand, !sums
      %sum1 = arith.addf %product1, %acc : !sums
      %product2 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %zero : !operand, !operand, !sums
      %sum2 = arith.addf %product2, %acc : !sums
      %product3 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %zero : !operand, !operand, !sums
      %sum3 = arith.addf %product3, %acc : !sums
    }
    gpu.return
  }
}

!wide_operand = vector<16xi32>
!wide_sums = vector<8xf32>

// Where registers come in banks, reads go in runs, and multiplies cover both halves of the barrier.
// CHECK-LABEL: @banks
// CHECK:         scf.for
// CHECK-NEXT:      tile.scaled_mma
// CHECK-COUNT-4:   tile.shared_read
// CHECK-NEXT:      tile.scaled_mma
// CHECK:           tile.wait_count
// CHECK-NEXT:      tile.barrier <signal>
// CHECK-NEXT:      tile.scaled_mma
// CHECK-NEXT:      tile.scaled_mma
// CHECK-NEXT:      tile.barrier <wait>
gpu.module @banks attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%i: i32, %begin: i32, %end: i32, %x: !wide_operand, %acc: !wide_sums) kernel attributes {
      tile.config = #tile.config<tile = [256, 256, 128], waves = [2, 2], schedule = lookahead>} {
    %one = arith.constant 1 : i32
    scf.for %step = %begin to %end step %one : i32 {
      %read0 = tile.shared_read %i + 0 : vector<4xi32>
      %read1 = tile.shared_read %i + 16 : vector<4xi32>
      %read2 = tile.shared_read %i + 32 : vector<4xi32>
      %read3 = tile.shared_read %i + 48 : vector<4xi32>
      %sum0 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum1 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      tile.wait_count shared 0
      tile.barrier <workgroup>
      %sum2 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum3 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum4 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum5 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum6 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum7 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum8 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
      %sum9 = tile.scaled_mma f8E4M3FN %x, f8E4M3FN %x, %acc : !wide_operand, !wide_operand, !wide_sums
    }
    gpu.return
  }
}
