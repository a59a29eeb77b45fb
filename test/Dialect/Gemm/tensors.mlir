// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --inline --resolve-shaped-type-result-dims --cse --canonicalize | FileCheck %s --check-prefix=FOLDED
// RUN: gemm-opt %s --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s --check-prefix=BUFFERS

!a = tensor<?x256xf8E4M3FN>
!b = tensor<128x256xf8E4M3FN>
!out = tensor<?x128xf32>

// CHECK-LABEL: @product
// CHECK: gemm.matmul %{{.*}} into %{{.*}} : {{.*}} -> tensor<?x128xf32>
// BUFFERS-LABEL: @product
// BUFFERS-NOT: memref.alloc
// BUFFERS: gemm.matmul {{.*}} : memref<?x256xf8E4M3FN, strided<[?, 1], offset: ?>>
func.func private @product(%a: !a, %b: !b, %out: !out) -> !out {
  %0 = gemm.matmul %a, %b into %out : !a, !b, !out -> !out
  return %0 : !out
}

// FOLDED-LABEL: @generic_passes
// FOLDED-SAME: %[[OUT:[^:]*]]: tensor<?x128xf32>)
// FOLDED: %[[ONCE:.*]] = gemm.matmul
// FOLDED-NEXT: %[[ROWS:.*]] = tensor.dim %[[OUT]]
// FOLDED-NEXT: return %[[ONCE]], %[[ONCE]], %[[ROWS]]
func.func @generic_passes(%a: !a, %b: !b, %out: !out) -> (!out, !out, index) {
  %c0 = arith.constant 0 : index
  %0 = call @product(%a, %b, %out) : (!a, !b, !out) -> !out
  %1 = gemm.matmul %a, %b into %out : !a, !b, !out -> !out
  %only_its_shape = gemm.matmul %a, %b into %out {accumulate} : !a, !b, !out -> !out
  %rows = tensor.dim %only_its_shape, %c0 : !out
  return %0, %1, %rows : !out, !out, index
}

// FOLDED-LABEL: @folds
// FOLDED: gemm.matmul %{{[a-z0-9]*}}, %{{[a-z0-9]*}} into %{{[a-z0-9_]*}} : tensor<4x256xf8E4M3FN>
// FOLDED-NOT: gemm.matmul
func.func @folds(%few: tensor<4x256xf8E4M3FN>, %none: tensor<0x256xf8E4M3FN>, %b: !b,
                 %nothing: tensor<0x128xf32>) -> (tensor<4x128xf32>, tensor<0x128xf32>) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %zeros = arith.constant dense<0.0> : tensor<4x128xf32>
  %a = tensor.cast %few : tensor<4x256xf8E4M3FN> to !a
  %0 = gemm.matmul %a, %b into %zeros a_scale <> (%one : tensor<f32>) {accumulate}
      : !a, !b, tensor<4x128xf32> -> tensor<4x128xf32>
  %1 = gemm.matmul %none, %b into %nothing
      : tensor<0x256xf8E4M3FN>, !b, tensor<0x128xf32> -> tensor<0x128xf32>
  return %0, %1 : tensor<4x128xf32>, tensor<0x128xf32>
}

// FOLDED-LABEL: @memref_casts
// FOLDED-NEXT: gemm.matmul {{.*}} : memref<4x256xf8E4M3FN>
func.func @memref_casts(%few: memref<4x256xf8E4M3FN>, %out: memref<4x4xf32>) {
  %a = memref.cast %few : memref<4x256xf8E4M3FN> to memref<?x256xf8E4M3FN>
  gemm.matmul %a, %few into %out : memref<?x256xf8E4M3FN>, memref<4x256xf8E4M3FN>, memref<4x4xf32>
  return
}

