// stream-k-atomic runs the epilogue on each partial sum, and adds up the results.
// RUN: gemm-opt %s --split-input-file --gemm-outline-kernels --convert-gemm-to-tile --verify-diagnostics | FileCheck %s

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// Each part is multiplied, but only a tile's first part adds what does not depend on the sum.
// CHECK-LABEL: @linear
// CHECK:      %[[FIRST:.*]] = arith.cmpi eq, %begin
// CHECK:      %[[VALUES:.*]] = tile.map
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[W:.*]]: f32, %[[R:.*]]: f32):
// CHECK-NEXT:   %[[FACTOR:.*]] = math.exp %[[W]]
// CHECK-NEXT:   %[[SCALED:.*]] = arith.mulf %[[FACTOR]], %[[X]]
// CHECK-NEXT:   %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT:   %[[ONCE:.*]] = arith.select %[[FIRST]], %[[R]], %[[ZERO]]
// CHECK-NEXT:   arith.subf %[[ONCE]], %[[SCALED]]
// CHECK:      tile.store <atomic> %[[VALUES]]
func.func @linear(%a: !a, %b: !b, %out: !out, %weight: memref<?x1xf32>, %residual: !out) {
  gemm.matmul %a, %b into %out with(weight = %weight : memref<?x1xf32>, residual = %residual : !out)
      {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32, %w: f32, %r: f32):
    %factor = math.exp %w : f32
    %scaled = arith.mulf %factor, %x : f32
    %y = arith.subf %r, %scaled : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// Negation, division by a constant and a sum of such terms need no first part.
// CHECK-LABEL: @nothing_added
// CHECK:     tile.map
// CHECK-NOT:   arith.select
// CHECK:     tile.store <atomic>
func.func @nothing_added(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %three = arith.constant 3.0 : f32
    %third = arith.divf %x, %three : f32
    %negated = arith.negf %x : f32
    %y = arith.addf %third, %negated : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// A result that does not depend on the sum is added once.
// CHECK-LABEL: @ignores_the_sum
// CHECK:      %[[FIRST:.*]] = arith.cmpi eq, %begin
// CHECK:      tile.map
// CHECK:        %[[TWO:.*]] = arith.constant 2.0
// CHECK:        %[[ONCE:.*]] = arith.select %[[FIRST]], %[[TWO]]
// CHECK-NEXT:   tile.element %[[ONCE]]
func.func @ignores_the_sum(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %y = arith.constant 2.0 : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// The error is at the first op that is not linear.
func.func @function_of_the_sum(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %negated = arith.negf %x : f32
    // expected-error @+1 {{is not linear in the sum; allowed with stream-k-atomic, which runs the epilogue on each partial sum: addf, subf and negf, and mulf or divf by what does not depend on it}}
    %y = math.exp %negated : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// A product of two values that depend on the sum is not linear.
func.func @square(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{is not linear in the sum; allowed with stream-k-atomic, which runs the epilogue on each partial sum: addf, subf and negf, and mulf or divf by what does not depend on it}}
    %y = arith.mulf %x, %x : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// Nor is a division by the sum.
func.func @reciprocal(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %one = arith.constant 1.0 : f32
    // expected-error @+1 {{is not linear in the sum; allowed with stream-k-atomic, which runs the epilogue on each partial sum: addf, subf and negf, and mulf or divf by what does not depend on it}}
    %y = arith.divf %one, %x : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// No activation is linear.
func.func @activation(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{the work split is stream-k-atomic, which runs the epilogue on each partial sum; allowed with an activation, a gate or a quantised result: any other}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"relu2">, config = #config} : !a, !b, !out
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// A gate is refused whatever the region does with it.
func.func @gate(%a: !a, %b: !b, %out: memref<?x128xf32>) {
  // expected-error @+1 {{the work split is stream-k-atomic, which runs the epilogue on each partial sum; allowed with an activation, a gate or a quantised result: any other}}
  gemm.matmul %a, %b into %out {gate_up_order = #gemm.gate_up_order<halves>, config = #config}
      : !a, !b, memref<?x128xf32> epilogue {
  ^bb0(%gate: f32, %up: f32):
    %y = arith.addf %gate, %up : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// A fused multiply-add is a product and a sum.
// CHECK-LABEL: @multiply_add
// CHECK:      tile.map
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[R:.*]]: f32):
// CHECK-NEXT:   %[[PRODUCT:.*]] = arith.mulf %[[X]], %[[R]]
// CHECK:        %[[ONCE:.*]] = arith.select %{{.*}}, %[[R]]
// CHECK-NEXT:   arith.addf %[[PRODUCT]], %[[ONCE]]
func.func @multiply_add(%a: !a, %b: !b, %out: !out, %r: !out) {
  gemm.matmul %a, %b into %out with(r = %r : !out) {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32, %residual: f32):
    %y = math.fma %x, %residual, %residual : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], split = "stream-k-atomic">

// Other workgroups may have added to an element before it is read.
func.func @residual_in_place(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{reads out as r; allowed with stream-k-atomic: another tensor, or `accumulate`}}
  gemm.matmul %a, %b into %out with(r = %out : !out) {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32, %residual: f32):
    %y = arith.addf %x, %residual : f32
    gemm.yield %y : f32
  }
  return
}
