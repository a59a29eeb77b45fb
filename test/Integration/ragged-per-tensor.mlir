// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx950" | %run | FileCheck %s
// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx1250" | %run | FileCheck %s

// The second group is empty, and the last row belongs to none.
func.func @main() {
  %a_rows = arith.constant 6 : index
  %a_seed = arith.constant 0 : index
  %a_values = call @pattern(%a_rows, %a_seed) : (index, index) -> tensor<?x256xf8E4M3FN>
  %a = tensor.cast %a_values : tensor<?x256xf8E4M3FN> to tensor<6x256xf8E4M3FN>
  %b_rows = arith.constant 12 : index
  %b_seed = arith.constant 1 : index
  %b_values = call @pattern(%b_rows, %b_seed) : (index, index) -> tensor<?x256xf8E4M3FN>
  %b_flat = tensor.cast %b_values : tensor<?x256xf8E4M3FN> to tensor<12x256xf8E4M3FN>
  %b = tensor.expand_shape %b_flat [[0, 1], [2]] output_shape [3, 4, 256]
      : tensor<12x256xf8E4M3FN> into tensor<3x4x256xf8E4M3FN>
  %offsets = arith.constant dense<[0, 2, 2, 5]> : tensor<4xi32>
  %a_scale = arith.constant dense<0.5> : tensor<f32>
  %b_scale = arith.constant dense<[[[1.0]], [[8.0]], [[2.0]]]> : tensor<3x1x1xf32>
  %old = arith.constant dense<-1.0> : tensor<6x4xf32>
  %out = gemm.matmul %a, %b into %old groups <group_offsets> (%offsets : tensor<4xi32>)
      a_scale <> (%a_scale : tensor<f32>) b_scale <> (%b_scale : tensor<3x1x1xf32>)
      : tensor<6x256xf8E4M3FN>, tensor<3x4x256xf8E4M3FN>, tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK: [130, -4.5, -5, 34]
  // CHECK-NEXT: [-3, 133, 10.5, 21.5]
  // CHECK-NEXT: [-31, 251, -32, 9]
  // CHECK-NEXT: [17, 1, 249, -9]
  // CHECK-NEXT: [32, 62, 39, 320]
  // CHECK-NEXT: [-1, -1, -1, -1]
  %shown = tensor.cast %out : tensor<6x4xf32> to tensor<*xf32>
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
