// Written by record.py, with jax 0.10.2 and torch-mlir 20261001.
#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<() -> ()>
#map3 = affine_map<(d0, d1) -> ()>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1) -> (0, d1)>
module @jit_jax_per_tensor attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_per_tensor(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<f32>, %arg3: tensor<f32>, %arg4: tensor<32xf32>) -> (tensor<16x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x32xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%0 : tensor<256x32xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x32xf8E4M3FN>
    %2 = tensor.empty() : tensor<16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %4 = linalg.matmul ins(%arg0, %1 : tensor<16x256xf8E4M3FN>, tensor<256x32xf8E4M3FN>) outs(%3 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %5 = tensor.empty() : tensor<f32>
    %6 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = []} ins(%arg2, %arg3 : tensor<f32>, tensor<f32>) outs(%5 : tensor<f32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %19 = arith.mulf %in, %in_0 : f32
      linalg.yield %19 : f32
    } -> tensor<f32>
    %7 = tensor.empty() : tensor<16x32xf32>
    %8 = linalg.generic {indexing_maps = [#map3, #map1], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<f32>) outs(%7 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %9 = tensor.empty() : tensor<16x32xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%4, %8 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%9 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %19 = arith.mulf %in, %in_0 : f32
      linalg.yield %19 : f32
    } -> tensor<16x32xf32>
    %11 = tensor.empty() : tensor<1x32xf32>
    %12 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg4 : tensor<32xf32>) outs(%11 : tensor<1x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x32xf32>
    %13 = tensor.empty() : tensor<16x32xf32>
    %14 = linalg.generic {indexing_maps = [#map5, #map1], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<1x32xf32>) outs(%13 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %15 = tensor.empty() : tensor<16x32xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%10, %14 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%15 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %19 = arith.addf %in, %in_0 : f32
      linalg.yield %19 : f32
    } -> tensor<16x32xf32>
    %17 = tensor.empty() : tensor<16x32xbf16>
    %18 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%16 : tensor<16x32xf32>) outs(%17 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %19 = arith.truncf %in : f32 to bf16
      linalg.yield %19 : bf16
    } -> tensor<16x32xbf16>
    return %18 : tensor<16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, 0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (0, d1)>
module @jit_jax_per_token_nn attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_per_token_nn(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x32xf8E5M2>, %arg2: tensor<16x1xf32>, %arg3: tensor<32xf32>) -> (tensor<16x32xf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %2 = linalg.matmul ins(%arg0, %arg1 : tensor<16x256xf8E4M3FN>, tensor<256x32xf8E5M2>) outs(%1 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %3 = tensor.empty() : tensor<16x32xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<16x1xf32>) outs(%3 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %5 = tensor.empty() : tensor<16x32xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%2, %4 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %15 = arith.mulf %in, %in_0 : f32
      linalg.yield %15 : f32
    } -> tensor<16x32xf32>
    %7 = tensor.empty() : tensor<1x32xf32>
    %8 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<32xf32>) outs(%7 : tensor<1x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x32xf32>
    %9 = tensor.empty() : tensor<16x32xf32>
    %10 = linalg.generic {indexing_maps = [#map3, #map1], iterator_types = ["parallel", "parallel"]} ins(%8 : tensor<1x32xf32>) outs(%9 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %11 = tensor.empty() : tensor<16x32xf32>
    %12 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%6, %10 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%11 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %15 = arith.mulf %in, %in_0 : f32
      linalg.yield %15 : f32
    } -> tensor<16x32xf32>
    %13 = tensor.empty() : tensor<16x32xf16>
    %14 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<16x32xf32>) outs(%13 : tensor<16x32xf16>) {
    ^bb0(%in: f32, %out: f16):
      %15 = arith.truncf %in : f32 to f16
      linalg.yield %15 : f16
    } -> tensor<16x32xf16>
    return %14 : tensor<16x32xf16>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d2, d0)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
module @jit_jax_weight_gradient attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_weight_gradient(%arg0: tensor<256x16xf8E5M2>, %arg1: tensor<256x32xf8E4M3FN>) -> (tensor<16x32xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<256x16xf8E5M2>, tensor<256x32xf8E4M3FN>) outs(%1 : tensor<16x32xf32>) {
    ^bb0(%in: f8E5M2, %in_0: f8E4M3FN, %out: f32):
      %3 = arith.extf %in : f8E5M2 to f32
      %4 = arith.extf %in_0 : f8E4M3FN to f32
      %5 = arith.mulf %3, %4 : f32
      %6 = arith.addf %out, %5 : f32
      linalg.yield %6 : f32
    } -> tensor<16x32xf32>
    return %2 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
#map2 = affine_map<(d0, d1) -> (d1, d0)>
module @jit_jax_dequantised_bf16 attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_dequantised_bf16(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<bf16>, %arg3: tensor<bf16>) -> (tensor<16x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x256xbf16>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xbf16>) {
    ^bb0(%in: f8E4M3FN, %out: bf16):
      %17 = arith.extf %in : f8E4M3FN to bf16
      linalg.yield %17 : bf16
    } -> tensor<16x256xbf16>
    %2 = tensor.empty() : tensor<16x256xbf16>
    %3 = linalg.generic {indexing_maps = [#map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<bf16>) outs(%2 : tensor<16x256xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      linalg.yield %in : bf16
    } -> tensor<16x256xbf16>
    %4 = tensor.empty() : tensor<16x256xbf16>
    %5 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %3 : tensor<16x256xbf16>, tensor<16x256xbf16>) outs(%4 : tensor<16x256xbf16>) {
    ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
      %17 = arith.mulf %in, %in_0 : bf16
      linalg.yield %17 : bf16
    } -> tensor<16x256xbf16>
    %6 = tensor.empty() : tensor<32x256xbf16>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%6 : tensor<32x256xbf16>) {
    ^bb0(%in: f8E4M3FN, %out: bf16):
      %17 = arith.extf %in : f8E4M3FN to bf16
      linalg.yield %17 : bf16
    } -> tensor<32x256xbf16>
    %8 = tensor.empty() : tensor<32x256xbf16>
    %9 = linalg.generic {indexing_maps = [#map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<bf16>) outs(%8 : tensor<32x256xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      linalg.yield %in : bf16
    } -> tensor<32x256xbf16>
    %10 = tensor.empty() : tensor<32x256xbf16>
    %11 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%7, %9 : tensor<32x256xbf16>, tensor<32x256xbf16>) outs(%10 : tensor<32x256xbf16>) {
    ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
      %17 = arith.mulf %in, %in_0 : bf16
      linalg.yield %17 : bf16
    } -> tensor<32x256xbf16>
    %12 = tensor.empty() : tensor<256x32xbf16>
    %13 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<32x256xbf16>) outs(%12 : tensor<256x32xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      linalg.yield %in : bf16
    } -> tensor<256x32xbf16>
    %14 = tensor.empty() : tensor<16x32xbf16>
    %cst = arith.constant 0.000000e+00 : bf16
    %15 = linalg.fill ins(%cst : bf16) outs(%14 : tensor<16x32xbf16>) -> tensor<16x32xbf16>
    %16 = linalg.matmul ins(%5, %13 : tensor<16x256xbf16>, tensor<256x32xbf16>) outs(%15 : tensor<16x32xbf16>) -> tensor<16x32xbf16>
    return %16 : tensor<16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1, d0)>
