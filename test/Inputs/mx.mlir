func.func @matmul(%a: memref<?x2880xf8E4M3FN>, %b: memref<512x2880xf4E2M1FN>, %out: memref<?x512xf32>,
                  %sa: memref<?x90xf8E8M0FNU>, %sb: memref<512x90xf8E8M0FNU>, %bias: memref<512xbf16>) {
  gemm.matmul %a, %b into %out
      a_scale <rows = 1, k = 32> (%sa : memref<?x90xf8E8M0FNU>)
      b_scale <rows = 1, k = 32> (%sb : memref<512x90xf8E8M0FNU>)
      bias(%bias : memref<512xbf16>)
      : memref<?x2880xf8E4M3FN>, memref<512x2880xf4E2M1FN>, memref<?x512xf32>
  return
}
