// RUN: gemm-opt %s --tile-allocate-shared --split-input-file --verify-diagnostics | FileCheck %s

// Rows of 128 bytes are padded by 16.
// CHECK: tile.shared_bytes = 23040
// CHECK-NEXT: tile.ring at 0
// CHECK-NEXT: tile.ring at 18432
gpu.module @fits attributes {tile.target = "gfx1250"} {
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [64, 16, 128], waves = [1, 1]>} {
    %a = tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
    %b = tile.ring : !tile.ring<2 x <b, 16x128xf8E4M3FN>, rows>
    gpu.return
  }
}

// -----

gpu.module @too_large attributes {tile.target = "gfx1250"} {
  // expected-error @+1 {{the kernel needs 331776 bytes of LDS (a: 3 x 36864, b: 3 x 73728); gfx1250 allows 327680}}
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [256, 512, 128], waves = [2, 2]>} {
    %a = tile.ring : !tile.ring<3 x <a, 256x128xf8E4M3FN>, rows>
    %b = tile.ring : !tile.ring<3 x <b, 512x128xf8E4M3FN>, rows>
    gpu.return
  }
}

// -----

// Scratch lies behind the rings, wherever it was declared.
// CHECK:      tile.shared_bytes = 4608
// CHECK-NEXT: tile.scratch bytes 512 at 4096
// CHECK-NEXT: tile.ring at 0
gpu.module @with_scratch attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %scratch = tile.scratch bytes 512
    %a = tile.ring : !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
    gpu.return
  }
}

// -----

// Scratch that was placed by hand counts too.
// CHECK: tile.shared_bytes = 192
gpu.module @placed_scratch attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    %scratch = tile.scratch bytes 128 at 64
    gpu.return
  }
}
