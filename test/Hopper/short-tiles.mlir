// RUN: gemm-opt %s --gemm-select-config='target=sm_90a config=t128x256x128_w8x1_b4_tiles_c1x1' \
// RUN:   --gemm-outline-kernels --convert-gemm-to-tile --tile-attach-target=target=sm_90a \
// RUN:   --tile-place-scales --tile-stage-operands --tile-assign-roles -o %t.mlir
// RUN: FileCheck %s --input-file=%t.mlir --check-prefix=ROLES
// RUN: gemm-opt %t.mlir --tile-lower-work --tile-allocate-shared --gemm-attach-manifest \
// RUN:   --tile-distribute-groups | FileCheck %s --check-prefix=WAVES --implicit-check-not=tile.narrow

// A group's last tile loads only the boxes of a that have rows, and half a tile only one box of b.
// ROLES-DAG: gemm.argument = "a_map", tile.box_rows = 32
// ROLES-DAG: gemm.argument = "b_map", tile.box_rows = 128
// ROLES:     tile.pipe
// ROLES:     tile.for_each_work {{.*}} attributes {tile.halves}
// ROLES:       tile.mma
// ROLES:       } else {
// ROLES-NEXT:  tile.narrow 128
// ROLES:       tile.mma
// ROLES:     tile.commit %{{.*}} bytes 0

// A whole tile takes two instructions in a step and four boxes of the result, and half a tile half.
// WAVES:         \22rows\22:32
// WAVES:         tile.pipe
// WAVES-COUNT-2: tile.group_mma
// WAVES-NOT:     tile.group_mma
// WAVES-COUNT-4: tile.box_store
// WAVES-NOT:     tile.box_store
// WAVES:         tile.group_mma
// WAVES-NOT:     tile.group_mma
// WAVES-COUNT-2: tile.box_store
// WAVES-NOT:     tile.box_store
// WAVES-COUNT-4: tile.box_load
// WAVES:         tile.expect_bytes
// WAVES-COUNT-2: tile.box_load
// WAVES:         tile.expect_bytes
func.func @matmul(%a: memref<?x512xf8E4M3FN>, %b: memref<?x512x512xf8E4M3FN>, %offsets: memref<?xi32>,
                  %out: memref<?x512xbf16>) {
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      : memref<?x512xf8E4M3FN>, memref<?x512x512xf8E4M3FN>, memref<?x512xbf16>
  return
}
