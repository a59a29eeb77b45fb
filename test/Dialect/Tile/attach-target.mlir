// RUN: gemm-opt %s --tile-attach-target=target=gfx1250 | FileCheck %s
// RUN: gemm-opt %s --tile-attach-target | not gemm-opt --tile-attach-target=target=gfx1250 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: error: the kernel was written for gfx950, but the target is gfx1250

// CHECK: gpu.module @ours attributes {tile.target = "gfx1250"}
gpu.module @ours {
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    gpu.return
  }
}

// CHECK: gpu.module @theirs {
gpu.module @theirs {
  gpu.func @kernel() kernel {
    gpu.return
  }
}
