// Written by record.py, with torch 2.16.0 and torch-mlir 20261001.
#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @torch_rounding_kept(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>) -> tensor<16x32xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 3.000000e+00 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<16x256xf32>
    %2 = tensor.empty() : tensor<32x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%2 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<32x256xf32>
    %4 = tensor.empty() : tensor<256x32xf32>
    %transposed = linalg.transpose ins(%3 : tensor<32x256xf32>) outs(%4 : tensor<256x32xf32>) permutation = [1, 0] 
    %5 = tensor.empty() : tensor<16x32xf32>
    %6 = linalg.fill ins(%cst : f32) outs(%5 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %7 = linalg.matmul ins(%1, %transposed : tensor<16x256xf32>, tensor<256x32xf32>) outs(%6 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %8 = tensor.empty() : tensor<16x32xbf16>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<16x32xf32>) outs(%8 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %12 = arith.truncf %in : f32 to bf16
      linalg.yield %12 : bf16
    } -> tensor<16x32xbf16>
    %10 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<16x32xbf16>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %12 = arith.extf %in : bf16 to f32
      linalg.yield %12 : f32
    } -> tensor<16x32xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<16x32xf32>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.mulf %in, %cst_0 : f32
      linalg.yield %12 : f32
    } -> tensor<16x32xf32>
    return %11 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @torch_linear(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<f32>, %arg3: tensor<f32>, %arg4: tensor<32xf32>) -> tensor<16x32xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %14 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %14 : f32
    } -> tensor<16x256xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %arg2 : tensor<16x256xf32>, tensor<f32>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %14 = arith.mulf %in, %in_0 : f32
      linalg.yield %14 : f32
    } -> tensor<16x256xf32>
    %3 = tensor.empty() : tensor<32x256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%3 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %14 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %14 : f32
    } -> tensor<32x256xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%4, %arg3 : tensor<32x256xf32>, tensor<f32>) outs(%3 : tensor<32x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %14 = arith.mulf %in, %in_0 : f32
      linalg.yield %14 : f32
    } -> tensor<32x256xf32>
    %6 = tensor.empty() : tensor<256x32xf32>
    %transposed = linalg.transpose ins(%5 : tensor<32x256xf32>) outs(%6 : tensor<256x32xf32>) permutation = [1, 0] 
    %7 = tensor.empty() : tensor<16x32xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %9 = linalg.matmul ins(%2, %transposed : tensor<16x256xf32>, tensor<256x32xf32>) outs(%8 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %10 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4 : tensor<32xf32>) outs(%7 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%9, %10 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%7 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %14 = arith.addf %in, %in_0 : f32
      linalg.yield %14 : f32
    } -> tensor<16x32xf32>
    %12 = tensor.empty() : tensor<16x32xbf16>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<16x32xf32>) outs(%12 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %14 = arith.truncf %in : f32 to bf16
      linalg.yield %14 : bf16
    } -> tensor<16x32xbf16>
    return %13 : tensor<16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, 0)>
#map2 = affine_map<(d0, d1) -> (0, d1)>
module {
  func.func @torch_per_token(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<16x1xf32>, %arg3: tensor<32x1xf32>) -> tensor<16x32xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %13 : f32
    } -> tensor<16x256xf32>
    %2 = tensor.empty() : tensor<32x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%2 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %13 : f32
    } -> tensor<32x256xf32>
    %4 = tensor.empty() : tensor<256x32xf32>
    %transposed = linalg.transpose ins(%3 : tensor<32x256xf32>) outs(%4 : tensor<256x32xf32>) permutation = [1, 0] 
    %5 = tensor.empty() : tensor<16x32xf32>
    %6 = linalg.fill ins(%cst : f32) outs(%5 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %7 = linalg.matmul ins(%1, %transposed : tensor<16x256xf32>, tensor<256x32xf32>) outs(%6 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%7, %arg2 : tensor<16x32xf32>, tensor<16x1xf32>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %13 = arith.mulf %in, %in_1 : f32
      linalg.yield %13 : f32
    } -> tensor<16x32xf32>
    %9 = tensor.empty() : tensor<1x32xf32>
    %transposed_0 = linalg.transpose ins(%arg3 : tensor<32x1xf32>) outs(%9 : tensor<1x32xf32>) permutation = [1, 0] 
    %10 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%8, %transposed_0 : tensor<16x32xf32>, tensor<1x32xf32>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %13 = arith.mulf %in, %in_1 : f32
      linalg.yield %13 : f32
    } -> tensor<16x32xf32>
    %11 = tensor.empty() : tensor<16x32xbf16>
    %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<16x32xf32>) outs(%11 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %13 = arith.truncf %in : f32 to bf16
      linalg.yield %13 : bf16
    } -> tensor<16x32xbf16>
    return %12 : tensor<16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, 0)>
