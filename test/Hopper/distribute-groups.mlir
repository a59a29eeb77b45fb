// The pass's own input has three copies of the work loop, so these tests start from a gemm.matmul.
// RUN: gemm-opt %s --split-input-file --gemm-outline-kernels --convert-gemm-to-tile --tile-attach-target=target=sm_90a \
// RUN:   --tile-place-scales --tile-stage-operands --tile-assign-roles --tile-lower-work --tile-allocate-shared \
// RUN:   --tile-distribute-groups \
// RUN:   | FileCheck %s --implicit-check-not=tile.frag --implicit-check-not=tile.view --implicit-check-not=tile.ring \
// RUN:       --implicit-check-not=tile.arrive

// A slot is released before its last product is promoted, and the workgroups of a cluster share a.
// CHECK-LABEL: @large
// CHECK:          tile.shared_bytes = 217216
// CHECK:          scf.while
// CHECK:          tile.await
// CHECK-COUNT-5:  tile.shared_read {{.*}} : f32
// CHECK:          tile.group_mma {{.*}} k 128 : vector<64xf32>
// CHECK-COUNT-64: arith.addf
// CHECK:          tile.group_mma {{.*}} k 128 : vector<64xf32>
// CHECK-NEXT:     tile.release
// CHECK:          tile.matrix_write
// CHECK:          tile.box_store
// CHECK:          tile.box_load multicast %arg0
// CHECK:          tile.box_load %arg1
// The scales' loop has a version for chunks, and each version carries its offsets.
// CHECK:          scf.for {{.*}} -> (i64, i64)
// CHECK-NOT:        arith.muli {{.*}} : i64
// CHECK:            tile.gather_lds {{.*}} size 16
// CHECK:            tile.commit
// CHECK:          } else {
// CHECK:          scf.for {{.*}} -> (i64, i64)
// CHECK-NOT:        size 16
// CHECK:            tile.gather_lds {{.*}} size 4
func.func @large(%a: memref<?x7168xf8E4M3FN>, %b: memref<4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                 %a_scale: memref<?x56xf32>, %b_scale: memref<32x56xf32>) {
  gemm.matmul %a, %b into %out
      a_scale <rows = 1, k = 128> (%a_scale : memref<?x56xf32>)
      b_scale <rows = 128, k = 128> (%b_scale : memref<32x56xf32>)
      {config = #tile.config<tile = [256, 128, 128], waves = [8, 1], buffers = 4, schedule = roles, cluster_n = 2>}
      : memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}

// -----

// With the operands swapped, 16 rows of a are the instruction's width, and a cluster adds its parts of K.
// CHECK-LABEL: @small
// CHECK:         tile.group_mma {{.*}} : vector<8xf32>
// CHECK:         tile.inbox_wait {{.*}} bytes 2048
// CHECK-COUNT-4: tile.transpose
// CHECK:         } else {
// CHECK-COUNT-2: tile.inbox_write
func.func @small(%a: memref<?x7168xf8E4M3FN>, %b: memref<?x4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                 %offsets: memref<?xi32>) {
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      {config = #tile.config<tile = [16, 64, 128], waves = [1, 4], buffers = 12, schedule = roles,
                             split = "split-k", parts = 3, cluster_k = 3>}
      : memref<?x7168xf8E4M3FN>, memref<?x4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