module @jit_jax_blocks_by_repeat attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_blocks_by_repeat(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<128x256xf8E4M3FN>, %arg2: tensor<16x2xf32>, %arg3: tensor<1x2xf32>) -> (tensor<16x128xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<128x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<128x256xf8E4M3FN>) outs(%0 : tensor<128x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %21 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %21 : f32
    } -> tensor<128x256xf32>
    %2 = tensor.empty() : tensor<1x128x2xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg3 : tensor<1x2xf32>) outs(%2 : tensor<1x128x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x128x2xf32>
    %collapsed = tensor.collapse_shape %3 [[0, 1], [2]] : tensor<1x128x2xf32> into tensor<128x2xf32>
    %4 = tensor.empty() : tensor<128x2x128xf32>
    %5 = linalg.generic {indexing_maps = [#map3, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed : tensor<128x2xf32>) outs(%4 : tensor<128x2x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x2x128xf32>
    %collapsed_0 = tensor.collapse_shape %5 [[0], [1, 2]] : tensor<128x2x128xf32> into tensor<128x256xf32>
    %6 = tensor.empty() : tensor<128x256xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %collapsed_0 : tensor<128x256xf32>, tensor<128x256xf32>) outs(%6 : tensor<128x256xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %21 = arith.mulf %in, %in_2 : f32
      linalg.yield %21 : f32
    } -> tensor<128x256xf32>
    %8 = tensor.empty() : tensor<16x256xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%8 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %21 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %21 : f32
    } -> tensor<16x256xf32>
    %10 = tensor.empty() : tensor<16x2x128xf32>
    %11 = linalg.generic {indexing_maps = [#map3, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<16x2xf32>) outs(%10 : tensor<16x2x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x2x128xf32>
    %collapsed_1 = tensor.collapse_shape %11 [[0], [1, 2]] : tensor<16x2x128xf32> into tensor<16x256xf32>
    %12 = tensor.empty() : tensor<16x256xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%9, %collapsed_1 : tensor<16x256xf32>, tensor<16x256xf32>) outs(%12 : tensor<16x256xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %21 = arith.mulf %in, %in_2 : f32
      linalg.yield %21 : f32
    } -> tensor<16x256xf32>
    %14 = tensor.empty() : tensor<256x128xf32>
    %15 = linalg.generic {indexing_maps = [#map4, #map], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<128x256xf32>) outs(%14 : tensor<256x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<256x128xf32>
    %16 = tensor.empty() : tensor<16x128xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %17 = linalg.fill ins(%cst : f32) outs(%16 : tensor<16x128xf32>) -> tensor<16x128xf32>
    %18 = linalg.matmul ins(%13, %15 : tensor<16x256xf32>, tensor<256x128xf32>) outs(%17 : tensor<16x128xf32>) -> tensor<16x128xf32>
    %19 = tensor.empty() : tensor<16x128xbf16>
    %20 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%18 : tensor<16x128xf32>) outs(%19 : tensor<16x128xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %21 = arith.truncf %in : f32 to bf16
      linalg.yield %21 : bf16
    } -> tensor<16x128xbf16>
    return %20 : tensor<16x128xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d2)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, 0, d2, 0)>
#map7 = affine_map<(d0, d1) -> (d1, d0)>
module @jit_jax_blocks_by_reshape attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_blocks_by_reshape(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x256xf8E4M3FN>, %arg2: tensor<16x2xf32>, %arg3: tensor<2x2xf32>) -> (tensor<16x256xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %23 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %23 : f32
    } -> tensor<16x256xf32>
    %expanded = tensor.expand_shape %1 [[0], [1, 2]] output_shape [16, 2, 128] : tensor<16x256xf32> into tensor<16x2x128xf32>
    %2 = tensor.empty() : tensor<16x2x1xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<16x2xf32>) outs(%2 : tensor<16x2x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x2x1xf32>
    %4 = tensor.empty() : tensor<16x2x128xf32>
    %5 = linalg.generic {indexing_maps = [#map3, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3 : tensor<16x2x1xf32>) outs(%4 : tensor<16x2x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x2x128xf32>
    %6 = tensor.empty() : tensor<16x2x128xf32>
    %7 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %5 : tensor<16x2x128xf32>, tensor<16x2x128xf32>) outs(%6 : tensor<16x2x128xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %23 = arith.mulf %in, %in_2 : f32
      linalg.yield %23 : f32
    } -> tensor<16x2x128xf32>
    %collapsed = tensor.collapse_shape %7 [[0], [1, 2]] : tensor<16x2x128xf32> into tensor<16x256xf32>
    %8 = tensor.empty() : tensor<256x256xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x256xf8E4M3FN>) outs(%8 : tensor<256x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %23 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %23 : f32
    } -> tensor<256x256xf32>
    %expanded_0 = tensor.expand_shape %9 [[0, 1], [2, 3]] output_shape [2, 128, 2, 128] : tensor<256x256xf32> into tensor<2x128x2x128xf32>
    %10 = tensor.empty() : tensor<2x1x2x1xf32>
    %11 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg3 : tensor<2x2xf32>) outs(%10 : tensor<2x1x2x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x1x2x1xf32>
    %12 = tensor.empty() : tensor<2x128x2x128xf32>
    %13 = linalg.generic {indexing_maps = [#map6, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11 : tensor<2x1x2x1xf32>) outs(%12 : tensor<2x128x2x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x128x2x128xf32>
    %14 = tensor.empty() : tensor<2x128x2x128xf32>
    %15 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_0, %13 : tensor<2x128x2x128xf32>, tensor<2x128x2x128xf32>) outs(%14 : tensor<2x128x2x128xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %23 = arith.mulf %in, %in_2 : f32
      linalg.yield %23 : f32
    } -> tensor<2x128x2x128xf32>
    %collapsed_1 = tensor.collapse_shape %15 [[0, 1], [2, 3]] : tensor<2x128x2x128xf32> into tensor<256x256xf32>
    %16 = tensor.empty() : tensor<256x256xf32>
    %17 = linalg.generic {indexing_maps = [#map7, #map], iterator_types = ["parallel", "parallel"]} ins(%collapsed_1 : tensor<256x256xf32>) outs(%16 : tensor<256x256xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<256x256xf32>
    %18 = tensor.empty() : tensor<16x256xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %19 = linalg.fill ins(%cst : f32) outs(%18 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %20 = linalg.matmul ins(%collapsed, %17 : tensor<16x256xf32>, tensor<256x256xf32>) outs(%19 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %21 = tensor.empty() : tensor<16x256xbf16>
    %22 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%20 : tensor<16x256xf32>) outs(%21 : tensor<16x256xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %23 = arith.truncf %in : f32 to bf16
      linalg.yield %23 : bf16
    } -> tensor<16x256xbf16>
    return %22 : tensor<16x256xbf16>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d1, d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1)>
module @jit_jax_mx attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_mx(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<16x8xf8E8M0FNU>, %arg3: tensor<32x8xf8E8M0FNU>) -> (tensor<16x32xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %23 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %23 : f32
    } -> tensor<16x256xf32>
    %expanded = tensor.expand_shape %1 [[0], [1, 2]] output_shape [16, 8, 32] : tensor<16x256xf32> into tensor<16x8x32xf32>
    %2 = tensor.empty() : tensor<16x8xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<16x8xf8E8M0FNU>) outs(%2 : tensor<16x8xf32>) {
    ^bb0(%in: f8E8M0FNU, %out: f32):
      %23 = arith.extf %in : f8E8M0FNU to f32
      linalg.yield %23 : f32
    } -> tensor<16x8xf32>
    %4 = tensor.empty() : tensor<16x8x1xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3 : tensor<16x8xf32>) outs(%4 : tensor<16x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x8x1xf32>
    %6 = tensor.empty() : tensor<16x8x32xf32>
    %7 = linalg.generic {indexing_maps = [#map3, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<16x8x1xf32>) outs(%6 : tensor<16x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x8x32xf32>
    %8 = tensor.empty() : tensor<16x8x32xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %7 : tensor<16x8x32xf32>, tensor<16x8x32xf32>) outs(%8 : tensor<16x8x32xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %23 = arith.mulf %in, %in_1 : f32
      linalg.yield %23 : f32
    } -> tensor<16x8x32xf32>
    %10 = tensor.empty() : tensor<32x256xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%10 : tensor<32x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %23 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %23 : f32
    } -> tensor<32x256xf32>
    %expanded_0 = tensor.expand_shape %11 [[0], [1, 2]] output_shape [32, 8, 32] : tensor<32x256xf32> into tensor<32x8x32xf32>
    %12 = tensor.empty() : tensor<32x8xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<32x8xf8E8M0FNU>) outs(%12 : tensor<32x8xf32>) {
    ^bb0(%in: f8E8M0FNU, %out: f32):
      %23 = arith.extf %in : f8E8M0FNU to f32
      linalg.yield %23 : f32
    } -> tensor<32x8xf32>
    %14 = tensor.empty() : tensor<32x8x1xf32>
    %15 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13 : tensor<32x8xf32>) outs(%14 : tensor<32x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<32x8x1xf32>
    %16 = tensor.empty() : tensor<32x8x32xf32>
    %17 = linalg.generic {indexing_maps = [#map3, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%15 : tensor<32x8x1xf32>) outs(%16 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<32x8x32xf32>
    %18 = tensor.empty() : tensor<32x8x32xf32>
    %19 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_0, %17 : tensor<32x8x32xf32>, tensor<32x8x32xf32>) outs(%18 : tensor<32x8x32xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %23 = arith.mulf %in, %in_1 : f32
      linalg.yield %23 : f32
    } -> tensor<32x8x32xf32>
    %20 = tensor.empty() : tensor<16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %21 = linalg.fill ins(%cst : f32) outs(%20 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %22 = linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%9, %19 : tensor<16x8x32xf32>, tensor<32x8x32xf32>) outs(%21 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %23 = arith.mulf %in, %in_1 : f32
      %24 = arith.addf %out, %23 : f32
      linalg.yield %24 : f32
    } -> tensor<16x32xf32>
    return %22 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, 0, 0)>
module @jit_jax_batch attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_batch(%arg0: tensor<3x16x256xf8E4M3FN>, %arg1: tensor<3x32x256xf8E4M3FN>, %arg2: tensor<3xf32>) -> (tensor<3x16x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<3x16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<3x16x32xf32>) -> tensor<3x16x32xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<3x16x256xf8E4M3FN>, tensor<3x32x256xf8E4M3FN>) outs(%1 : tensor<3x16x32xf32>) {
    ^bb0(%in: f8E4M3FN, %in_0: f8E4M3FN, %out: f32):
      %11 = arith.extf %in : f8E4M3FN to f32
      %12 = arith.extf %in_0 : f8E4M3FN to f32
      %13 = arith.mulf %11, %12 : f32
      %14 = arith.addf %out, %13 : f32
      linalg.yield %14 : f32
    } -> tensor<3x16x32xf32>
    %3 = tensor.empty() : tensor<3x1x1xf32>
    %4 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<3xf32>) outs(%3 : tensor<3x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<3x1x1xf32>
    %5 = tensor.empty() : tensor<3x16x32xf32>
    %6 = linalg.generic {indexing_maps = [#map5, #map4], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<3x1x1xf32>) outs(%5 : tensor<3x16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<3x16x32xf32>
    %7 = tensor.empty() : tensor<3x16x32xf32>
    %8 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %6 : tensor<3x16x32xf32>, tensor<3x16x32xf32>) outs(%7 : tensor<3x16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %11 = arith.mulf %in, %in_0 : f32
      linalg.yield %11 : f32
    } -> tensor<3x16x32xf32>
    %9 = tensor.empty() : tensor<3x16x32xbf16>
    %10 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8 : tensor<3x16x32xf32>) outs(%9 : tensor<3x16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %11 = arith.truncf %in : f32 to bf16
      linalg.yield %11 : bf16
    } -> tensor<3x16x32xbf16>
    return %10 : tensor<3x16x32xbf16>
  }
}

