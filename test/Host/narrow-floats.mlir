// RUN: gemm-opt %s --split-input-file --verify-diagnostics --gemm-expand-narrow-floats --canonicalize | FileCheck %s

// test/Graph checks the conversions on every tie.
// CHECK-LABEL: @rounds_each_result
// CHECK-DAG: arith.constant 1.600000e+01 : f8E4M3FN
// CHECK-DAG: arith.constant 0x7F : f8E4M3FN
func.func @rounds_each_result() -> (f8E4M3FN, f8E4M3FN) {
  %one = arith.constant 1.0 : f8E4M3FN
  %large = arith.constant 16.0 : f8E4M3FN
  %larger = arith.constant 32.0 : f8E4M3FN
  %tie = arith.addf %large, %one : f8E4M3FN
  %overflow = arith.mulf %large, %larger : f8E4M3FN
  return %tie, %overflow : f8E4M3FN, f8E4M3FN
}

// CHECK-LABEL: @vectors
// CHECK: math.exp %{{.*}} : vector<4xf32>
func.func @vectors(%x: vector<4xbf16>) -> vector<4xbf16> {
  %y = math.exp %x : vector<4xbf16>
  return %y : vector<4xbf16>
}

// -----

func.func @other_mode(%x: f32) -> bf16 {
  // expected-error @below {{rounds upward; allowed: to_nearest_even}}
  %y = arith.truncf %x upward : f32 to bf16
  return %y : bf16
}