#map2 = affine_map<(d0) -> (d0)>
#map3 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @torch_per_channel_bf16(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<32x1xbf16>, %arg3: tensor<32xbf16>) -> tensor<16x32xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<16x256xbf16>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xbf16>) {
    ^bb0(%in: f8E4M3FN, %out: bf16):
      %19 = arith.extf %in : f8E4M3FN to bf16
      linalg.yield %19 : bf16
    } -> tensor<16x256xbf16>
    %2 = tensor.empty() : tensor<32x256xbf16>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%2 : tensor<32x256xbf16>) {
    ^bb0(%in: f8E4M3FN, %out: bf16):
      %19 = arith.extf %in : f8E4M3FN to bf16
      linalg.yield %19 : bf16
    } -> tensor<32x256xbf16>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %arg2 : tensor<32x256xbf16>, tensor<32x1xbf16>) outs(%2 : tensor<32x256xbf16>) {
    ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
      %19 = arith.mulf %in, %in_0 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x256xbf16>
    %5 = tensor.empty() : tensor<256x32xbf16>
    %transposed = linalg.transpose ins(%4 : tensor<32x256xbf16>) outs(%5 : tensor<256x32xbf16>) permutation = [1, 0] 
    %6 = tensor.empty() : tensor<32xf32>
    %7 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%arg3 : tensor<32xbf16>) outs(%6 : tensor<32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %19 = arith.extf %in : bf16 to f32
      linalg.yield %19 : f32
    } -> tensor<32xf32>
    %8 = tensor.empty() : tensor<16x256xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%1 : tensor<16x256xbf16>) outs(%8 : tensor<16x256xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %19 = arith.extf %in : bf16 to f32
      linalg.yield %19 : f32
    } -> tensor<16x256xf32>
    %10 = tensor.empty() : tensor<256x32xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%transposed : tensor<256x32xbf16>) outs(%10 : tensor<256x32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %19 = arith.extf %in : bf16 to f32
      linalg.yield %19 : f32
    } -> tensor<256x32xf32>
    %12 = tensor.empty() : tensor<16x32xf32>
    %13 = linalg.fill ins(%cst : f32) outs(%12 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %14 = linalg.matmul ins(%9, %11 : tensor<16x256xf32>, tensor<256x32xf32>) outs(%13 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %15 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<32xf32>) outs(%12 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%14, %15 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%12 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %19 = arith.addf %in, %in_0 : f32
      linalg.yield %19 : f32
    } -> tensor<16x32xf32>
    %17 = tensor.empty() : tensor<16x32xbf16>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%16 : tensor<16x32xf32>) outs(%17 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %19 = arith.truncf %in : f32 to bf16
      linalg.yield %19 : bf16
    } -> tensor<16x32xbf16>
    return %18 : tensor<16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, 0, d2, 0)>