// -----

#map = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d4)>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map2 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> ()>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module @jit_jax_attention_scores attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_attention_scores(%arg0: tensor<2x2x16x128xf8E4M3FN>, %arg1: tensor<2x2x16x128xf8E4M3FN>) -> (tensor<2x2x16x16xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<2x2x16x16xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x2x16x16xf32>) -> tensor<2x2x16x16xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<2x2x16x128xf8E4M3FN>, tensor<2x2x16x128xf8E4M3FN>) outs(%1 : tensor<2x2x16x16xf32>) {
    ^bb0(%in: f8E4M3FN, %in_1: f8E4M3FN, %out: f32):
      %7 = arith.extf %in : f8E4M3FN to f32
      %8 = arith.extf %in_1 : f8E4M3FN to f32
      %9 = arith.mulf %7, %8 : f32
      %10 = arith.addf %out, %9 : f32
      linalg.yield %10 : f32
    } -> tensor<2x2x16x16xf32>
    %cst_0 = arith.constant dense<11.3137083> : tensor<f32>
    %3 = tensor.empty() : tensor<2x2x16x16xf32>
    %4 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_0 : tensor<f32>) outs(%3 : tensor<2x2x16x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x16x16xf32>
    %5 = tensor.empty() : tensor<2x2x16x16xf32>
    %6 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2, %4 : tensor<2x2x16x16xf32>, tensor<2x2x16x16xf32>) outs(%5 : tensor<2x2x16x16xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %7 = arith.divf %in, %in_1 : f32
      linalg.yield %7 : f32
    } -> tensor<2x2x16x16xf32>
    return %6 : tensor<2x2x16x16xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d3, d2)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map7 = affine_map<(d0) -> (d0)>
