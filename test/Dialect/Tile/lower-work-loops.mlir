// RUN: gemm-opt %s --tile-pipeline --tile-insert-waits --tile-lower-work | FileCheck %s

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 64x128xf8E4M3FN>
!acc = !tile.frag<acc, 64x64xf32>
!ring_a = !tile.ring<2 x !a, rows>
!ring_b = !tile.ring<2 x !b, rows>
!in = !tile.view<f8E4M3FN, rows>
!out = !tile.view<bf16, rows>
#walk = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = walk>

// With 5 steps and 2 slots, the next tile's copies start once the rings are free, before the store.
// CHECK-LABEL: @behind_the_loop
// CHECK:         scf.if
// CHECK-COUNT-2:   tile.copy {{.*}} ahead 0
// CHECK:         scf.while
// CHECK-NOT:       tile.copy
// CHECK:           scf.for
// CHECK-COUNT-2:     tile.copy {{.*}} ahead 1
// CHECK-NOT:       scf.for
// CHECK:           tile.wait_count copies 0 shared 0
// CHECK-NEXT:      tile.barrier <workgroup>
// CHECK-NEXT:      scf.if
// CHECK-COUNT-2:     tile.copy {{.*}} ahead 0
// CHECK:           tile.store <overwrite>
// CHECK-NOT:     tile.wait_count
// CHECK:         gpu.return
gpu.module @behind_the_loop attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %stride: i32, %m: i32, %grid: i32) kernel
      attributes {tile.config = #walk} {
    %one = arith.constant 1 : i32
    %length = arith.constant 640 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    tile.for_each_work <dense> m %m n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%stride) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%stride) : !in
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        tile.copy %a[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
        tile.copy %b[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
        %x = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
        %y = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
        %next = tile.mma %x, %y, %acc : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%stride) : !out
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// With 6, the last step already copies for it. So nothing waits for copies until the walk ends.
// CHECK-LABEL: @in_the_last_step
// CHECK:         scf.while
// CHECK:           %[[SUM:.*]] = scf.for {{.*}} to %c5_i32
// CHECK:           %[[NEXT_A:.*]] = tile.view
// CHECK:           %[[UNTIL:.*]] = arith.select
// CHECK:           scf.for %[[STEP:.*]] = %c5_i32{{.*}} to %c6_i32{{.*}} iter_args(%{{.*}} = %[[SUM]])
// CHECK:             %[[NEXT_STEP:.*]] = arith.subi %[[STEP]], %c6_i32
// CHECK:             tile.copy %[[NEXT_A]][0] step %[[NEXT_STEP]] ahead 1 until %[[UNTIL]]
// CHECK:           tile.wait_count shared 0
// CHECK-NOT:       tile.copy
// CHECK:           tile.store <overwrite>
// CHECK:         tile.wait_count copies 0
// CHECK-NEXT:    gpu.return
gpu.module @in_the_last_step attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %stride: i32, %m: i32, %grid: i32) kernel
      attributes {tile.config = #walk} {
    %one = arith.constant 1 : i32
    %length = arith.constant 768 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    tile.for_each_work <dense> m %m n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%stride) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%stride) : !in
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        tile.copy %a[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
        tile.copy %b[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
        %x = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
        %y = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
        %next = tile.mma %x, %y, %acc : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%stride) : !out
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// A staged store needs the rings' memory, so each tile starts its own copies.
// CHECK-LABEL: @staged_store
// CHECK-NOT:     tile.copy
// CHECK:         scf.while
// CHECK:           tile.copy
// CHECK:           scf.for
// CHECK:           tile.store <staged>
// CHECK-NEXT:      tile.barrier <workgroup>
gpu.module @staged_store attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %stride: i32, %m: i32, %grid: i32) kernel
      attributes {tile.config = #walk} {
    %one = arith.constant 1 : i32
    %length = arith.constant 768 : i32
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    tile.for_each_work <dense> m %m n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%stride) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%stride) : !in
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        tile.copy %a[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
        tile.copy %b[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
        %x = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
        %y = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
        %next = tile.mma %x, %y, %acc : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%stride) : !out
      tile.store <staged> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// A group's tile with at most 128 of its 256 rows takes all steps in a loop of half the multiplies.
// CHECK-LABEL: @empty_half
// CHECK:         %[[IS_TALL:.*]] = arith.cmpi sgt, %{{.*}}, %c128_i32
// CHECK:         %[[SPLIT:.*]] = arith.select %[[IS_TALL]], %[[END:.*]], %
// CHECK:         %[[FULL:.*]]:4 = scf.for {{.*}} to %[[SPLIT]]
// CHECK-COUNT-2:   tile.mma
// CHECK:         %[[HALF:.*]]:3 = scf.for %{{.*}} = %[[SPLIT]] to %[[END]]
// CHECK-NOT:       tile.read %{{.*}}[128]
// CHECK:           tile.mma
// CHECK-NOT:       tile.mma
// CHECK:         tile.store <overwrite> %[[HALF]]#0
// CHECK-NEXT:    tile.store <overwrite> %[[FULL]]#1
!upper = !tile.frag<a, 128x128xf8E4M3FN>
!tall_ring = !tile.ring<2 x !tile.frag<a, 256x128xf8E4M3FN>, rows>
!part = !tile.frag<acc, 128x64xf32>
gpu.module @empty_half attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %stride: i32, %m: i32, %count: i32) kernel
      attributes {tile.config = #tile.config<tile = [256, 64, 128], waves = [2, 2], schedule = lookahead>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 640 : i32
    %ring_a = tile.ring : !tall_ring
    %ring_b = tile.ring : !ring_b
    tile.for_each_work <group_offsets> m %m n 4096 k %length groups(%base, %count : i32) {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%stride) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%stride) : !in
      %zero = tile.zero : !part
      %sums:2 = scf.for %step = %begin to %end step %one iter_args(%acc0 = %zero, %acc1 = %zero) -> (!part, !part) : i32 {
        tile.copy %a[0] step %step ahead 0 until %end to %ring_a : !in, !tall_ring
        tile.copy %b[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
        %a0 = tile.read %ring_a[0] step %step ahead 0 : !tall_ring -> !upper
        %a1 = tile.read %ring_a[128] step %step ahead 0 : !tall_ring -> !upper
        %y = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
        %next0 = tile.mma %a0, %y, %acc0 : !upper, !b, !part
        %next1 = tile.mma %a1, %y, %acc1 : !upper, !b, !part
        scf.yield %next0, %next1 : !part, !part
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%stride) : !out
      tile.store <overwrite> %sums#0, %out[0, 0] : !part, !out
      tile.store <overwrite> %sums#1, %out[128, 0] : !part, !out
    }
    gpu.return
  }
}
