func.func @layer(%x: tensor<?x512xf8E4M3FN>, %w: tensor<512x256xf8E4M3FN>,
                 %init: tensor<?x256xf32>) -> tensor<?x256xf32> {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%init : tensor<?x256xf32>) -> tensor<?x256xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x512xf8E4M3FN>, tensor<512x256xf8E4M3FN>)
                     outs(%zeros : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}