module {
  func.func @torch_blocks_by_view(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x256xf8E4M3FN>, %arg2: tensor<16x2xf32>, %arg3: tensor<2x2xf32>) -> tensor<16x256xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<16x256xf32>
    %expanded = tensor.expand_shape %1 [[0], [1, 2]] output_shape [16, 2, 128] : tensor<16x256xf32> into tensor<16x2x128xf32>
    %expanded_0 = tensor.expand_shape %arg2 [[0], [1, 2]] output_shape [16, 2, 1] : tensor<16x2xf32> into tensor<16x2x1xf32>
    %2 = tensor.empty() : tensor<16x2x128xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %expanded_0 : tensor<16x2x128xf32>, tensor<16x2x1xf32>) outs(%2 : tensor<16x2x128xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %12 = arith.mulf %in, %in_4 : f32
      linalg.yield %12 : f32
    } -> tensor<16x2x128xf32>
    %collapsed = tensor.collapse_shape %3 [[0], [1, 2]] : tensor<16x2x128xf32> into tensor<16x256xf32>
    %4 = tensor.empty() : tensor<256x256xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x256xf8E4M3FN>) outs(%4 : tensor<256x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<256x256xf32>
    %expanded_1 = tensor.expand_shape %5 [[0, 1], [2, 3]] output_shape [2, 128, 2, 128] : tensor<256x256xf32> into tensor<2x128x2x128xf32>
    %expanded_2 = tensor.expand_shape %arg3 [[0], [1, 2, 3]] output_shape [2, 1, 2, 1] : tensor<2x2xf32> into tensor<2x1x2x1xf32>
    %6 = tensor.empty() : tensor<2x128x2x128xf32>
    %7 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_1, %expanded_2 : tensor<2x128x2x128xf32>, tensor<2x1x2x1xf32>) outs(%6 : tensor<2x128x2x128xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %12 = arith.mulf %in, %in_4 : f32
      linalg.yield %12 : f32
    } -> tensor<2x128x2x128xf32>
    %collapsed_3 = tensor.collapse_shape %7 [[0, 1], [2, 3]] : tensor<2x128x2x128xf32> into tensor<256x256xf32>
    %transposed = linalg.transpose ins(%collapsed_3 : tensor<256x256xf32>) outs(%4 : tensor<256x256xf32>) permutation = [1, 0] 
    %8 = linalg.fill ins(%cst : f32) outs(%0 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %9 = linalg.matmul ins(%collapsed, %transposed : tensor<16x256xf32>, tensor<256x256xf32>) outs(%8 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %10 = tensor.empty() : tensor<16x256xbf16>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<16x256xf32>) outs(%10 : tensor<16x256xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %12 = arith.truncf %in : f32 to bf16
      linalg.yield %12 : bf16
    } -> tensor<16x256xbf16>
    return %11 : tensor<16x256xbf16>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @torch_blocks_by_repeat(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x256xf8E4M3FN>, %arg2: tensor<2x2xf32>) -> tensor<16x256xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<2x128x2xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<2x2xf32>) outs(%0 : tensor<2x128x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x128x2xf32>
    %collapsed = tensor.collapse_shape %1 [[0, 1], [2]] : tensor<2x128x2xf32> into tensor<256x2xf32>
    %2 = tensor.empty() : tensor<256x2x128xf32>
    %3 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed : tensor<256x2xf32>) outs(%2 : tensor<256x2x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<256x2x128xf32>
    %collapsed_0 = tensor.collapse_shape %3 [[0], [1, 2]] : tensor<256x2x128xf32> into tensor<256x256xf32>
    %4 = tensor.empty() : tensor<16x256xf32>
    %5 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%4 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %13 : f32
    } -> tensor<16x256xf32>
    %6 = tensor.empty() : tensor<256x256xf32>
    %7 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x256xf8E4M3FN>) outs(%6 : tensor<256x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %13 : f32
    } -> tensor<256x256xf32>
    %8 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%7, %collapsed_0 : tensor<256x256xf32>, tensor<256x256xf32>) outs(%6 : tensor<256x256xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %13 = arith.mulf %in, %in_1 : f32
      linalg.yield %13 : f32
    } -> tensor<256x256xf32>
    %transposed = linalg.transpose ins(%8 : tensor<256x256xf32>) outs(%6 : tensor<256x256xf32>) permutation = [1, 0] 
    %9 = linalg.fill ins(%cst : f32) outs(%4 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %10 = linalg.matmul ins(%5, %transposed : tensor<16x256xf32>, tensor<256x256xf32>) outs(%9 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %11 = tensor.empty() : tensor<16x256xbf16>
    %12 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<16x256xf32>) outs(%11 : tensor<16x256xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %13 = arith.truncf %in : f32 to bf16
      linalg.yield %13 : bf16
    } -> tensor<16x256xbf16>
    return %12 : tensor<16x256xbf16>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
module {
  func.func @torch_batch(%arg0: tensor<3x16x256xf8E4M3FN>, %arg1: tensor<3x32x256xf8E4M3FN>, %arg2: tensor<3x16x1xf32>, %arg3: tensor<3x32x1xf32>) -> tensor<3x16x32xf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<3x16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<3x16x256xf8E4M3FN>) outs(%0 : tensor<3x16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<3x16x256xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %arg2 : tensor<3x16x256xf32>, tensor<3x16x1xf32>) outs(%0 : tensor<3x16x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.mulf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<3x16x256xf32>
    %3 = tensor.empty() : tensor<3x32x256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg1 : tensor<3x32x256xf8E4M3FN>) outs(%3 : tensor<3x32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<3x32x256xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4, %arg3 : tensor<3x32x256xf32>, tensor<3x32x1xf32>) outs(%3 : tensor<3x32x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.mulf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<3x32x256xf32>
    %6 = tensor.empty() : tensor<3x256x32xf32>
    %transposed = linalg.transpose ins(%5 : tensor<3x32x256xf32>) outs(%6 : tensor<3x256x32xf32>) permutation = [0, 2, 1] 
    %7 = tensor.empty() : tensor<3x16x32xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<3x16x32xf32>) -> tensor<3x16x32xf32>
    %9 = linalg.batch_matmul ins(%2, %transposed : tensor<3x16x256xf32>, tensor<3x256x32xf32>) outs(%8 : tensor<3x16x32xf32>) -> tensor<3x16x32xf32>
    %10 = tensor.empty() : tensor<3x16x32xf16>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9 : tensor<3x16x32xf32>) outs(%10 : tensor<3x16x32xf16>) {
    ^bb0(%in: f32, %out: f16):
      %12 = arith.truncf %in : f32 to f16
      linalg.yield %12 : f16
    } -> tensor<3x16x32xf16>
    return %11 : tensor<3x16x32xf16>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @torch_tokens_residual(%arg0: tensor<2x8x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<2x8x1xf32>, %arg3: tensor<32xf32>, %arg4: tensor<2x8x32xbf16>) -> tensor<2x8x32xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<2x8x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x8x256xf8E4M3FN>) outs(%0 : tensor<2x8x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %14 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %14 : f32
    } -> tensor<2x8x256xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %arg2 : tensor<2x8x256xf32>, tensor<2x8x1xf32>) outs(%0 : tensor<2x8x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %14 = arith.mulf %in, %in_0 : f32
      linalg.yield %14 : f32
    } -> tensor<2x8x256xf32>
    %3 = tensor.empty() : tensor<32x256xf32>
    %4 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%3 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %14 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %14 : f32
    } -> tensor<32x256xf32>
    %collapsed = tensor.collapse_shape %2 [[0, 1], [2]] : tensor<2x8x256xf32> into tensor<16x256xf32>
    %5 = tensor.empty() : tensor<256x32xf32>
    %transposed = linalg.transpose ins(%4 : tensor<32x256xf32>) outs(%5 : tensor<256x32xf32>) permutation = [1, 0] 
    %6 = tensor.empty() : tensor<16x32xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %8 = linalg.matmul ins(%collapsed, %transposed : tensor<16x256xf32>, tensor<256x32xf32>) outs(%7 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %9 = linalg.generic {indexing_maps = [#map3, #map2], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<32xf32>) outs(%6 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %10 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel"]} ins(%8, %9 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%6 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %14 = arith.addf %in, %in_0 : f32
      linalg.yield %14 : f32
    } -> tensor<16x32xf32>
    %expanded = tensor.expand_shape %10 [[0, 1], [2]] output_shape [2, 8, 32] : tensor<16x32xf32> into tensor<2x8x32xf32>
    %11 = tensor.empty() : tensor<2x8x32xbf16>
    %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x8x32xf32>) outs(%11 : tensor<2x8x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %14 = arith.truncf %in : f32 to bf16
      linalg.yield %14 : bf16
    } -> tensor<2x8x32xbf16>
    %13 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12, %arg4 : tensor<2x8x32xbf16>, tensor<2x8x32xbf16>) outs(%11 : tensor<2x8x32xbf16>) {
    ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
      %14 = arith.addf %in, %in_0 : bf16
      linalg.yield %14 : bf16
    } -> tensor<2x8x32xbf16>
    return %13 : tensor<2x8x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @torch_tokens_matmul(%arg0: tensor<2x8x256xf8E4M3FN>, %arg1: tensor<256x32xf8E4M3FN>) -> tensor<2x8x32xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.600000e+01 : f32
    %0 = tensor.empty() : tensor<2x8x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x8x256xf8E4M3FN>) outs(%0 : tensor<2x8x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %10 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %10 : f32
    } -> tensor<2x8x256xf32>
    %2 = tensor.empty() : tensor<256x32xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x32xf8E4M3FN>) outs(%2 : tensor<256x32xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %10 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %10 : f32
    } -> tensor<256x32xf32>
    %collapsed = tensor.collapse_shape %1 [[0, 1], [2]] : tensor<2x8x256xf32> into tensor<16x256xf32>
    %4 = tensor.empty() : tensor<16x32xf32>
    %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %6 = linalg.matmul ins(%collapsed, %3 : tensor<16x256xf32>, tensor<256x32xf32>) outs(%5 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %expanded = tensor.expand_shape %6 [[0, 1], [2]] output_shape [2, 8, 32] : tensor<16x32xf32> into tensor<2x8x32xf32>
    %7 = tensor.empty() : tensor<2x8x32xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x8x32xf32>) outs(%7 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %10 = arith.divf %in, %cst_0 : f32
      linalg.yield %10 : f32
    } -> tensor<2x8x32xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8 : tensor<2x8x32xf32>) outs(%7 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %10 = math.tanh %in : f32
      linalg.yield %10 : f32
    } -> tensor<2x8x32xf32>
    return %9 : tensor<2x8x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, 0)>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @torch_dynamic_gelu(%arg0: tensor<?x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<?x1xf32>, %arg3: tensor<32xf32>) -> tensor<?x32xbf16> {
    %true = arith.constant true
    %c0_i64 = arith.constant 0 : i64
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 5.000000e-01 : f32
    %cst_2 = arith.constant 1.41421354 : f32
    %dim = tensor.dim %arg0, %c0 : tensor<?x256xf8E4M3FN>
    %0 = arith.index_cast %dim : index to i64
    %1 = tensor.empty(%dim) : tensor<?x256xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<?x256xf8E4M3FN>) outs(%1 : tensor<?x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %18 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %18 : f32
    } -> tensor<?x256xf32>
    %dim_3 = tensor.dim %arg2, %c0 : tensor<?x1xf32>
    %3 = arith.cmpi eq, %dim, %dim_3 : index
    cf.assert %3, "mismatched size for broadcast"
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %arg2 : tensor<?x256xf32>, tensor<?x1xf32>) outs(%1 : tensor<?x256xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %18 = arith.mulf %in, %in_4 : f32
      linalg.yield %18 : f32
    } -> tensor<?x256xf32>
    %5 = tensor.empty() : tensor<32x256xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%5 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %18 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %18 : f32
    } -> tensor<32x256xf32>
    %7 = tensor.empty() : tensor<256x32xf32>
    %transposed = linalg.transpose ins(%6 : tensor<32x256xf32>) outs(%7 : tensor<256x32xf32>) permutation = [1, 0] 
    %8 = tensor.empty(%dim) : tensor<?x32xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<?x32xf32>) -> tensor<?x32xf32>
    %10 = linalg.matmul ins(%4, %transposed : tensor<?x256xf32>, tensor<256x32xf32>) outs(%9 : tensor<?x32xf32>) -> tensor<?x32xf32>
    %11 = arith.cmpi sge, %0, %c0_i64 : i64
    cf.assert %11, "negative values not allowed in new dimensions"
    %12 = tensor.empty(%dim) : tensor<?x32xf32>
    %13 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<32xf32>) outs(%12 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x32xf32>
    cf.assert %true, "mismatched size for broadcast"
    %14 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%10, %13 : tensor<?x32xf32>, tensor<?x32xf32>) outs(%8 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %18 = arith.addf %in, %in_4 : f32
      linalg.yield %18 : f32
    } -> tensor<?x32xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%14 : tensor<?x32xf32>) outs(%8 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %18 = arith.divf %in, %cst_2 : f32
      %19 = math.erf %18 : f32
      %20 = arith.addf %19, %cst_0 : f32
      %21 = arith.mulf %20, %cst_1 : f32
      %22 = arith.mulf %in, %21 : f32
      linalg.yield %22 : f32
    } -> tensor<?x32xf32>
    %16 = tensor.empty(%dim) : tensor<?x32xbf16>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%15 : tensor<?x32xf32>) outs(%16 : tensor<?x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %18 = arith.truncf %in : f32 to bf16
      linalg.yield %18 : bf16
    } -> tensor<?x32xbf16>
    return %17 : tensor<?x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (d0)>
