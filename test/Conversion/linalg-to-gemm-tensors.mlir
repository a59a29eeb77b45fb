// RUN: gemm-opt %s --convert-linalg-to-gemm --verify-diagnostics | FileCheck %s
// RUN: gemm-opt %s --convert-linalg-to-gemm=target=sm_90a 2>%t | FileCheck %s --check-prefix=HOPPER
// RUN: FileCheck %s --check-prefix=WHY < %t
// RUN: not gemm-opt %s --convert-linalg-to-gemm=target=gfx900 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: target is 'gfx900'

// test/Graph has what front ends emit, and checks the numbers.
!a = tensor<16x256xf8E4M3FN>
!b = tensor<256x32xf8E4M3FN>
!sum = tensor<16x32xf32>
#id = affine_map<(m, n) -> (m, n)>

// CHECK-LABEL: @scale_bias_and_cast
// CHECK-NEXT: tensor.empty() : tensor<16x32xbf16>
// CHECK-NEXT: gemm.matmul %arg0, %arg1 into %0 a_scale <> (%arg2 : tensor<f32>) bias(%arg3 : tensor<32xf32>) {layout = #gemm.layout<nn>} : {{.*}} -> tensor<16x32xbf16>{{$}}
// CHECK-NEXT: return
// HOPPER-LABEL: @scale_bias_and_cast
// HOPPER: %[[TURNED:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<32x256xf8E4M3FN>)
// HOPPER: gemm.matmul %arg0, %[[TURNED]] {{.*}} bias(%arg3 : tensor<32xf32>) :
// WHY: remark: this product needs a transposed copy, which is made in linalg: on sm_90a, {{.*}}nn
func.func @scale_bias_and_cast(%a: !a, %b: !b, %scale: tensor<f32>, %bias: tensor<32xf32>) -> tensor<16x32xbf16> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sum
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sum) -> !sum
  %sum = linalg.matmul ins(%a, %b : !a, !b) outs(%zeros : !sum) -> !sum
  %narrow = tensor.empty() : tensor<16x32xbf16>
  %y = linalg.generic {indexing_maps = [#id, affine_map<(m, n) -> ()>, affine_map<(m, n) -> (n)>, #id],
                       iterator_types = ["parallel", "parallel"]}
      ins(%sum, %scale, %bias : !sum, tensor<f32>, tensor<32xf32>) outs(%narrow : tensor<16x32xbf16>) {
  ^bb0(%x: f32, %s: f32, %c: f32, %old: bf16):
    %0 = arith.mulf %x, %s : f32
    %1 = arith.addf %0, %c : f32
    %2 = arith.truncf %1 : f32 to bf16
    linalg.yield %2 : bf16
  } -> tensor<16x32xbf16>
  return %y : tensor<16x32xbf16>
}

// CHECK-LABEL: @stops_at_a_shared_value
// CHECK: %[[SHARED:.*]] = gemm.matmul
// CHECK: math.exp
// CHECK: gemm.yield
// CHECK: math.tanh %[[SHARED]]
func.func @stops_at_a_shared_value(%a: !a, %b: !b) -> (!sum, !sum) {
  %zeros = arith.constant dense<0.0> : !sum
  %sum = linalg.matmul ins(%a, %b : !a, !b) outs(%zeros : !sum) -> !sum
  %shared = math.exp %sum : !sum
  %y = math.tanh %shared : !sum
  return %shared, %y : !sum, !sum
}

// The store would saturate where the cast gives infinity.
// CHECK-LABEL: @leaves_a_cast_to_e5m2
// CHECK: %[[SUM:.*]] = gemm.matmul {{.*}} {accumulate
// CHECK-NEXT: arith.truncf %[[SUM]]
func.func @leaves_a_cast_to_e5m2(%a: !a, %b: !b, %start: !sum) -> tensor<16x32xf8E5M2> {
  %sum = linalg.matmul ins(%a, %b : !a, !b) outs(%start : !sum) -> !sum
  %y = arith.truncf %sum : !sum to tensor<16x32xf8E5M2>
  return %y : tensor<16x32xf8E5M2>
}

// CHECK-LABEL: @stays_out_of_a_loop
// CHECK: gemm.matmul
// CHECK-NEXT: scf.for
func.func @stays_out_of_a_loop(%a: !a, %b: !b, %start: !sum, %first: index, %end: index, %step: index) -> !sum {
  %sum = linalg.matmul ins(%a, %b : !a, !b) outs(%start : !sum) -> !sum
  %y = scf.for %round = %first to %end step %step iter_args(%x = %start) -> !sum {
    %next = arith.mulf %x, %sum : !sum
    scf.yield %next : !sum
  }
  return %y : !sum
}

// CHECK-LABEL: @remarks
// CHECK-NOT: gemm.matmul
!wide_a = tensor<16x256xf32>
func.func @remarks(%a: !a, %b: !b, %x: !wide_a, %start: !sum, %double: tensor<16x32xf64>)
    -> (!sum, !sum, !sum, tensor<16x32xf64>) {
  // expected-remark @below {{this product stays in linalg: it has 1 factor(s) in FP8 or FP4; allowed: 2}}
  %0 = linalg.matmul ins(%x, %b : !wide_a, !b) outs(%start : !sum) -> !sum
  %wide = arith.extf %a : !a to !wide_a
  %shifted = arith.subf %wide, %x : !wide_a
  // expected-remark @below {{it applies arith.subf to an operand; allowed: widening and scales}}
  %1 = linalg.matmul ins(%shifted, %b : !wide_a, !b) outs(%start : !sum) -> !sum
  %scaled = arith.mulf %wide, %x : !wide_a
  // expected-remark @below {{a_scale covers blocks of 1 along K; allowed: a multiple of 32, or all of K}}
  %2 = linalg.matmul ins(%scaled, %b : !wide_a, !b) outs(%start : !sum) -> !sum
  // expected-remark @below {{its sum is in another type; allowed: f32, bf16 or f16}}
  %3 = linalg.matmul ins(%a, %b : !a, !b) outs(%double : tensor<16x32xf64>) -> tensor<16x32xf64>
  return %0, %1, %2, %3 : !sum, !sum, !sum, tensor<16x32xf64>
}
