// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx950" | %run | FileCheck %s

// One row for the first group, and three for the second.
func.func @main() {
  %a_rows = arith.constant 4 : index
  %a_seed = arith.constant 0 : index
  %a_values = call @pattern(%a_rows, %a_seed) : (index, index) -> tensor<?x128xf8E4M3FN>
  %a = tensor.cast %a_values : tensor<?x128xf8E4M3FN> to tensor<4x128xf8E4M3FN>
  %b_rows = arith.constant 4 : index
  %b_seed = arith.constant 5 : index
  %b_values = call @pattern(%b_rows, %b_seed) : (index, index) -> tensor<?x128xf8E4M3FN>
  %b_flat = tensor.cast %b_values : tensor<?x128xf8E4M3FN> to tensor<4x128xf8E4M3FN>
  %b = tensor.expand_shape %b_flat [[0, 1], [2]] output_shape [2, 2, 128]
      : tensor<4x128xf8E4M3FN> into tensor<2x2x128xf8E4M3FN>
  %a_scale = arith.constant dense<[[1.0, 2.0, 1.0, 1.0], [0.5, 0.5, 1.0, 0.5], [0.5, 1.0, 2.0, 1.0], [0.5, 2.0, 2.0, 1.0]]>
      : tensor<4x4xf8E8M0FNU>
  %b_scale = arith.constant dense<[[[2.0, 2.0, 2.0, 1.0], [1.0, 2.0, 2.0, 1.0]], [[1.0, 1.0, 1.0, 2.0], [2.0, 2.0, 1.0, 2.0]]]>
      : tensor<2x2x4xf8E8M0FNU>
  %offsets = arith.constant dense<[0, 1, 4]> : tensor<3xi64>
  %empty = tensor.empty() : tensor<4x2xf32>
  %out = gemm.matmul %a, %b into %empty groups <group_offsets> (%offsets : tensor<3xi64>)
      a_scale <rows = 1, k = 32, word_aligned = true> (%a_scale : tensor<4x4xf8E8M0FNU>)
      b_scale <rows = 1, k = 32, word_aligned = true> (%b_scale : tensor<2x2x4xf8E8M0FNU>)
      : tensor<4x128xf8E4M3FN>, tensor<2x2x128xf8E4M3FN>, tensor<4x2xf32> -> tensor<4x2xf32>
  // CHECK: [-306, -175]
  // CHECK-NEXT: [-47, -94]
  // CHECK-NEXT: [-184, -38]
  // CHECK-NEXT: [-46, -236]
  %shown = tensor.cast %out : tensor<4x2xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}

// Whole numbers from -3 to 3, which makes every sum exact.
func.func private @pattern(%rows: index, %seed: index) -> tensor<?x128xf8E4M3FN> {
  %values = tensor.generate %rows {
  ^bb0(%row: index, %k: index):
    %c1 = arith.constant 1 : index
    %next = arith.addi %row, %c1 : index
    %square = arith.muli %row, %row : index
    %ramp = arith.muli %k, %next : index
    %digit = affine.apply affine_map<(a, b, c, k) -> ((a + b + c + k floordiv 32) mod 7 - 3)>(%square, %seed, %ramp, %k)
    %integer = arith.index_cast %digit : index to i32
    %value = arith.sitofp %integer : i32 to f8E4M3FN
    tensor.yield %value : f8E4M3FN
  } : tensor<?x128xf8E4M3FN>
  return %values : tensor<?x128xf8E4M3FN>
}

func.func private @printMemrefF32(tensor<*xf32>)
