// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx950" | %run | FileCheck %s

// 128 rows of group 1, then 2 of group 0, then padding.
func.func @main() {
  %a_rows = arith.constant 256 : index
  %a_seed = arith.constant 0 : index
  %a_values = call @pattern(%a_rows, %a_seed) : (index, index) -> tensor<?x256xf8E4M3FN>
  %a = tensor.cast %a_values : tensor<?x256xf8E4M3FN> to tensor<256x256xf8E4M3FN>
  %b_rows = arith.constant 8 : index
  %b_seed = arith.constant 3 : index
  %b_values = call @pattern(%b_rows, %b_seed) : (index, index) -> tensor<?x256xf8E4M3FN>
  %b_flat = tensor.cast %b_values : tensor<?x256xf8E4M3FN> to tensor<8x256xf8E4M3FN>
  %b = tensor.expand_shape %b_flat [[0, 1], [2]] output_shape [2, 4, 256]
      : tensor<8x256xf8E4M3FN> into tensor<2x4x256xf8E4M3FN>
  %b_scale = arith.constant dense<[[[1.0, 2.0]], [[0.5, 4.0]]]> : tensor<2x1x2xf32>
  %a_scale = arith.constant dense<0.25> : tensor<256x2xf32>
  %labels = tensor.generate {
  ^bb0(%row: index):
    %label = affine.apply affine_map<(row) -> (1 - row floordiv 128 - row floordiv 130)>(%row)
    %integer = arith.index_cast %label : index to i32
    tensor.yield %integer : i32
  } : tensor<256xi32>
  %zeros = arith.constant dense<0.0> : tensor<256x4xf32>
  %out = gemm.matmul %a, %b into %zeros groups <m_indices> (%labels : tensor<256xi32>)
      a_scale <rows = 1, k = 128> (%a_scale : tensor<256x2xf32>)
      b_scale <rows = 128, k = 128> (%b_scale : tensor<2x1x2xf32>)
      : tensor<256x256xf8E4M3FN>, tensor<2x4x256xf8E4M3FN>, tensor<256x4xf32> -> tensor<256x4xf32>
  %seam = tensor.extract_slice %out[126, 0] [5, 4] [1, 1] : tensor<256x4xf32> to tensor<5x4xf32>
  // CHECK: [-63.5, 31.625, -0.75, -285.75]
  // CHECK-NEXT: [-76.5, -54.25, -8.25, -93.375]
  // CHECK-NEXT: [12.5, -41.5, -191.25, 39.25]
  // CHECK-NEXT: [11.5, 0.5, 33.25, -189.5]
  // CHECK-NEXT: [0, 0, 0, 0]
  %shown = tensor.cast %seam : tensor<5x4xf32> to tensor<*xf32>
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
