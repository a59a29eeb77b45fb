// @model is what export.py prints, with torch 2.16. @demo was added by hand.
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, 0)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> ()>
module {
  func.func @model(%arg0: tensor<4x256xf8E4M3FN>, %arg1: tensor<128x256xf8E4M3FN>, %arg2: tensor<128x1xf32>, %arg3: tensor<128xf32>, %arg4: tensor<4x128xf8E4M3FN>, %arg5: tensor<f32>) -> tensor<4x4xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 4.480000e+02 : f32
    %0 = tensor.empty() : tensor<4x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<4x256xf8E4M3FN>) outs(%0 : tensor<4x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %22 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %22 : f32
    } -> tensor<4x256xf32>
    %2 = tensor.empty() : tensor<128x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<128x256xf8E4M3FN>) outs(%2 : tensor<128x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %22 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %22 : f32
    } -> tensor<128x256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %arg2 : tensor<128x256xf32>, tensor<128x1xf32>) outs(%2 : tensor<128x256xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %22 = arith.mulf %in, %in_2 : f32
      linalg.yield %22 : f32
    } -> tensor<128x256xf32>
    %5 = tensor.empty() : tensor<256x128xf32>
    %transposed = linalg.transpose ins(%4 : tensor<128x256xf32>) outs(%5 : tensor<256x128xf32>) permutation = [1, 0] 
    %6 = tensor.empty() : tensor<4x128xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<4x128xf32>) -> tensor<4x128xf32>
    %8 = linalg.matmul ins(%1, %transposed : tensor<4x256xf32>, tensor<256x128xf32>) outs(%7 : tensor<4x128xf32>) -> tensor<4x128xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<128xf32>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x128xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%8, %9 : tensor<4x128xf32>, tensor<4x128xf32>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %22 = arith.addf %in, %in_2 : f32
      linalg.yield %22 : f32
    } -> tensor<4x128xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<4x128xf32>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = arith.cmpf ugt, %in, %cst : f32
      %23 = arith.select %22, %in, %cst : f32
      linalg.yield %23 : f32
    } -> tensor<4x128xf32>
    %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<4x128xf32>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = arith.cmpf ugt, %in, %cst_0 : f32
      %23 = arith.select %22, %cst_0, %in : f32
      linalg.yield %23 : f32
    } -> tensor<4x128xf32>
    %13 = tensor.empty() : tensor<4x128xf8E4M3FN>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<4x128xf32>) outs(%13 : tensor<4x128xf8E4M3FN>) {
    ^bb0(%in: f32, %out: f8E4M3FN):
      %22 = arith.truncf %in : f32 to f8E4M3FN
      linalg.yield %22 : f8E4M3FN
    } -> tensor<4x128xf8E4M3FN>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%14 : tensor<4x128xf8E4M3FN>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %22 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %22 : f32
    } -> tensor<4x128xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4 : tensor<4x128xf8E4M3FN>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %22 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %22 : f32
    } -> tensor<4x128xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%16, %arg5 : tensor<4x128xf32>, tensor<f32>) outs(%6 : tensor<4x128xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %22 = arith.mulf %in, %in_2 : f32
      linalg.yield %22 : f32
    } -> tensor<4x128xf32>
    %18 = tensor.empty() : tensor<128x4xf32>
    %transposed_1 = linalg.transpose ins(%17 : tensor<4x128xf32>) outs(%18 : tensor<128x4xf32>) permutation = [1, 0] 
    %19 = tensor.empty() : tensor<4x4xf32>
    %20 = linalg.fill ins(%cst : f32) outs(%19 : tensor<4x4xf32>) -> tensor<4x4xf32>
    %21 = linalg.matmul ins(%15, %transposed_1 : tensor<4x128xf32>, tensor<128x4xf32>) outs(%20 : tensor<4x4xf32>) -> tensor<4x4xf32>
    return %21 : tensor<4x4xf32>
  }

  func.func @demo() {
    // Whole numbers from -3 to 3.
    %w1 = tensor.generate {
    ^bb0(%row: index, %k: index):
      %square = arith.muli %row, %row : index
      %ramp = arith.muli %row, %k : index
      %digit = affine.apply affine_map<(a, b, c) -> ((a + b + c) mod 7 - 3)>(%square, %ramp, %k)
      %integer = arith.index_cast %digit : index to i32
      %value = arith.sitofp %integer : i32 to f8E4M3FN
      tensor.yield %value : f8E4M3FN
    } : tensor<128x256xf8E4M3FN>
    %x = tensor.extract_slice %w1[0, 0] [4, 256] [1, 1] : tensor<128x256xf8E4M3FN> to tensor<4x256xf8E4M3FN>
    %w2 = tensor.extract_slice %w1[0, 0] [4, 128] [1, 1] : tensor<128x256xf8E4M3FN> to tensor<4x128xf8E4M3FN>
    %scale1 = arith.constant dense<0.125> : tensor<128x1xf32>
    %bias1 = arith.constant dense<1.0> : tensor<128xf32>
    %scale2 = arith.constant dense<0.5> : tensor<f32>
    %y = call @model(%x, %w1, %scale1, %bias1, %w2, %scale2)
        : (tensor<4x256xf8E4M3FN>, tensor<128x256xf8E4M3FN>, tensor<128x1xf32>, tensor<128xf32>,
           tensor<4x128xf8E4M3FN>, tensor<f32>) -> tensor<4x4xf32>
    %shown = tensor.cast %y : tensor<4x4xf32> to tensor<*xf32>
    call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
    return
  }

  func.func private @printMemrefF32(tensor<*xf32>)
}
