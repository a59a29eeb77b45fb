// RUN: gemm-opt %s --tile-overlap-steps | FileCheck %s
// RUN: gemm-opt %s --tile-overlap-steps | gemm-opt --tile-overlap-steps | FileCheck %s

#deep = #tile.config<tile = [128, 64, 128], waves = [4, 1], buffers = 6, schedule = roles>
#short = #tile.config<tile = [128, 64, 128], waves = [4, 1], buffers = 3, schedule = roles>

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  // CHECK-LABEL: @deep
  // CHECK:      %[[QUICK:.*]] = arith.cmpi eq, %arg3, %c4_i32
  // CHECK:      %[[RUNS:.*]] = arith.cmpi slt, %arg0, %arg1
  // CHECK-NEXT: tile.wait_full %[[PIPE:.*]] if %[[RUNS]]
  // CHECK-NEXT: scf.for %[[STEP:.*]] = %arg0
  // CHECK-NEXT:   tile.current_slot
  // CHECK-NEXT:   tile.group_mma_start
  // CHECK-NEXT:   tile.shared_read
  // CHECK-NEXT:   arith.cmpi sgt, %[[STEP]], %arg0
  // CHECK:        tile.release_previous
  // CHECK-NEXT:   %[[FIRST:.*]] = tile.group_mma_wait
  // CHECK-NEXT:   arith.mulf
  // CHECK-NEXT:   tile.group_mma_start {{.*}} reusing %[[FIRST]]
  // CHECK-NEXT:   tile.next_slot
  // CHECK-NEXT:   %[[NEXT:.*]] = arith.addi %[[STEP]], %arg2
  // CHECK-NEXT:   %[[GOES_ON:.*]] = arith.cmpi slt, %[[NEXT]], %arg1
  // CHECK-NEXT:   tile.wait_full %[[PIPE]] if %[[GOES_ON]]
  // CHECK-NEXT:   tile.group_mma_wait
  // With scales that are slow to fetch, this is taken in the place of the other two.
  // CHECK:        tile.release_previous
  // CHECK-NEXT: }
  // CHECK:      tile.release_previous
  gpu.func @deep(%begin: i32, %end: i32, %one: i32, %stride: i32 {tile.quick_stride = 4}) kernel attributes {tile.config = #deep} {
    %pipe = tile.pipe at 0 fillers 1
    scf.for %step = %begin to %end step %one : i32 {
      %slot = tile.await %pipe
      %scale = tile.shared_read %slot + 0 : vector<4xf32>
      %d = tile.group_mma f8E4M3FN %slot, f8E4M3FN %slot k 128 : vector<4xf32>
      %scaled = arith.mulf %d, %scale : vector<4xf32>
      %e = tile.group_mma f8E4M3FN %slot, f8E4M3FN %slot k 128 : vector<4xf32>
      tile.release %pipe
    }
    gpu.return
  }

  // A short ring cannot spare a slot, so the products are only split.
  // CHECK-LABEL: @short
  // CHECK:      tile.await
  // CHECK-NEXT: tile.group_mma_start
  // CHECK-NEXT: %[[FIRST:.*]] = tile.group_mma_wait
  // CHECK-NEXT: tile.group_mma_start {{.*}} reusing %[[FIRST]]
  // CHECK-NEXT: tile.group_mma_wait
  // CHECK-NEXT: tile.release %
  gpu.func @short(%begin: i32, %end: i32, %one: i32) kernel attributes {tile.config = #short} {
    %pipe = tile.pipe at 0 fillers 1
    scf.for %step = %begin to %end step %one : i32 {
      %slot = tile.await %pipe
      %d = tile.group_mma f8E4M3FN %slot, f8E4M3FN %slot k 128 : vector<4xf32>
      %e = tile.group_mma f8E4M3FN %slot, f8E4M3FN %slot k 128 : vector<4xf32>
      tile.release %pipe
    }
    gpu.return
  }
}
