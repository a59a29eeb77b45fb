// The TMA is slow to fill rows beyond a tensor, so a dense product's last tiles leave them out.
// RUN: gemm-compile %s --target=sm_90a --config=t128x96x128_w8x1_tiles_c1x1 --emit=tile | FileCheck %s

// Any M may come, so a has small boxes. The last tile of b has 64 rows, which 48 do not pass.
// CHECK-DAG: gemm.argument = "a_map", tile.box_rows = 32
// CHECK-DAG: gemm.argument = "b_map", tile.box_rows = 48
// CHECK-COUNT-4: tile.box_load
// CHECK: tile.expect_bytes
// CHECK-COUNT-2: tile.box_load
// CHECK: tile.expect_bytes
// CHECK-NOT: tile.box_load

// Tiles that divide N take b in one box.
// RUN: gemm-compile %s --target=sm_90a --config=t256x128x128_w8x1_tiles_c1x1 --emit=tile \
// RUN:   | FileCheck %s --check-prefix=WHOLE
// WHOLE: gemm.argument = "a_map", tile.box_rows = 128
// WHOLE-SAME: gemm.argument = "b_map"}
func.func @matmul(%a: memref<?x512xf8E4M3FN>, %b: memref<1024x512xf8E4M3FN>, %out: memref<?x1024xbf16>) {
  gemm.matmul %a, %b into %out
      : memref<?x512xf8E4M3FN>, memref<1024x512xf8E4M3FN>, memref<?x1024xbf16>
  return
}
