// RUN: gemm-opt %s --gemm-bufferize | FileCheck %s

// The caller's tensor is not written, and the value between the two ops is freed.
// CHECK-LABEL: @layers
// CHECK-SAME: %[[OLD:[^:]*]]: memref<8x8xf32>) -> memref<8x8xbf16>
// CHECK: %[[SUM:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %[[OLD]], %[[SUM]]
// CHECK: gemm.matmul {{.*}} into %[[SUM]]
// CHECK: bufferization.dealloc (%[[SUM]]
!a = tensor<8x32xf8E4M3FN>
func.func @layers(%a: !a, %old: tensor<8x8xf32>) -> tensor<8x8xbf16> {
  %sum = gemm.matmul %a, %a into %old {accumulate} : !a, !a, tensor<8x8xf32> -> tensor<8x8xf32>
  %empty = tensor.empty() : tensor<8x8xbf16>
  %out = linalg.copy ins(%sum : tensor<8x8xf32>) outs(%empty : tensor<8x8xbf16>) -> tensor<8x8xbf16>
  return %out : tensor<8x8xbf16>
}

// CHECK-LABEL: @own_buffers
// CHECK-NOT: bufferization.dealloc
// CHECK: memref.dealloc
// CHECK-NOT: bufferization.dealloc
func.func @own_buffers(%a: tensor<8xf32>, %index: index) -> f32 {
  %own = memref.alloc() : memref<8xf32>
  %value = tensor.extract %a[%index] : tensor<8xf32>
  memref.store %value, %own[%index] : memref<8xf32>
  %read = memref.load %own[%index] : memref<8xf32>
  memref.dealloc %own : memref<8xf32>
  return %read : f32
}
