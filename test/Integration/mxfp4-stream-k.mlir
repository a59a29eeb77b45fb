// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx950 work-split=stream-k" | %run | FileCheck %s
// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx1250 work-split=stream-k" | %run | FileCheck %s

// The host's loops store FP4 packed, as the kernel reads it.
func.func @main() {
  %a_rows = arith.constant 2 : index
  %a_seed = arith.constant 0 : index
  %a_values = call @pattern(%a_rows, %a_seed) : (index, index) -> tensor<?x256xf4E2M1FN>
  %a = tensor.cast %a_values : tensor<?x256xf4E2M1FN> to tensor<2x256xf4E2M1FN>
  %b_rows = arith.constant 3 : index
  %b_seed = arith.constant 4 : index
  %b_values = call @pattern(%b_rows, %b_seed) : (index, index) -> tensor<?x256xf4E2M1FN>
  %b = tensor.cast %b_values : tensor<?x256xf4E2M1FN> to tensor<3x256xf4E2M1FN>
  %a_scale = arith.constant dense<[[1.0, 0.5, 0.5, 1.0, 1.0, 0.5, 0.5, 1.0], [0.5, 1.0, 0.5, 2.0, 1.0, 2.0, 0.5, 2.0]]>
      : tensor<2x8xf8E8M0FNU>
  %b_scale = arith.constant dense<[[2.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0, 2.0], [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0], [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0]]>
      : tensor<3x8xf8E8M0FNU>
  %empty = tensor.empty() : tensor<2x3xf32>
  %out = gemm.matmul %a, %b into %empty
      a_scale <rows = 1, k = 32> (%a_scale : tensor<2x8xf8E8M0FNU>)
      b_scale <rows = 1, k = 32> (%b_scale : tensor<3x8xf8E8M0FNU>)
      : tensor<2x256xf4E2M1FN>, tensor<3x256xf4E2M1FN>, tensor<2x3xf32> -> tensor<2x3xf32>
  // CHECK: [-585.5, 74.5, 215]
  // CHECK-NEXT: [-14, -1085.5, -155.5]
  %shown = tensor.cast %out : tensor<2x3xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}

// Whole numbers from -3 to 3, which makes every sum exact.
func.func private @pattern(%rows: index, %seed: index) -> tensor<?x256xf4E2M1FN> {
  %values = tensor.generate %rows {
  ^bb0(%row: index, %k: index):
    %c1 = arith.constant 1 : index
    %next = arith.addi %row, %c1 : index
    %square = arith.muli %row, %row : index
    %ramp = arith.muli %k, %next : index
    %digit = affine.apply affine_map<(a, b, c, k) -> ((a + b + c + k floordiv 32) mod 7 - 3)>(%square, %seed, %ramp, %k)
    %integer = arith.index_cast %digit : index to i32
    %value = arith.sitofp %integer : i32 to f4E2M1FN
    tensor.yield %value : f4E2M1FN
  } : tensor<?x256xf4E2M1FN>
  return %values : tensor<?x256xf4E2M1FN>
}

func.func private @printMemrefF32(tensor<*xf32>)
