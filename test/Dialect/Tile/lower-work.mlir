// RUN: gemm-opt %s --tile-lower-work | FileCheck %s --implicit-check-not=tile.for_each_work \
// RUN:   --implicit-check-not=tile.locate --implicit-check-not=tile.combine --implicit-check-not=tile.arrive

!acc = !tile.frag<acc, 64x64xf32>
!out = !tile.view<bf16, rows>

// With a workgroup for each tile, scans count the tiles and find the group, and nothing is combined.
// CHECK-LABEL: @tiles
// CHECK: tile.group_scan unclamped %c-1_i32
// CHECK: tile.xcd_remap {{.*}} dies 8 run 32
// CHECK: tile.group_scan
// CHECK: scf.if
// CHECK:   tile.tile_order
// CHECK:   tile.zero
// CHECK:   tile.store <overwrite> {{.*}} <bf16, rows>
gpu.module @tiles attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %m: i32, %offsets: !llvm.ptr<1>, %groups: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %length = arith.constant 7168 : i32
    tile.for_each_work <group_offsets> m %m n 4096 k %length groups(%offsets, %groups : i32) {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %partial = tile.zero : !acc
      tile.combine %work, %partial : !acc {
      ^bb0(%sum: !acc):
        %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%i) : !out
        tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
      }
    }
    gpu.return
  }
}

// Under split-K each part stores its sum, and the last to arrive adds them up.
// CHECK-LABEL: @split_k
// CHECK-NOT:     tile.group_scan
// CHECK:         tile.store <overwrite> {{.*}} <f32, rows>
// CHECK:         %[[LAST:.*]] = tile.arrive {{.*}} of %c3_i32
// CHECK-NEXT:    scf.if %[[LAST]]
// CHECK-COUNT-3:   tile.load {{.*}} <f32, rows> -> <acc
// CHECK:           tile.store <overwrite> {{.*}} <bf16, rows>
gpu.module @split_k attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %m: i32, %counters: !llvm.ptr<1>, %partials: !llvm.ptr<1>) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = "split-k", parts = 3>} {
    %length = arith.constant 7168 : i32
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.for_each_work <dense> m %m n 4096 k %length workspace(%counters, %partials) {
    ^bb0(%work: !tile.work):
      %partial = tile.zero : !acc
      tile.combine %work, %partial : !acc {
      ^bb0(%sum: !acc):
        tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
      }
    }
    gpu.return
  }
}

// Under stream-K, a tile that one workgroup has to itself skips the workspace.
// CHECK-LABEL: @stream_k
// CHECK:      scf.while
// CHECK:        tile.group_scan
// CHECK:        tile.barrier <cluster>
// CHECK:        tile.zero
// CHECK:          tile.store <staged>
// CHECK-NEXT:   } else {
// CHECK:          tile.arrive
// CHECK:          tile.store <staged>
// CHECK:        tile.barrier <workgroup>
gpu.module @stream_k attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %m: i32, %offsets: !llvm.ptr<1>, %groups: i32, %grid: i32, %scratch: !llvm.ptr<1>) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = "stream-k", cluster_m = 2>} {
    %length = arith.constant 7168 : i32
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.for_each_work <group_offsets> m %m n 4096 k %length groups(%offsets, %groups : i32)
        workgroups %grid workspace(%scratch, %scratch) {
    ^bb0(%work: !tile.work):
      %partial = tile.zero : !acc
      tile.combine %work, %partial : !acc {
      ^bb0(%sum: !acc):
        tile.store <staged> %sum, %out[0, 0] : !acc, !out
      }
    }
    gpu.return
  }
}

// A walk counts its tiles once, and keeps the next tile's copies off the staged stores.
// CHECK-LABEL: @walk
// CHECK:      tile.group_scan %c-1_i32
// CHECK:      scf.while
// CHECK:        tile.xcd_remap
// CHECK:        tile.group_scan
// CHECK:        tile.store <staged>
// CHECK-NEXT:   tile.barrier <workgroup>
gpu.module @walk attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %m: i32, %offsets: !llvm.ptr<1>, %groups: i32, %grid: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = walk>} {
    %length = arith.constant 7168 : i32
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.for_each_work <group_offsets> m %m n 4096 k %length groups(%offsets, %groups : i32) workgroups %grid {
    ^bb0(%work: !tile.work):
      %partial = tile.zero : !acc
      tile.combine %work, %partial : !acc {
      ^bb0(%sum: !acc):
        tile.store <staged> %sum, %out[0, 0] : !acc, !out
      }
    }
    gpu.return
  }
}

// On a chip with one die, a walk counts nothing, and each scan goes on from the last tile's group.
// CHECK-LABEL: @resumed_walk
// CHECK-NOT:  tile.group_scan
// CHECK:      scf.while
// CHECK:      ^bb0(%[[TILE:.*]]: i32, %[[GROUP:.*]]: i32, %[[BEFORE:.*]]: i32):
// CHECK-NEXT:   %[[TARGET:.*]] = arith.subi %[[TILE]], %[[BEFORE]]
// CHECK-NEXT:   %[[LEFT:.*]] = arith.subi %{{.*}}, %[[GROUP]]
// CHECK-NEXT:   tile.group_scan %[[TARGET]] in %[[LEFT]]
gpu.module @resumed_walk attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%m: i32, %offsets: !llvm.ptr<1>, %groups: i32, %grid: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %length = arith.constant 256 : i32
    tile.for_each_work <group_offsets> m %m n 4096 k %length groups(%offsets, %groups : i32) workgroups %grid {
    ^bb0(%work: !tile.work):
      %zero = tile.zero : !acc
    }
    gpu.return
  }
}
