// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --emit-bytecode | gemm-opt | FileCheck %s

!ring = !tile.ring<4 x <a, 128x128xf8E4M3FN>, rows>
!view = !tile.view<f8E4M3FN, rows>

// CHECK-LABEL: @roles
func.func @roles(%p: !llvm.ptr<1>, %o: i64, %i: i32, %map: !tile.tensor_map, %acc: !tile.frag<acc, 64x64xf32>, %valid: i1, %words: vector<4xi32>) {
  // CHECK: %[[PIPE:.*]] = tile.pipe at 64 fillers 33 maps(%arg3)
  %pipe = tile.pipe at 64 fillers 33 maps(%map)
  // CHECK: tile.registers take 232
  tile.registers take 232
  %ring = tile.ring : !ring
  // CHECK: tile.view {{.*}} map %arg3[%arg2]
  %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) map %map[%i] : !view
  // CHECK: %[[SLOT:.*]] = tile.acquire %[[PIPE]]
  %slot = tile.acquire %pipe
  // CHECK: tile.fill %{{.*}} step %arg2 to %{{.*}}[%[[SLOT]]] of %[[PIPE]]
  tile.fill %view step %i to %ring[%slot] of %pipe : !view, !ring
  // CHECK: tile.box_load multicast %arg3[%arg2, %arg2, %arg2] to %arg2 of %[[PIPE]]
  tile.box_load multicast %map[%i, %i, %i] to %i of %pipe
  // CHECK: tile.box_prefetch %arg3[%arg2, %arg2, %arg2]
  tile.box_prefetch %map[%i, %i, %i]
  // CHECK: tile.gather_word %arg0[%arg1] bytes %arg2 to %arg2
  tile.gather_word %p[%o] bytes %i to %i
  // CHECK: tile.expect_bytes %[[PIPE]], %arg2
  tile.expect_bytes %pipe, %i
  // CHECK: tile.expect_gathers %[[PIPE]]
  tile.expect_gathers %pipe
  %pair = arith.constant dense<0> : vector<2xi32>
  %before = arith.constant dense<0.0> : vector<4xf32>
  // CHECK: tile.warp_mma bf16 %arg6, %{{.*}}, %{{.*}} : vector<4xi32>, vector<2xi32>, vector<4xf32>
  %sums = tile.warp_mma bf16 %words, %pair, %before : vector<4xi32>, vector<2xi32>, vector<4xf32>
  // CHECK: tile.box_store {{.*}} {atomic_add}
  tile.box_store %i to %map[%i, %i, %i] if %valid {atomic_add}
  // CHECK: tile.narrow 128
  tile.narrow 128
  // CHECK: tile.start_next_kernel
  tile.start_next_kernel
  // CHECK: tile.commit %[[PIPE]] bytes 16384
  tile.commit %pipe bytes 16384
  // CHECK: tile.await %[[PIPE]]
  %full = tile.await %pipe
  // CHECK: tile.group_mma f8E4M3FN %arg2, f8E5M2 %arg2 k 128 : vector<64xf32>
  %d = tile.group_mma f8E4M3FN %i, f8E5M2 %i k 128 : vector<64xf32>
  // CHECK: tile.release %[[PIPE]]
  tile.release %pipe
  // CHECK: tile.send %arg4 to %arg2 as %arg2 : <acc, 64x64xf32>
  tile.send %acc to %i as %i : <acc, 64x64xf32>
  // CHECK: tile.collect %arg4 : <acc, 64x64xf32>
  %sum = tile.collect %acc : <acc, 64x64xf32>
  // CHECK: tile.inbox_write %arg6, %arg2 in %arg2 to %[[PIPE]][%arg2] : vector<4xi32>
  tile.inbox_write %words, %i in %i to %pipe[%i] : vector<4xi32>
  // CHECK: tile.inbox_wait %[[PIPE]][%arg2] bytes 512
  tile.inbox_wait %pipe[%i] bytes 512
  // CHECK: tile.matrix_write %arg6, %arg2 : vector<4xi32>
  tile.matrix_write %words, %i : vector<4xi32>
  // CHECK: tile.box_store %arg2 to %arg3[%arg2, %arg2, %arg2] if %arg5
  tile.box_store %i to %map[%i, %i, %i] if %valid
  // CHECK: tile.transpose %arg2
  %t = tile.transpose %i
  // CHECK: tile.shuffle %arg2[%arg2]
  %s = tile.shuffle %i[%i]
  return
}
