// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx1250" | %run | FileCheck %s

// Of the second group, only one row is live.
func.func @main() {
  %a_rows = arith.constant 6 : index
  %a_seed = arith.constant 0 : index
  %a_values = call @pattern(%a_rows, %a_seed) : (index, index) -> tensor<?x256xf8E4M3FN>
  %a_flat = tensor.cast %a_values : tensor<?x256xf8E4M3FN> to tensor<6x256xf8E4M3FN>
  %a = tensor.expand_shape %a_flat [[0, 1], [2]] output_shape [2, 3, 256]
      : tensor<6x256xf8E4M3FN> into tensor<2x3x256xf8E4M3FN>
  %b_rows = arith.constant 8 : index
  %b_seed = arith.constant 3 : index
  %b_values = call @pattern(%b_rows, %b_seed) : (index, index) -> tensor<?x256xf8E4M3FN>
  %b_flat = tensor.cast %b_values : tensor<?x256xf8E4M3FN> to tensor<8x256xf8E4M3FN>
  %b = tensor.expand_shape %b_flat [[0, 1], [2]] output_shape [2, 4, 256]
      : tensor<8x256xf8E4M3FN> into tensor<2x4x256xf8E4M3FN>
  %a_scale = arith.constant dense<[[[1.0, 2.0], [2.0, 1.0], [0.5, 1.0]], [[4.0, 1.0], [1.0, 1.0], [1.0, 1.0]]]>
      : tensor<2x3x2xf32>
  %b_scale = arith.constant dense<[[[1.0, 2.0]], [[0.5, 4.0]]]> : tensor<2x1x2xf32>
  %masks = arith.constant dense<[3, 1]> : tensor<2xi32>
  %zeros = arith.constant dense<0.0> : tensor<2x3x4xf32>
  %out = gemm.matmul %a, %b into %zeros groups <masked_m> (%masks : tensor<2xi32>)
      a_scale <rows = 1, k = 128> (%a_scale : tensor<2x3x2xf32>)
      b_scale <rows = 128, k = 128> (%b_scale : tensor<2x1x2xf32>)
      : tensor<2x3x256xf8E4M3FN>, tensor<2x4x256xf8E4M3FN>, tensor<2x3x4xf32> -> tensor<2x3x4xf32>
  // CHECK: [-1270, -167, -10, -190]
  // CHECK: [-94, -1020, 184, 46]
  // CHECK: [55, -164, -637.5, 146.5]
  // CHECK: [-246, 212, 54, 92]
  // CHECK: [0, 0, 0, 0]
  // CHECK: [0, 0, 0, 0]
  %shown = tensor.cast %out : tensor<2x3x4xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}

// Whole numbers from -3 to 3, which makes every sum exact.
func.func private @pattern(%rows: index, %seed: index) -> tensor<?x256xf8E4M3FN> {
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
  } : tensor<?x256xf8E4M3FN>
  return %values : tensor<?x256xf8E4M3FN>
}

func.func private @printMemrefF32(tensor<*xf32>)
