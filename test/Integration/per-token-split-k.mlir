// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx950 work-split=split-k" | %run | FileCheck %s
// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx1250 work-split=split-k" | %run | FileCheck %s

// The parts of K meet in a workspace.
func.func @main() {
  %a_rows = arith.constant 3 : index
  %a_seed = arith.constant 0 : index
  %a_values = call @pattern(%a_rows, %a_seed) : (index, index) -> tensor<?x1024xf8E4M3FN>
  %a = tensor.cast %a_values : tensor<?x1024xf8E4M3FN> to tensor<3x1024xf8E4M3FN>
  %b_rows = arith.constant 4 : index
  %b_seed = arith.constant 2 : index
  %b_values = call @pattern(%b_rows, %b_seed) : (index, index) -> tensor<?x1024xf8E4M3FN>
  %b = tensor.cast %b_values : tensor<?x1024xf8E4M3FN> to tensor<4x1024xf8E4M3FN>
  %a_scale = arith.constant dense<[[1.0], [0.5], [2.0]]> : tensor<3x1xf32>
  %b_scale = arith.constant dense<[[1.0], [2.0], [4.0], [0.5]]> : tensor<4x1xf32>
  %empty = tensor.empty() : tensor<3x4xf32>
  %out = gemm.matmul %a, %b into %empty
      a_scale <rows = 1> (%a_scale : tensor<3x1xf32>) b_scale <rows = 1> (%b_scale : tensor<4x1xf32>)
      : tensor<3x1024xf8E4M3FN>, tensor<4x1024xf8E4M3FN>, tensor<3x4xf32> -> tensor<3x4xf32>
  // CHECK: [-1022, 120, -236, -63]
  // CHECK-NEXT: [-26.5, -1017, 200, 23]
  // CHECK-NEXT: [118, -524, -8152, 62]
  %shown = tensor.cast %out : tensor<3x4xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}

// Whole numbers from -3 to 3, which makes every sum exact.
func.func private @pattern(%rows: index, %seed: index) -> tensor<?x1024xf8E4M3FN> {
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
  } : tensor<?x1024xf8E4M3FN>
  return %values : tensor<?x1024xf8E4M3FN>
}

func.func private @printMemrefF32(tensor<*xf32>)