#map4 = affine_map<(d0) -> ()>
module {
  func.func @torch_matrix_vector(%arg0: tensor<32x256xf8E4M3FN>, %arg1: tensor<256xf8E4M3FN>, %arg2: tensor<f32>) -> tensor<32xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<32x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<32x256xf8E4M3FN>) outs(%0 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %9 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %9 : f32
    } -> tensor<32x256xf32>
    %2 = tensor.empty() : tensor<256xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%arg1 : tensor<256xf8E4M3FN>) outs(%2 : tensor<256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %9 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %9 : f32
    } -> tensor<256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %3 : tensor<32x256xf32>, tensor<256xf32>) outs(%0 : tensor<32x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %9 = arith.mulf %in, %in_0 : f32
      linalg.yield %9 : f32
    } -> tensor<32x256xf32>
    %5 = tensor.empty() : tensor<32xf32>
    %6 = linalg.fill ins(%cst : f32) outs(%5 : tensor<32xf32>) -> tensor<32xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["parallel", "reduction"]} ins(%4 : tensor<32x256xf32>) outs(%6 : tensor<32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = arith.addf %in, %out : f32
      linalg.yield %9 : f32
    } -> tensor<32xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel"]} ins(%7, %arg2 : tensor<32xf32>, tensor<f32>) outs(%5 : tensor<32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %9 = arith.mulf %in, %in_0 : f32
      linalg.yield %9 : f32
    } -> tensor<32xf32>
    return %8 : tensor<32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @torch_addmm(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x32xf8E4M3FN>, %arg2: tensor<16x32xf32>) -> tensor<16x32xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 5.000000e-01 : f32
    %cst_1 = arith.constant 2.000000e+00 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %10 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %10 : f32
    } -> tensor<16x256xf32>
    %2 = tensor.empty() : tensor<256x32xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x32xf8E4M3FN>) outs(%2 : tensor<256x32xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %10 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %10 : f32
    } -> tensor<256x32xf32>
    %4 = tensor.empty() : tensor<16x32xf32>
    %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %6 = linalg.matmul ins(%1, %3 : tensor<16x256xf32>, tensor<256x32xf32>) outs(%5 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<16x32xf32>) outs(%4 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %10 = arith.mulf %in, %cst_0 : f32
      linalg.yield %10 : f32
    } -> tensor<16x32xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<16x32xf32>) outs(%4 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %10 = arith.mulf %in, %cst_1 : f32
      linalg.yield %10 : f32
    } -> tensor<16x32xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%7, %8 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%4 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %10 = arith.addf %in, %in_2 : f32
      linalg.yield %10 : f32
    } -> tensor<16x32xf32>
    return %9 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
