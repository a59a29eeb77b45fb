// RUN: gemm-opt %s --gemm-host-pipeline="target=gfx950" | %run | FileCheck %s

// Token t is all t + 1. Every gate is then at least 32, where silu changes nothing, and expert e
// gives (t + 1)^2 * 2^e in each column. The number of tokens is dynamic, so the routes are sorted.
!x = tensor<?x128xbf16>
func.func @layer(%x: !x, %ids: tensor<?x2xi32>, %weights: tensor<?x2xf32>) -> !x {
  %gate_up = arith.constant dense<0.25> : tensor<3x256x128xf8E4M3FN>
  %down = arith.constant dense<0.0078125> : tensor<3x128x128xf8E4M3FN>
  %down_scale = arith.constant dense<[[[0.0009765625]], [[0.001953125]], [[0.00390625]]]> : tensor<3x1x1xf32>
  %out = gemm.fused_moe with(x = %x : !x, out = %x : !x,
      gate_up = %gate_up : tensor<3x256x128xf8E4M3FN>, down = %down : tensor<3x128x128xf8E4M3FN>,
      down_scale = %down_scale : tensor<3x1x1xf32>,
      topk_ids = %ids : tensor<?x2xi32>, topk_weights = %weights : tensor<?x2xf32>) -> !x
  return %out : !x
}

func.func @main() {
  %c3 = arith.constant 3 : index
  %x = tensor.generate %c3 {
  ^bb0(%token: index, %column: index):
    %next = affine.apply affine_map<(t) -> (t + 1)>(%token)
    %integer = arith.index_cast %next : index to i32
    %value = arith.sitofp %integer : i32 to bf16
    tensor.yield %value : bf16
  } : !x
  %all_ids = arith.constant dense<[[0, 2], [1, -1], [2, 2]]> : tensor<3x2xi32>
  %all_weights = arith.constant dense<[[0.5, 0.25], [2.0, 9.0], [1.0, 0.5]]> : tensor<3x2xf32>
  %ids = tensor.cast %all_ids : tensor<3x2xi32> to tensor<?x2xi32>
  %weights = tensor.cast %all_weights : tensor<3x2xf32> to tensor<?x2xf32>
  %out = call @layer(%x, %ids, %weights) : (!x, tensor<?x2xi32>, tensor<?x2xf32>) -> !x
  %ends = tensor.extract_slice %out[0, 0] [3, 2] [1, 127] : !x to tensor<3x2xbf16>
  %wide = arith.extf %ends : tensor<3x2xbf16> to tensor<3x2xf32>
  // CHECK: [1.5, 1.5]
  // CHECK-NEXT: [16, 16]
  // CHECK-NEXT: [54, 54]
  %shown = tensor.cast %wide : tensor<3x2xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}

func.func private @printMemrefF32(tensor<*xf32>)