#map8 = affine_map<(d0, d1, d2) -> (d2)>
#map9 = affine_map<(d0, d1, d2) -> (0, 0, d2)>
#map10 = affine_map<(d0, d1, d2) -> ()>
module @jit_jax_tokens_gelu attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_tokens_gelu(%arg0: tensor<2x8x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<2x8x1xf32>, %arg3: tensor<32xbf16>) -> (tensor<2x8x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x32xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%0 : tensor<256x32xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x32xf8E4M3FN>
    %2 = tensor.empty() : tensor<2x8x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<2x8x32xf32>) -> tensor<2x8x32xf32>
    %4 = linalg.generic {indexing_maps = [#map2, #map3, #map4], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %1 : tensor<2x8x256xf8E4M3FN>, tensor<256x32xf8E4M3FN>) outs(%3 : tensor<2x8x32xf32>) {
    ^bb0(%in: f8E4M3FN, %in_4: f8E4M3FN, %out: f32):
      %45 = arith.extf %in : f8E4M3FN to f32
      %46 = arith.extf %in_4 : f8E4M3FN to f32
      %47 = arith.mulf %45, %46 : f32
      %48 = arith.addf %out, %47 : f32
      linalg.yield %48 : f32
    } -> tensor<2x8x32xf32>
    %5 = tensor.empty() : tensor<2x8x32xf32>
    %6 = linalg.generic {indexing_maps = [#map5, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<2x8x1xf32>) outs(%5 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x8x32xf32>
    %7 = tensor.empty() : tensor<2x8x32xf32>
    %8 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4, %6 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%7 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %9 = tensor.empty() : tensor<32xf32>
    %10 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel"]} ins(%arg3 : tensor<32xbf16>) outs(%9 : tensor<32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %45 = arith.extf %in : bf16 to f32
      linalg.yield %45 : f32
    } -> tensor<32xf32>
    %11 = tensor.empty() : tensor<1x1x32xf32>
    %12 = linalg.generic {indexing_maps = [#map8, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%10 : tensor<32xf32>) outs(%11 : tensor<1x1x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x1x32xf32>
    %13 = tensor.empty() : tensor<2x8x32xf32>
    %14 = linalg.generic {indexing_maps = [#map9, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12 : tensor<1x1x32xf32>) outs(%13 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x8x32xf32>
    %15 = tensor.empty() : tensor<2x8x32xf32>
    %16 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8, %14 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%15 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.addf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %17 = tensor.empty() : tensor<2x8x32xf32>
    %18 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16, %16 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%17 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %19 = tensor.empty() : tensor<2x8x32xf32>
    %20 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%18, %16 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%19 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %cst_0 = arith.constant dense<4.471500e-02> : tensor<f32>
    %21 = tensor.empty() : tensor<2x8x32xf32>
    %22 = linalg.generic {indexing_maps = [#map10, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cst_0 : tensor<f32>) outs(%21 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x8x32xf32>
    %23 = tensor.empty() : tensor<2x8x32xf32>
    %24 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%22, %20 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%23 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %25 = tensor.empty() : tensor<2x8x32xf32>
    %26 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16, %24 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%25 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.addf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %cst_1 = arith.constant dense<0.797884583> : tensor<f32>
    %27 = tensor.empty() : tensor<2x8x32xf32>
    %28 = linalg.generic {indexing_maps = [#map10, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cst_1 : tensor<f32>) outs(%27 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x8x32xf32>
    %29 = tensor.empty() : tensor<2x8x32xf32>
    %30 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%28, %26 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%29 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %31 = tensor.empty() : tensor<2x8x32xf32>
    %32 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%30 : tensor<2x8x32xf32>) outs(%31 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.tanh %in : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %cst_2 = arith.constant dense<1.000000e+00> : tensor<f32>
    %33 = tensor.empty() : tensor<2x8x32xf32>
    %34 = linalg.generic {indexing_maps = [#map10, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cst_2 : tensor<f32>) outs(%33 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x8x32xf32>
    %35 = tensor.empty() : tensor<2x8x32xf32>
    %36 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%34, %32 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%35 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.addf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %cst_3 = arith.constant dense<5.000000e-01> : tensor<f32>
    %37 = tensor.empty() : tensor<2x8x32xf32>
    %38 = linalg.generic {indexing_maps = [#map10, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cst_3 : tensor<f32>) outs(%37 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x8x32xf32>
    %39 = tensor.empty() : tensor<2x8x32xf32>
    %40 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%38, %36 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%39 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %41 = tensor.empty() : tensor<2x8x32xf32>
    %42 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16, %40 : tensor<2x8x32xf32>, tensor<2x8x32xf32>) outs(%41 : tensor<2x8x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %45 = arith.mulf %in, %in_4 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x32xf32>
    %43 = tensor.empty() : tensor<2x8x32xbf16>
    %44 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%42 : tensor<2x8x32xf32>) outs(%43 : tensor<2x8x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %45 = arith.truncf %in : f32 to bf16
      linalg.yield %45 : bf16
    } -> tensor<2x8x32xbf16>
    return %44 : tensor<2x8x32xbf16>
  }
}

// -----

#map = affine_map<(d0) -> (d0)>
module @jit_jax_matrix_vector attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_matrix_vector(%arg0: tensor<32x256xf8E4M3FN>, %arg1: tensor<256xf8E4M3FN>, %arg2: tensor<32xf32>) -> (tensor<32xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<32xf32>) -> tensor<32xf32>
    %2 = linalg.matvec ins(%arg0, %arg1 : tensor<32x256xf8E4M3FN>, tensor<256xf8E4M3FN>) outs(%1 : tensor<32xf32>) -> tensor<32xf32>
    %3 = tensor.empty() : tensor<32xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%2, %arg2 : tensor<32xf32>, tensor<32xf32>) outs(%3 : tensor<32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %5 = arith.mulf %in, %in_0 : f32
      linalg.yield %5 : f32
    } -> tensor<32xf32>
    return %4 : tensor<32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> ()>
module @jit_jax_relu_residual attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_relu_residual(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>, %arg2: tensor<f32>, %arg3: tensor<16x32xbf16>) -> (tensor<16x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x32xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%0 : tensor<256x32xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x32xf8E4M3FN>
    %2 = tensor.empty() : tensor<16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %4 = linalg.matmul ins(%arg0, %1 : tensor<16x256xf8E4M3FN>, tensor<256x32xf8E4M3FN>) outs(%3 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %5 = tensor.empty() : tensor<16x32xf32>
    %6 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<f32>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %7 = tensor.empty() : tensor<16x32xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%4, %6 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%7 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %14 = arith.mulf %in, %in_0 : f32
      linalg.yield %14 : f32
    } -> tensor<16x32xf32>
    %9 = call @relu(%8) : (tensor<16x32xf32>) -> tensor<16x32xf32>
    %10 = tensor.empty() : tensor<16x32xbf16>
    %11 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<16x32xf32>) outs(%10 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %14 = arith.truncf %in : f32 to bf16
      linalg.yield %14 : bf16
    } -> tensor<16x32xbf16>
    %12 = tensor.empty() : tensor<16x32xbf16>
    %13 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%11, %arg3 : tensor<16x32xbf16>, tensor<16x32xbf16>) outs(%12 : tensor<16x32xbf16>) {
    ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
      %14 = arith.addf %in, %in_0 : bf16
      linalg.yield %14 : bf16
    } -> tensor<16x32xbf16>
    return %13 : tensor<16x32xbf16>
  }
  func.func private @relu(%arg0: tensor<16x32xf32>) -> tensor<16x32xf32> {
    %cst = arith.constant dense<0.000000e+00> : tensor<f32>
    %0 = tensor.empty() : tensor<16x32xf32>
    %1 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<f32>) outs(%0 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %2 = tensor.empty() : tensor<16x32xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0, %1 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%2 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %4 = arith.maximumf %in, %in_0 : f32
      linalg.yield %4 : f32
    } -> tensor<16x32xf32>
    return %3 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> ()>
#map3 = affine_map<() -> ()>
module @jit_jax_swiglu attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_swiglu(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x256xf8E4M3FN>, %arg2: tensor<32x128xf8E4M3FN>, %arg3: tensor<f32>, %arg4: tensor<f32>) -> (tensor<16x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x256xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x256xf8E4M3FN>) outs(%0 : tensor<256x256xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x256xf8E4M3FN>
    %2 = tensor.empty() : tensor<16x256xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %4 = linalg.matmul ins(%arg0, %1 : tensor<16x256xf8E4M3FN>, tensor<256x256xf8E4M3FN>) outs(%3 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %5 = tensor.empty() : tensor<16x256xf32>
    %6 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<f32>) outs(%5 : tensor<16x256xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x256xf32>
    %7 = tensor.empty() : tensor<16x256xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%4, %6 : tensor<16x256xf32>, tensor<16x256xf32>) outs(%7 : tensor<16x256xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %26 = arith.mulf %in, %in_4 : f32
      linalg.yield %26 : f32
    } -> tensor<16x256xf32>
    %extracted_slice = tensor.extract_slice %8[0, 0] [16, 128] [1, 1] : tensor<16x256xf32> to tensor<16x128xf32>
    %extracted_slice_0 = tensor.extract_slice %8[0, 128] [16, 128] [1, 1] : tensor<16x256xf32> to tensor<16x128xf32>
    %9 = call @silu(%extracted_slice) : (tensor<16x128xf32>) -> tensor<16x128xf32>
    %10 = tensor.empty() : tensor<16x128xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %extracted_slice_0 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%10 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %26 = arith.mulf %in, %in_4 : f32
      linalg.yield %26 : f32
    } -> tensor<16x128xf32>
    %cst_1 = arith.constant dense<-448> : tensor<i32>
    %cst_2 = arith.constant dense<448> : tensor<i32>
    %12 = call @clip(%11, %cst_1, %cst_2) : (tensor<16x128xf32>, tensor<i32>, tensor<i32>) -> tensor<16x128xf32>
    %13 = tensor.empty() : tensor<16x128xf8E4M3FN>
    %14 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<16x128xf32>) outs(%13 : tensor<16x128xf8E4M3FN>) {
    ^bb0(%in: f32, %out: f8E4M3FN):
      %26 = arith.truncf %in : f32 to f8E4M3FN
      linalg.yield %26 : f8E4M3FN
    } -> tensor<16x128xf8E4M3FN>
    %15 = tensor.empty() : tensor<128x32xf8E4M3FN>
    %16 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<32x128xf8E4M3FN>) outs(%15 : tensor<128x32xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<128x32xf8E4M3FN>
    %17 = tensor.empty() : tensor<16x32xf32>
    %cst_3 = arith.constant 0.000000e+00 : f32
    %18 = linalg.fill ins(%cst_3 : f32) outs(%17 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %19 = linalg.matmul ins(%14, %16 : tensor<16x128xf8E4M3FN>, tensor<128x32xf8E4M3FN>) outs(%18 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %20 = tensor.empty() : tensor<16x32xf32>
    %21 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg4 : tensor<f32>) outs(%20 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %22 = tensor.empty() : tensor<16x32xf32>
    %23 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%19, %21 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%22 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %26 = arith.mulf %in, %in_4 : f32
      linalg.yield %26 : f32
    } -> tensor<16x32xf32>
    %24 = tensor.empty() : tensor<16x32xbf16>
    %25 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%23 : tensor<16x32xf32>) outs(%24 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %26 = arith.truncf %in : f32 to bf16
      linalg.yield %26 : bf16
    } -> tensor<16x32xbf16>
    return %25 : tensor<16x32xbf16>
  }
  func.func private @silu(%arg0: tensor<16x128xf32>) -> tensor<16x128xf32> {
    %0 = tensor.empty() : tensor<16x128xf32>
    %1 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x128xf32>) outs(%0 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %14 = arith.negf %in : f32
      linalg.yield %14 : f32
    } -> tensor<16x128xf32>
    %2 = tensor.empty() : tensor<16x128xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%1 : tensor<16x128xf32>) outs(%2 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %14 = math.exp %in : f32
      linalg.yield %14 : f32
    } -> tensor<16x128xf32>
    %cst = arith.constant dense<1.000000e+00> : tensor<f32>
    %4 = tensor.empty() : tensor<16x128xf32>
    %5 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<f32>) outs(%4 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x128xf32>
    %6 = tensor.empty() : tensor<16x128xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%5, %3 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%6 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %14 = arith.addf %in, %in_1 : f32
      linalg.yield %14 : f32
    } -> tensor<16x128xf32>
    %cst_0 = arith.constant dense<1.000000e+00> : tensor<f32>
    %8 = tensor.empty() : tensor<16x128xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_0 : tensor<f32>) outs(%8 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x128xf32>
    %10 = tensor.empty() : tensor<16x128xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %7 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%10 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %14 = arith.divf %in, %in_1 : f32
      linalg.yield %14 : f32
    } -> tensor<16x128xf32>
    %12 = tensor.empty() : tensor<16x128xf32>
    %13 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0, %11 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%12 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %14 = arith.mulf %in, %in_1 : f32
      linalg.yield %14 : f32
    } -> tensor<16x128xf32>
    return %13 : tensor<16x128xf32>
  }
  func.func private @clip(%arg0: tensor<16x128xf32>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<16x128xf32> {
    %0 = tensor.empty() : tensor<f32>
    %1 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = []} ins(%arg1 : tensor<i32>) outs(%0 : tensor<f32>) {
    ^bb0(%in: i32, %out: f32):
      %12 = arith.sitofp %in : i32 to f32
      linalg.yield %12 : f32
    } -> tensor<f32>
    %2 = tensor.empty() : tensor<16x128xf32>
    %3 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%1 : tensor<f32>) outs(%2 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x128xf32>
    %4 = tensor.empty() : tensor<16x128xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %arg0 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%4 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.maximumf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<16x128xf32>
    %6 = tensor.empty() : tensor<f32>
    %7 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = []} ins(%arg2 : tensor<i32>) outs(%6 : tensor<f32>) {
    ^bb0(%in: i32, %out: f32):
      %12 = arith.sitofp %in : i32 to f32
      linalg.yield %12 : f32
    } -> tensor<f32>
    %8 = tensor.empty() : tensor<16x128xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<f32>) outs(%8 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x128xf32>
    %10 = tensor.empty() : tensor<16x128xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %5 : tensor<16x128xf32>, tensor<16x128xf32>) outs(%10 : tensor<16x128xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.minimumf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<16x128xf32>
    return %11 : tensor<16x128xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (0, d1)>
#map4 = affine_map<(d0, d1) -> ()>
#map5 = affine_map<() -> ()>
module @jit_jax_interleaved_gates attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_interleaved_gates(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<64x256xf8E4M3FN>, %arg2: tensor<64xf32>, %arg3: tensor<64xf32>) -> (tensor<16x32xbf16> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x64xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<64x256xf8E4M3FN>) outs(%0 : tensor<256x64xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x64xf8E4M3FN>
    %2 = tensor.empty() : tensor<16x64xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<16x64xf32>) -> tensor<16x64xf32>
    %4 = linalg.matmul ins(%arg0, %1 : tensor<16x256xf8E4M3FN>, tensor<256x64xf8E4M3FN>) outs(%3 : tensor<16x64xf32>) -> tensor<16x64xf32>
    %5 = tensor.empty() : tensor<1x64xf32>
    %6 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<64xf32>) outs(%5 : tensor<1x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x64xf32>
    %7 = tensor.empty() : tensor<16x64xf32>
    %8 = linalg.generic {indexing_maps = [#map3, #map1], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<1x64xf32>) outs(%7 : tensor<16x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x64xf32>
    %9 = tensor.empty() : tensor<16x64xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%4, %8 : tensor<16x64xf32>, tensor<16x64xf32>) outs(%9 : tensor<16x64xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.mulf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x64xf32>
    %11 = tensor.empty() : tensor<1x64xf32>
    %12 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<64xf32>) outs(%11 : tensor<1x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x64xf32>
    %13 = tensor.empty() : tensor<16x64xf32>
    %14 = linalg.generic {indexing_maps = [#map3, #map1], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<1x64xf32>) outs(%13 : tensor<16x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x64xf32>
    %15 = tensor.empty() : tensor<16x64xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%10, %14 : tensor<16x64xf32>, tensor<16x64xf32>) outs(%15 : tensor<16x64xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.addf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x64xf32>
    %extracted_slice = tensor.extract_slice %16[0, 0] [16, 32] [1, 2] : tensor<16x64xf32> to tensor<16x32xf32>
    %extracted_slice_0 = tensor.extract_slice %16[0, 1] [16, 32] [1, 2] : tensor<16x64xf32> to tensor<16x32xf32>
    %cst_1 = arith.constant dense<7.000000e+00> : tensor<f32>
    %17 = tensor.empty() : tensor<16x32xf32>
    %18 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_1 : tensor<f32>) outs(%17 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %19 = tensor.empty() : tensor<16x32xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice, %18 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%19 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.minimumf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %cst_2 = arith.constant dense<-7> : tensor<i32>
    %cst_3 = arith.constant dense<7> : tensor<i32>
    %21 = call @clip(%extracted_slice_0, %cst_2, %cst_3) : (tensor<16x32xf32>, tensor<i32>, tensor<i32>) -> tensor<16x32xf32>
    %cst_4 = arith.constant dense<1.702000e+00> : tensor<f32>
    %22 = tensor.empty() : tensor<16x32xf32>
    %23 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_4 : tensor<f32>) outs(%22 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %24 = tensor.empty() : tensor<16x32xf32>
    %25 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%23, %20 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%24 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.mulf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %26 = tensor.empty() : tensor<16x32xf32>
    %27 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%25 : tensor<16x32xf32>) outs(%26 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %48 = arith.negf %in : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %28 = tensor.empty() : tensor<16x32xf32>
    %29 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%27 : tensor<16x32xf32>) outs(%28 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %48 = math.exp %in : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %cst_5 = arith.constant dense<1.000000e+00> : tensor<f32>
    %30 = tensor.empty() : tensor<16x32xf32>
    %31 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_5 : tensor<f32>) outs(%30 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %32 = tensor.empty() : tensor<16x32xf32>
    %33 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%31, %29 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%32 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.addf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %cst_6 = arith.constant dense<1.000000e+00> : tensor<f32>
    %34 = tensor.empty() : tensor<16x32xf32>
    %35 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_6 : tensor<f32>) outs(%34 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %36 = tensor.empty() : tensor<16x32xf32>
    %37 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%35, %33 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%36 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.divf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %38 = tensor.empty() : tensor<16x32xf32>
    %39 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%20, %37 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%38 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.mulf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %cst_7 = arith.constant dense<1.000000e+00> : tensor<f32>
    %40 = tensor.empty() : tensor<16x32xf32>
    %41 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_7 : tensor<f32>) outs(%40 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %42 = tensor.empty() : tensor<16x32xf32>
    %43 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%21, %41 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%42 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.addf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %44 = tensor.empty() : tensor<16x32xf32>
    %45 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%39, %43 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%44 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %48 = arith.mulf %in, %in_8 : f32
      linalg.yield %48 : f32
    } -> tensor<16x32xf32>
    %46 = tensor.empty() : tensor<16x32xbf16>
    %47 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%45 : tensor<16x32xf32>) outs(%46 : tensor<16x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %48 = arith.truncf %in : f32 to bf16
      linalg.yield %48 : bf16
    } -> tensor<16x32xbf16>
    return %47 : tensor<16x32xbf16>
  }
  func.func private @clip(%arg0: tensor<16x32xf32>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<16x32xf32> {
    %0 = tensor.empty() : tensor<f32>
    %1 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = []} ins(%arg1 : tensor<i32>) outs(%0 : tensor<f32>) {
    ^bb0(%in: i32, %out: f32):
      %12 = arith.sitofp %in : i32 to f32
      linalg.yield %12 : f32
    } -> tensor<f32>
    %2 = tensor.empty() : tensor<16x32xf32>
    %3 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%1 : tensor<f32>) outs(%2 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %4 = tensor.empty() : tensor<16x32xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %arg0 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%4 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.maximumf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<16x32xf32>
    %6 = tensor.empty() : tensor<f32>
    %7 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = []} ins(%arg2 : tensor<i32>) outs(%6 : tensor<f32>) {
    ^bb0(%in: i32, %out: f32):
      %12 = arith.sitofp %in : i32 to f32
      linalg.yield %12 : f32
    } -> tensor<f32>
    %8 = tensor.empty() : tensor<16x32xf32>
    %9 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<f32>) outs(%8 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %10 = tensor.empty() : tensor<16x32xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %5 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%10 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.minimumf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<16x32xf32>
    return %11 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1, d0)>
module @jit_jax_partial_blocks attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_partial_blocks(%arg0: tensor<16x208xf8E4M3FN>, %arg1: tensor<192x208xf8E4M3FN>, %arg2: tensor<2x2xf32>) -> (tensor<16x192xf32> {jax.result_info = "result"}) {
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
    %4 = tensor.empty() : tensor<16x208xf32>
    %5 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x208xf8E4M3FN>) outs(%4 : tensor<16x208xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %15 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %15 : f32
    } -> tensor<16x208xf32>
    %6 = tensor.empty() : tensor<192x208xf32>
    %7 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<192x208xf8E4M3FN>) outs(%6 : tensor<192x208xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %15 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %15 : f32
    } -> tensor<192x208xf32>
    %extracted_slice = tensor.extract_slice %collapsed_0[0, 0] [192, 208] [1, 1] : tensor<256x256xf32> to tensor<192x208xf32>
    %8 = tensor.empty() : tensor<192x208xf32>
    %9 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%7, %extracted_slice : tensor<192x208xf32>, tensor<192x208xf32>) outs(%8 : tensor<192x208xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %15 = arith.mulf %in, %in_1 : f32
      linalg.yield %15 : f32
    } -> tensor<192x208xf32>
    %10 = tensor.empty() : tensor<208x192xf32>
    %11 = linalg.generic {indexing_maps = [#map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<192x208xf32>) outs(%10 : tensor<208x192xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<208x192xf32>
    %12 = tensor.empty() : tensor<16x192xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %13 = linalg.fill ins(%cst : f32) outs(%12 : tensor<16x192xf32>) -> tensor<16x192xf32>
    %14 = linalg.matmul ins(%5, %11 : tensor<16x208xf32>, tensor<208x192xf32>) outs(%13 : tensor<16x192xf32>) -> tensor<16x192xf32>
    return %14 : tensor<16x192xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1) -> (d1, d0)>
module @jit_jax_slice_of_dequantised attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_slice_of_dequantised(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<64x256xf8E4M3FN>, %arg2: tensor<64x2xf32>) -> (tensor<16x32xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %13 : f32
    } -> tensor<16x256xf32>
    %extracted_slice = tensor.extract_slice %1[0, 128] [16, 128] [1, 1] : tensor<16x256xf32> to tensor<16x128xf32>
    %2 = tensor.empty() : tensor<64x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<64x256xf8E4M3FN>) outs(%2 : tensor<64x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %13 : f32
    } -> tensor<64x256xf32>
    %4 = tensor.empty() : tensor<64x2x128xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg2 : tensor<64x2xf32>) outs(%4 : tensor<64x2x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<64x2x128xf32>
    %collapsed = tensor.collapse_shape %5 [[0], [1, 2]] : tensor<64x2x128xf32> into tensor<64x256xf32>
    %6 = tensor.empty() : tensor<64x256xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %collapsed : tensor<64x256xf32>, tensor<64x256xf32>) outs(%6 : tensor<64x256xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %13 = arith.mulf %in, %in_1 : f32
      linalg.yield %13 : f32
    } -> tensor<64x256xf32>
    %extracted_slice_0 = tensor.extract_slice %7[8, 128] [32, 128] [1, 1] : tensor<64x256xf32> to tensor<32x128xf32>
    %8 = tensor.empty() : tensor<128x32xf32>
    %9 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice_0 : tensor<32x128xf32>) outs(%8 : tensor<128x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x32xf32>
    %10 = tensor.empty() : tensor<16x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %11 = linalg.fill ins(%cst : f32) outs(%10 : tensor<16x32xf32>) -> tensor<16x32xf32>
    %12 = linalg.matmul ins(%extracted_slice, %9 : tensor<16x128xf32>, tensor<128x32xf32>) outs(%11 : tensor<16x32xf32>) -> tensor<16x32xf32>
    return %12 : tensor<16x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2, d3) -> (0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1) -> (d0, 0)>