module {
  func.func @torch_swiglu(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x256xf8E4M3FN>, %arg2: tensor<32x128xf8E4M3FN>, %arg3: tensor<f32>, %arg4: tensor<f32>) -> tensor<16x32xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant -4.480000e+02 : f32
    %cst_2 = arith.constant 4.480000e+02 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %24 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %24 : f32
    } -> tensor<16x256xf32>
    %2 = tensor.empty() : tensor<256x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x256xf8E4M3FN>) outs(%2 : tensor<256x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %24 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %24 : f32
    } -> tensor<256x256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %arg3 : tensor<256x256xf32>, tensor<f32>) outs(%2 : tensor<256x256xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %24 = arith.mulf %in, %in_5 : f32
      linalg.yield %24 : f32
    } -> tensor<256x256xf32>
    %transposed = linalg.transpose ins(%4 : tensor<256x256xf32>) outs(%2 : tensor<256x256xf32>) permutation = [1, 0] 
    %5 = linalg.fill ins(%cst : f32) outs(%0 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %6 = linalg.matmul ins(%1, %transposed : tensor<16x256xf32>, tensor<256x256xf32>) outs(%5 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %extracted_slice = tensor.extract_slice %6[0, 0] [16, 128] [1, 1] : tensor<16x256xf32> to tensor<16x128xf32>
    %extracted_slice_3 = tensor.extract_slice %6[0, 128] [16, 128] [1, 1] : tensor<16x256xf32> to tensor<16x128xf32>
    %7 = tensor.empty() : tensor<16x128xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice : tensor<16x128xf32>) outs(%7 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %24 = arith.negf %in : f32
      %25 = math.exp %24 : f32
      %26 = arith.addf %25, %cst_0 : f32
      %27 = arith.divf %cst_0, %26 : f32
      linalg.yield %27 : f32
    } -> tensor<16x128xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice, %8 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%7 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %24 = arith.mulf %in, %in_5 : f32
      linalg.yield %24 : f32
    } -> tensor<16x128xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%9, %extracted_slice_3 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%7 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %24 = arith.mulf %in, %in_5 : f32
      linalg.yield %24 : f32
    } -> tensor<16x128xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<16x128xf32>) outs(%7 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %24 = arith.cmpf ult, %in, %cst_1 : f32
      %25 = arith.select %24, %cst_1, %in : f32
      %26 = arith.cmpf ugt, %25, %cst_2 : f32
      %27 = arith.select %26, %cst_2, %25 : f32
      linalg.yield %27 : f32
    } -> tensor<16x128xf32>
    %12 = tensor.empty() : tensor<16x128xf8E4M3FN>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<16x128xf32>) outs(%12 : tensor<16x128xf8E4M3FN>) {
    ^bb0(%in: f32, %out: f8E4M3FN):
      %24 = arith.truncf %in : f32 to f8E4M3FN
      linalg.yield %24 : f8E4M3FN
    } -> tensor<16x128xf8E4M3FN>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%13 : tensor<16x128xf8E4M3FN>) outs(%7 : tensor<16x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %24 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %24 : f32
    } -> tensor<16x128xf32>
    %15 = tensor.empty() : tensor<32x128xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<32x128xf8E4M3FN>) outs(%15 : tensor<32x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %24 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %24 : f32
    } -> tensor<32x128xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%16, %arg4 : tensor<32x128xf32>, tensor<f32>) outs(%15 : tensor<32x128xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %24 = arith.mulf %in, %in_5 : f32
      linalg.yield %24 : f32
    } -> tensor<32x128xf32>
    %18 = tensor.empty() : tensor<128x32xf32>
    %transposed_4 = linalg.transpose ins(%17 : tensor<32x128xf32>) outs(%18 : tensor<128x32xf32>) permutation = [1, 0] 
    %19 = tensor.empty() : tensor<16x32xf32>
    %20 = linalg.fill ins(%cst : f32) outs(%19 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %21 = linalg.matmul ins(%14, %transposed_4 : tensor<16x128xf32>, tensor<128x32xf32>) outs(%20 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %22 = tensor.empty() : tensor<16x32xbf16>
    %23 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%21 : tensor<16x32xf32>) outs(%22 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %24 = arith.truncf %in : f32 to bf16
      linalg.yield %24 : bf16
    } -> tensor<16x32xbf16>
    return %23 : tensor<16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
module {
  func.func @torch_swiglu_apart(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<128x256xf8E4M3FN>, %arg2: tensor<128x256xf8E4M3FN>, %arg3: tensor<32x128xf8E4M3FN>, %arg4: tensor<f32>) -> tensor<16x32xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant -4.480000e+02 : f32
    %cst_2 = arith.constant 4.480000e+02 : f32
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %26 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %26 : f32
    } -> tensor<16x256xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %arg4 : tensor<16x256xf32>, tensor<f32>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %26 = arith.mulf %in, %in_5 : f32
      linalg.yield %26 : f32
    } -> tensor<16x256xf32>
    %3 = tensor.empty() : tensor<128x256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<128x256xf8E4M3FN>) outs(%3 : tensor<128x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %26 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %26 : f32
    } -> tensor<128x256xf32>
    %5 = tensor.empty() : tensor<256x128xf32>
    %transposed = linalg.transpose ins(%4 : tensor<128x256xf32>) outs(%5 : tensor<256x128xf32>) permutation = [1, 0] 
    %6 = tensor.empty() : tensor<16x128xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<16x128xf32>) -> tensor<16x128xf32>
    %8 = linalg.matmul ins(%2, %transposed : tensor<16x256xf32>, tensor<256x128xf32>) outs(%7 : tensor<16x128xf32>) -> tensor<16x128xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%8 : tensor<16x128xf32>) outs(%6 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %26 = arith.negf %in : f32
      %27 = math.exp %26 : f32
      %28 = arith.addf %27, %cst_0 : f32
      %29 = arith.divf %cst_0, %28 : f32
      linalg.yield %29 : f32
    } -> tensor<16x128xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%8, %9 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%6 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %26 = arith.mulf %in, %in_5 : f32
      linalg.yield %26 : f32
    } -> tensor<16x128xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<128x256xf8E4M3FN>) outs(%3 : tensor<128x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %26 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %26 : f32
    } -> tensor<128x256xf32>
    %transposed_3 = linalg.transpose ins(%11 : tensor<128x256xf32>) outs(%5 : tensor<256x128xf32>) permutation = [1, 0] 
    %12 = linalg.matmul ins(%2, %transposed_3 : tensor<16x256xf32>, tensor<256x128xf32>) outs(%7 : tensor<16x128xf32>) -> tensor<16x128xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%10, %12 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%6 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %26 = arith.mulf %in, %in_5 : f32
      linalg.yield %26 : f32
    } -> tensor<16x128xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%13 : tensor<16x128xf32>) outs(%6 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %26 = arith.cmpf ult, %in, %cst_1 : f32
      %27 = arith.select %26, %cst_1, %in : f32
      %28 = arith.cmpf ugt, %27, %cst_2 : f32
      %29 = arith.select %28, %cst_2, %27 : f32
      linalg.yield %29 : f32
    } -> tensor<16x128xf32>
    %15 = tensor.empty() : tensor<16x128xf8E4M3FN>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%14 : tensor<16x128xf32>) outs(%15 : tensor<16x128xf8E4M3FN>) {
    ^bb0(%in: f32, %out: f8E4M3FN):
      %26 = arith.truncf %in : f32 to f8E4M3FN
      linalg.yield %26 : f8E4M3FN
    } -> tensor<16x128xf8E4M3FN>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%16 : tensor<16x128xf8E4M3FN>) outs(%6 : tensor<16x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %26 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %26 : f32
    } -> tensor<16x128xf32>
    %18 = tensor.empty() : tensor<32x128xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<32x128xf8E4M3FN>) outs(%18 : tensor<32x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %26 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %26 : f32
    } -> tensor<32x128xf32>
    %20 = tensor.empty() : tensor<128x32xf32>
    %transposed_4 = linalg.transpose ins(%19 : tensor<32x128xf32>) outs(%20 : tensor<128x32xf32>) permutation = [1, 0] 
    %21 = tensor.empty() : tensor<16x32xf32>
    %22 = linalg.fill ins(%cst : f32) outs(%21 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %23 = linalg.matmul ins(%17, %transposed_4 : tensor<16x128xf32>, tensor<128x32xf32>) outs(%22 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %24 = tensor.empty() : tensor<16x32xbf16>
    %25 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%23 : tensor<16x32xf32>) outs(%24 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %26 = arith.truncf %in : f32 to bf16
      linalg.yield %26 : bf16
    } -> tensor<16x32xbf16>
    return %25 : tensor<16x32xbf16>
  }
}
