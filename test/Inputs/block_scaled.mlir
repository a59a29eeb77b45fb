func.func @matmul(%a: memref<?x7168xf8E4M3FN>, %b: memref<4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                  %sa: memref<?x56xf32>, %sb: memref<32x56xf32>) {
  gemm.matmul %a, %b into %out
      a_scale <rows = 1, k = 128> (%sa : memref<?x56xf32>)
      b_scale <rows = 128, k = 128> (%sb : memref<32x56xf32>)
      : memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