#map4 = affine_map<(d0, d1) -> (d1, d0)>
module @jit_jax_tiled_scale_in_part attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_tiled_scale_in_part(%arg0: tensor<16x256xf8E4M3FN>, %arg1: tensor<256x256xf8E4M3FN>, %arg2: tensor<2x1xf32>) -> (tensor<16x256xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<16x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<16x256xf8E4M3FN>) outs(%0 : tensor<16x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %15 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %15 : f32
    } -> tensor<16x256xf32>
    %2 = tensor.empty() : tensor<256x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<256x256xf8E4M3FN>) outs(%2 : tensor<256x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %15 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %15 : f32
    } -> tensor<256x256xf32>
    %expanded = tensor.expand_shape %arg2 [[0, 1], [2, 3]] output_shape [1, 2, 1, 1] : tensor<2x1xf32> into tensor<1x2x1x1xf32>
    %4 = tensor.empty() : tensor<128x2x1x1xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<1x2x1x1xf32>) outs(%4 : tensor<128x2x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x2x1x1xf32>
    %collapsed = tensor.collapse_shape %5 [[0, 1], [2, 3]] : tensor<128x2x1x1xf32> into tensor<256x1xf32>
    %6 = tensor.empty() : tensor<256x256xf32>
    %7 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%collapsed : tensor<256x1xf32>) outs(%6 : tensor<256x256xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<256x256xf32>
    %8 = tensor.empty() : tensor<256x256xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %7 : tensor<256x256xf32>, tensor<256x256xf32>) outs(%8 : tensor<256x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %15 = arith.mulf %in, %in_0 : f32
      linalg.yield %15 : f32
    } -> tensor<256x256xf32>
    %10 = tensor.empty() : tensor<256x256xf32>
    %11 = linalg.generic {indexing_maps = [#map4, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<256x256xf32>) outs(%10 : tensor<256x256xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<256x256xf32>
    %12 = tensor.empty() : tensor<16x256xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %13 = linalg.fill ins(%cst : f32) outs(%12 : tensor<16x256xf32>) -> tensor<16x256xf32>
    %14 = linalg.matmul ins(%1, %11 : tensor<16x256xf32>, tensor<256x256xf32>) outs(%13 : tensor<16x256xf32>) -> tensor<16x256xf32>
    return %14 : tensor<16x256xf32>
  }
}

