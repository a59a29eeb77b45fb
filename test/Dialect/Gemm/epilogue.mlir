// Named tensors, epilogues and their attributes survive each form of the IR.
// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --emit-bytecode | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --mlir-print-op-generic | gemm-opt | FileCheck %s

// The product has no result, but it writes memory, so it is not dead. Its constants stay in its region.
// RUN: gemm-opt %s --canonicalize --cse | FileCheck %s

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
!half = memref<?x128xbf16>
!fp8 = memref<?x256xf8E4M3FN>

// With a_rows, a has its own number of rows.
// CHECK-LABEL: @gathered
// CHECK: gemm.matmul %arg0, %arg1 into %arg2 with(a_rows = %arg3 : memref<64xi64>) :
func.func @gathered(%a: memref<10x256xf8E4M3FN>, %b: !b, %out: memref<64x256xf32>, %a_rows: memref<64xi64>) {
  gemm.matmul %a, %b into %out with(a_rows = %a_rows : memref<64xi64>)
      : memref<10x256xf8E4M3FN>, !b, memref<64x256xf32>
  return
}

// A quantised result has a scale for each block of a row.
// CHECK-LABEL: @quantised
// CHECK: with(out_scale = %arg3 : memref<?x8xf8E8M0FNU>) {out_block = 32 : i32} :
func.func @quantised(%a: !a, %b: !b, %out: memref<?x256xf4E2M1FN>, %out_scale: memref<?x8xf8E8M0FNU>) {
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x8xf8E8M0FNU>) {out_block = 32 : i32}
      : !a, !b, memref<?x256xf4E2M1FN>
  return
}

// An activation keeps the parameters that it was given, and no others.
// CHECK-LABEL: @activation
// CHECK:      activation = #gemm.activation<"swiglu_oai", alpha = 1.500000e+00 : f64, limit = 8.000000e+00 : f64>
// CHECK-SAME: gate_up_order = #gemm.gate_up_order<interleaved>
func.func @activation(%a: !a, %b: !b, %out: !half) {
  gemm.matmul %a, %b into %out
      {activation = #gemm.activation<"swiglu_oai", alpha = 1.5, limit = 8.0>,
       gate_up_order = #gemm.gate_up_order<interleaved>}
      : !a, !b, !half
  return
}

// Inputs keep their order, which is that of the region's arguments.
// CHECK-LABEL: @inputs
// CHECK:      with(weight = %arg3 : memref<?x1xf32>, residual = %arg4 : memref<?x256xbf16>) : {{.*}} epilogue {
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[W:.*]]: f32, %[[R:.*]]: f32):
// CHECK-NEXT:   %[[Y:.*]] = math.fma %[[X]], %[[W]], %[[R]]
// CHECK-NEXT:   gemm.yield %[[Y]] : f32
func.func @inputs(%a: !a, %b: !b, %out: !out, %weight: memref<?x1xf32>, %residual: memref<?x256xbf16>) {
  gemm.matmul %a, %b into %out
      with(weight = %weight : memref<?x1xf32>, residual = %residual : memref<?x256xbf16>)
      : !a, !b, !out epilogue {
  ^bb0(%x: f32, %w: f32, %r: f32):
    %y = math.fma %x, %w, %r : f32
    gemm.yield %y : f32
  }
  return
}

// Without an activation, the region takes both the gate and the up value.
// CHECK-LABEL: @own_gate
// CHECK:      {gate_up_order = #gemm.gate_up_order<halves>}
// CHECK-NEXT: ^bb0(%{{.*}}: f32, %{{.*}}: f32):
func.func @own_gate(%a: !a, %b: !b, %out: !half) {
  gemm.matmul %a, %b into %out {gate_up_order = #gemm.gate_up_order<halves>} : !a, !b, !half epilogue {
  ^bb0(%gate: f32, %up: f32):
    %y = arith.mulf %gate, %up : f32
    gemm.yield %y : f32
  }
  return
}

// Behind a gated activation, the region takes one value.
// CHECK-LABEL: @behind_an_activation
// CHECK:      {activation = #gemm.activation<"silu">}
// CHECK-NEXT: ^bb0(%{{[a-z0-9]+}}: f32):
// CHECK-NEXT:   arith.constant 2.0
func.func @behind_an_activation(%a: !a, %b: !b, %out: !half) {
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">} : !a, !b, !half epilogue {
  ^bb0(%x: f32):
    %two = arith.constant 2.0 : f32
    %y = arith.mulf %x, %two : f32
    gemm.yield %y : f32
  }
  return
}

// The text that a region was parsed from is kept as it is.
// CHECK-LABEL: @source
// CHECK: {source = "^bb0(%x: f32): gemm.yield %x : f32"}
func.func @source(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {source = "^bb0(%x: f32): gemm.yield %x : f32"} : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }
  return
}
