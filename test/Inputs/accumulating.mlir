func.func @matmul(%a: memref<?x512xf8E4M3FN>, %b: memref<256x512xf8E4M3FN>, %out: memref<?x256xf32>) {
  gemm.matmul %a, %b into %out {accumulate}
      : memref<?x512xf8E4M3FN>, memref<256x512xf8E4M3FN>, memref<?x256xf32>
  return
}