// -----

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1) -> (d1, d0)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d3, d2)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
module @jit_jax_blocks_across_sequences_in_part attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_blocks_across_sequences_in_part(%arg0: tensor<2x200x128xf8E4M3FN>, %arg1: tensor<8x128xf8E4M3FN>, %arg2: tensor<2x2x1xf32>) -> (tensor<2x200x8xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<2x200x128xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x200x128xf8E4M3FN>) outs(%0 : tensor<2x200x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %15 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %15 : f32
    } -> tensor<2x200x128xf32>
    %2 = tensor.empty() : tensor<2x2x128x1xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg2 : tensor<2x2x1xf32>) outs(%2 : tensor<2x2x128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x128x1xf32>
    %collapsed = tensor.collapse_shape %3 [[0], [1, 2], [3]] : tensor<2x2x128x1xf32> into tensor<2x256x1xf32>
    %extracted_slice = tensor.extract_slice %collapsed[0, 0, 0] [2, 200, 1] [1, 1, 1] : tensor<2x256x1xf32> to tensor<2x200x1xf32>
    %4 = tensor.empty() : tensor<2x200x128xf32>
    %5 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%extracted_slice : tensor<2x200x1xf32>) outs(%4 : tensor<2x200x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x200x128xf32>
    %6 = tensor.empty() : tensor<2x200x128xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %5 : tensor<2x200x128xf32>, tensor<2x200x128xf32>) outs(%6 : tensor<2x200x128xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %15 = arith.mulf %in, %in_0 : f32
      linalg.yield %15 : f32
    } -> tensor<2x200x128xf32>
    %8 = tensor.empty() : tensor<8x128xf32>
    %9 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<8x128xf8E4M3FN>) outs(%8 : tensor<8x128xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %15 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %15 : f32
    } -> tensor<8x128xf32>
    %10 = tensor.empty() : tensor<128x8xf32>
    %11 = linalg.generic {indexing_maps = [#map5, #map4], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<8x128xf32>) outs(%10 : tensor<128x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x8xf32>
    %12 = tensor.empty() : tensor<2x200x8xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %13 = linalg.fill ins(%cst : f32) outs(%12 : tensor<2x200x8xf32>) -> tensor<2x200x8xf32>
    %14 = linalg.generic {indexing_maps = [#map1, #map6, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%7, %11 : tensor<2x200x128xf32>, tensor<128x8xf32>) outs(%13 : tensor<2x200x8xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %15 = arith.mulf %in, %in_0 : f32
      %16 = arith.addf %out, %15 : f32
      linalg.yield %16 : f32
    } -> tensor<2x200x8xf32>
    return %14 : tensor<2x200x8xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
module @jit_jax_symmetric_in_part attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_symmetric_in_part(%arg0: tensor<32x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>) -> (tensor<32x32xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x32xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%0 : tensor<256x32xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x32xf8E4M3FN>
    %2 = tensor.empty() : tensor<32x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<32x32xf32>) -> tensor<32x32xf32>
    %4 = linalg.matmul ins(%arg0, %1 : tensor<32x256xf8E4M3FN>, tensor<256x32xf8E4M3FN>) outs(%3 : tensor<32x32xf32>) -> tensor<32x32xf32>
    %5 = tensor.empty() : tensor<32x32xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<32x32xf32>) outs(%5 : tensor<32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<32x32xf32>
    %7 = tensor.empty() : tensor<32x32xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%4, %6 : tensor<32x32xf32>, tensor<32x32xf32>) outs(%7 : tensor<32x32xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %9 = arith.addf %in, %in_0 : f32
      linalg.yield %9 : f32
    } -> tensor<32x32xf32>
    return %8 : tensor<32x32xf32>
  }
}