// CHECK-LABEL: @two_layers
// CHECK: %{{.*}}:2 = gemm.quantize
// CHECK: %{{.*}}:2 = gemm.matmul %{{.*}} into %{{.*}}, %{{.*}} a_scale
// BUFFERS-LABEL: @two_layers
// BUFFERS-NOT: memref.copy
// BUFFERS: gemm.quantize {{.*}} by_rows(%[[X:.*]], %[[SCALE:.*]] : memref<8x256xf8E4M3FN>, memref<8x2xf32>)
// BUFFERS-NOT: memref.copy
// BUFFERS: gemm.matmul %[[X]], {{.*}} (%[[SCALE]] : {{.*}}#gemm.shuffled<tiled16>>, memref<8x128xf8E4M3FN>, memref<8x1xf32>
!shuffled = memref<128x256xf8E4M3FN, #gemm.shuffled<tiled16>>
func.func @two_layers(%x: tensor<8x256xbf16>, %w: !shuffled) -> (tensor<8x128xf8E4M3FN>, tensor<8x1xf32>) {
  %0 = tensor.empty() : tensor<8x256xf8E4M3FN>
  %1 = tensor.empty() : tensor<8x2xf32>
  %a, %scale = gemm.quantize "1x128" %x : tensor<8x256xbf16>
      by_rows(%0, %1 : tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> tensor<8x256xf8E4M3FN>, tensor<8x2xf32>
  %2 = tensor.empty() : tensor<8x128xf8E4M3FN>
  %3 = tensor.empty() : tensor<8x1xf32>
  %h:2 = gemm.matmul %a, %w into %2, %3 a_scale <rows = 1, k = 128> (%scale : tensor<8x2xf32>)
      {out_block = 128 : i32} : tensor<8x256xf8E4M3FN>, !shuffled, tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
      -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return %h#0, %h#1 : tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
}

// An aligned slice is a view. One that starts at an odd byte, or takes every other column, is copied.
// BUFFERS-LABEL: @slices
// BUFFERS: %[[ODD:.*]] = memref.alloc() {{.*}} : memref<8x32xf8E4M3FN>
// BUFFERS-NEXT: memref.copy %{{.*}}, %[[ODD]]
// BUFFERS-NEXT: %[[DENSE:.*]] = memref.alloc() {{.*}} : memref<8x8xf32>
// BUFFERS-NEXT: memref.copy %[[SPREAD:.*]], %[[DENSE]]
// BUFFERS-NEXT: gemm.matmul %subview{{.*}}, %[[ODD]] into %[[DENSE]]
// BUFFERS-NEXT: memref.copy %[[DENSE]], %[[SPREAD]]
func.func @slices(%x: f8E4M3FN, %y: f32) -> tensor<8x8xf32> {
  %all = tensor.splat %x : tensor<8x64xf8E4M3FN>
  %wide = tensor.splat %y : tensor<8x16xf32>
  %a = tensor.extract_slice %all[0, 16] [8, 32] [1, 1] : tensor<8x64xf8E4M3FN> to tensor<8x32xf8E4M3FN>
  %b = tensor.extract_slice %all[0, 3] [8, 32] [1, 1] : tensor<8x64xf8E4M3FN> to tensor<8x32xf8E4M3FN>
  %out = tensor.extract_slice %wide[0, 0] [8, 8] [1, 2] : tensor<8x16xf32> to tensor<8x8xf32>
  %0 = gemm.matmul %a, %b into %out {accumulate}
      : tensor<8x32xf8E4M3FN>, tensor<8x32xf8E4M3FN>, tensor<8x8xf32> -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: @batch
// CHECK: groups <batch> : tensor<?x8x32xf8E5M2>
func.func @batch(%a: tensor<?x8x32xf8E5M2>, %out: tensor<?x8x8xf16>) -> tensor<?x8x8xf16> {
  %0 = gemm.matmul %a, %a into %out groups <batch>
      : tensor<?x8x32xf8E5M2>, tensor<?x8x32xf8E5M2>, tensor<?x8x8xf16> -> tensor<?x8x8xf16>
  return %0 : tensor<?x8x8xf16>
}
