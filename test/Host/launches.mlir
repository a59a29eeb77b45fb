// RUN: gemm-opt %s --gemm-create-launches | FileCheck %s
// RUN: gemm-opt %s --gemm-create-launches --gemm-place-buffers=memory=device --verify-diagnostics -o %t
// RUN: FileCheck %s --check-prefix=DEVICE < %t
// RUN: gemm-opt %t --convert-gemm-to-runtime=memory=device | FileCheck %s --check-prefix=CALLS
// RUN: not gemm-opt %s --gemm-place-buffers=memory=shared 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: memory is 'shared'; allowed: host, device

#plain = #tile.config<tile = [32, 32, 128], waves = [1, 1]>
#split = #tile.config<tile = [32, 32, 128], waves = [1, 1], split = "split-k", parts = 2>
!b = memref<32x512xf8E4M3FN>
gpu.binary @kernels [#gpu.object<#rocdl.target<chip = "gfx950">, properties = {tilegemm}, "code">]

// CALLS-COUNT-1: constant @tilegemm_bytes{{[0-9]+}}("code\00")
// CALLS-NOT: gpu.binary

// CHECK-LABEL: @workspaces
// CHECK-NEXT: gemm.launch @kernels with(a = %{{.*}}, b = %{{.*}}, out = %{{.*}} : memref<32x32xf32>){{$}}
// CHECK-NEXT: %[[STATIC:.*]] = memref.alloc() {{.*}} : memref<8448xi8>
// CHECK-NEXT: gemm.launch {{.*}} workspace(%[[STATIC]] :
// CHECK-NEXT: memref.dealloc %[[STATIC]]
// CHECK-NEXT: %[[BYTES:.*]] = gemm.workspace_size @kernels
// CHECK-NEXT: memref.alloc(%[[BYTES]])
// DEVICE-LABEL: @workspaces
// DEVICE-SAME: %[[STREAM:[^:]*]]: !llvm.ptr {tilegemm.stream})
// DEVICE: %[[STATIC:.*]] = gpu.alloc
// DEVICE-NEXT: gemm.launch {{.*}} workspace(%[[STATIC]] : memref<8448xi8>) stream(%[[STREAM]])
// DEVICE-NEXT: gpu.dealloc %[[STATIC]]
// CALLS-LABEL: func.func @workspaces{{.*}}llvm.emit_c_interface
// CALLS: llvm.call @tilegemmRunnerLaunch
// CALLS: llvm.call @tilegemmRunnerAllocate
// CALLS: llvm.call @tilegemmRunnerLaunch
// CALLS: llvm.call @tilegemmRunnerFree
// CALLS: llvm.call @tilegemmRunnerWorkspaceSize
func.func @workspaces(%a: memref<?x512xf8E4M3FN>, %b: !b, %square: memref<32x32xf32>, %out: memref<?x32xf32>) {
  gemm.matmul %b, %b into %square {config = #plain, kernel = @kernels::@k} : !b, !b, memref<32x32xf32>
  gemm.matmul %b, %b into %square {config = #split, kernel = @kernels::@k} : !b, !b, memref<32x32xf32>
  gemm.matmul %a, %b into %out {config = #split, kernel = @kernels::@k} : memref<?x512xf8E4M3FN>, !b, memref<?x32xf32>
  return
}

// DEVICE-LABEL: @host_work
// DEVICE: gpu.memset
// DEVICE: %[[ELEMENT:.*]] = memref.subview
// DEVICE: %[[TWIN:.*]] = memref.alloc() : memref<1xf32>
// DEVICE-NEXT: gpu.memcpy %[[TWIN]], %[[ELEMENT]]
// DEVICE-NEXT: memref.store %{{.*}}, %[[TWIN]]
// DEVICE-NEXT: gpu.memcpy %[[ELEMENT]], %[[TWIN]]
// CALLS: llvm.call @tilegemmRunnerClear
// CALLS-COUNT-2: llvm.call @tilegemmRunnerCopy
func.func @host_work(%buffer: memref<8xf32>, %index: index, %value: f32) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%buffer : memref<8xf32>)
  // expected-remark @below {{memref.store runs on the host, on copies of its buffers, and waits for the stream}}
  memref.store %value, %buffer[%index] : memref<8xf32>
  return
}

// DEVICE-LABEL: @main()
// DEVICE: %[[NULL:.*]] = llvm.mlir.zero
// DEVICE-NEXT: call @host_work({{.*}}, %[[NULL]])
// CALLS: llvm.call @tilegemmRunnerUpload
memref.global "private" @state : memref<8xf32> = dense<1.0>
func.func @main() {
  %state = memref.get_global @state : memref<8xf32>
  %c1 = arith.constant 1 : index
  %two = arith.constant 2.0 : f32
  call @host_work(%state, %c1, %two) : (memref<8xf32>, index, f32) -> ()
  return
}