// -----

#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> ()>
module @jit_jax_halves_of_rows_in_part attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @jax_halves_of_rows_in_part(%arg0: tensor<32x256xf8E4M3FN>, %arg1: tensor<32x256xf8E4M3FN>) -> (tensor<16x32xf32> {jax.result_info = "result"}) {
    %0 = tensor.empty() : tensor<256x32xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<32x256xf8E4M3FN>) outs(%0 : tensor<256x32xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %out: f8E4M3FN):
      linalg.yield %in : f8E4M3FN
    } -> tensor<256x32xf8E4M3FN>
    %2 = tensor.empty() : tensor<32x32xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<32x32xf32>) -> tensor<32x32xf32>
    %4 = linalg.matmul ins(%arg0, %1 : tensor<32x256xf8E4M3FN>, tensor<256x32xf8E4M3FN>) outs(%3 : tensor<32x32xf32>) -> tensor<32x32xf32>
    %extracted_slice = tensor.extract_slice %4[0, 0] [16, 32] [1, 1] : tensor<32x32xf32> to tensor<16x32xf32>
    %extracted_slice_0 = tensor.extract_slice %4[16, 0] [16, 32] [1, 1] : tensor<32x32xf32> to tensor<16x32xf32>
    %cst_1 = arith.constant dense<2.000000e+00> : tensor<f32>
    %5 = tensor.empty() : tensor<16x32xf32>
    %6 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_1 : tensor<f32>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<16x32xf32>
    %7 = tensor.empty() : tensor<16x32xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%6, %extracted_slice_0 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%7 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %11 = arith.mulf %in, %in_2 : f32
      linalg.yield %11 : f32
    } -> tensor<16x32xf32>
    %9 = tensor.empty() : tensor<16x32xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice, %8 : tensor<16x32xf32>, tensor<16x32xf32>) outs(%9 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %11 = arith.subf %in, %in_2 : f32
      linalg.yield %11 : f32
    } -> tensor<16x32xf32>
    return %10 : tensor<16x32xf32>
  }
}
