// DeepSeek-V3's expert projection on ragged groups, with one scale for each operand.
//
//   gemm-compile examples/grouped_matmul.mlir --target=gfx950 -o kernel.hsaco
func.func @expert_projection(
    %tokens: memref<?x7168xf8E4M3FN>, %weights: memref<?x4096x7168xf8E4M3FN>,
    %offsets: memref<?xi32>, %token_scale: memref<f32>, %weight_scale: memref<f32>,
    %out: memref<?x4096xbf16>) {
  gemm.matmul %tokens, %weights into %out
      groups <group_offsets> (%offsets : memref<?xi32>)
      a_scale <> (%token_scale : memref<f32>)
      b_scale <> (%weight_scale : memref<f32>)
      : memref<?x7168xf8E4M3FN>, memref<?x4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
