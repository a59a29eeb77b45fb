// RUN: gemm-opt %s --gemm-host-pipeline="debug-info config=t16x32x128_w1x1_b2_simple_tiles_c1x1" -o %t
// RUN: env TILEGEMM_RUNNER_DEVICE=emulator not %run -e bad_offsets %t 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: env TILEGEMM_RUNNER_DEVICE=emulator TILEGEMM_EMU_LIMIT=100 not %run -e good_offsets %t 2>&1 | FileCheck %s --check-prefix=FAULT

func.func @product(%offsets: tensor<2xi32>) {
  %a = arith.constant dense<1.0> : tensor<4x128xf8E4M3FN>
  %b = arith.constant dense<1.0> : tensor<1x4x128xf8E4M3FN>
  %empty = tensor.empty() : tensor<4x4xf32>
  // REFUSED: tilegemm: error: {{.*}}failures.mlir:[[@LINE+3]]: group_offsets[1] is 5
  // FAULT: tilegemm: error: {{.*}}failures.mlir:[[@LINE+2]]:
  // FAULT: at `{{.*}}` at 0x{{[0-9a-f]+}} ({{.*}}failures.mlir:[[@LINE+1]])
  %out = gemm.matmul %a, %b into %empty groups <group_offsets> (%offsets : tensor<2xi32>)
      : tensor<4x128xf8E4M3FN>, tensor<1x4x128xf8E4M3FN>, tensor<4x4xf32> -> tensor<4x4xf32>
  %shown = tensor.cast %out : tensor<4x4xf32> to tensor<*xf32>
  // REFUSED-NOT: data =
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}

func.func @bad_offsets() {
  %offsets = arith.constant dense<[0, 5]> : tensor<2xi32>
  call @product(%offsets) : (tensor<2xi32>) -> ()
  return
}

func.func @good_offsets() {
  %offsets = arith.constant dense<[0, 4]> : tensor<2xi32>
  call @product(%offsets) : (tensor<2xi32>) -> ()
  return
}

func.func private @printMemrefF32(tensor<*xf32>)
