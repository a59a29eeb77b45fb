// DEFINE: %{convert} = --split-input-file --gemm-outline-kernels --convert-gemm-to-tile
// RUN: gemm-opt %s --gemm-select-config=target=gfx950 %{convert} > %t
// RUN: FileCheck %s < %t

// The nest is the same for both AMD chips.
// RUN: gemm-opt %s --gemm-select-config=target=gfx1250 %{convert} | diff - %t

// Every product becomes one loop nest: over the work items, and in each over the steps of K.
// CHECK-LABEL: @grouped
// CHECK:      tile.for_each_work <group_offsets> m %{{.*}} n 4096
// CHECK:        tile.locate
// CHECK:        %[[A:.*]] = tile.view %arg0[%{{.*}}] origin(%row, %k_origin) extent(%rows,
// CHECK:        %[[GROUP:.*]] = arith.extui %group : i32 to i64
// CHECK:        %[[OFFSET:.*]] = arith.muli %[[GROUP]]
// CHECK:        %[[B:.*]] = tile.view %arg1[%[[OFFSET]]] origin(%column, %k_origin) extent(%columns,
// CHECK:        scf.for %[[K:.*]] = %begin to %end
// CHECK-NEXT:     tile.load %[[A]][0, 0] step %[[K]] {{.*}} <a, 64x128xf8E4M3FN>
// CHECK-NEXT:     tile.load %[[B]][0, 0] step %[[K]] {{.*}} <b, 32x128xf8E4M3FN>
// CHECK-NEXT:     tile.mma {{.*}} a_scale{{.*}} b_scale
// CHECK:        tile.combine
// CHECK:          tile.store <overwrite>
func.func @grouped(%a: memref<?x7168xf8E4M3FN>, %b: memref<?x4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                   %offsets: memref<?xi32>, %scale: memref<f32>) {
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      a_scale <> (%scale : memref<f32>) b_scale <> (%scale : memref<f32>)
      {config = #tile.config<tile = [64, 32, 128], waves = [2, 2]>}
      : memref<?x7168xf8E4M3FN>, memref<?x4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}

// -----

// With atomics nothing is combined, and only a tile's first part sees the bias.
// CHECK-LABEL: @atomic
// CHECK-NOT: tile.combine
// CHECK:     %[[FIRST:.*]] = arith.cmpi eq, %begin
// CHECK-NOT: tile.combine
// CHECK:     %[[COLUMNS:.*]] = arith.select %[[FIRST]], %columns
// CHECK:     tile.view {{.*}} extent(%[[COLUMNS]],
// CHECK:     tile.store <atomic>
func.func @atomic(%a: memref<?x2880xf8E4M3FN>, %b: memref<512x2880xf4E2M1FN>, %out: memref<?x512xf32>,
                  %bias: memref<512xbf16>) {
  gemm.matmul %a, %b into %out bias(%bias : memref<512xbf16>)
      {config = #tile.config<tile = [64, 32, 128], waves = [2, 2], split = "stream-k-atomic">}
      : memref<?x2880xf8E4M3FN>, memref<512x2880xf4E2M1FN>, memref<?x512xf32>
  return
}
