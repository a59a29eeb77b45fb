// RUN: gemm-opt %s --split-input-file --tile-assign-roles | FileCheck %s --implicit-check-not=tile.copy \
// RUN:   --implicit-check-not=tile.registers --implicit-check-not=tile.barrier

!a = !tile.frag<a, 256x128xf8E4M3FN>
!b = !tile.frag<b, 128x128xf8E4M3FN>
!a_scale = !tile.frag<per_row, 256x128xf32, column_block = 128>
!b_scale = !tile.frag<per_column, 128x128xf32, column_block = 128>
!acc = !tile.frag<acc, 256x128xf32>
!ring_a = !tile.ring<4 x !a, rows>
!ring_b = !tile.ring<4 x !b, rows>
!ring_a_scale = !tile.ring<4 x !a_scale, strided>
!ring_b_scale = !tile.ring<4 x !b_scale, strided>
!in = !tile.view<f8E4M3FN, rows>
!scales = !tile.view<f32, strided, column_block = 128>
!out = !tile.view<bf16, rows>

// The warp groups multiply, one warp copies operands and one scales, each in a work loop of its own.
// CHECK-LABEL: @three_roles
// CHECK:         %[[PIPE:.*]] = tile.pipe fillers 33 maps(%arg3, %arg4, %arg5)
// CHECK:           tile.registers take 232
// CHECK:           tile.for_each_work
// CHECK:             %[[SLOT:.*]] = tile.await %[[PIPE]]
// CHECK-COUNT-4:     tile.read {{.*}} step %[[SLOT]]
// CHECK:             tile.mma
// CHECK:             tile.release %[[PIPE]]
// CHECK:             tile.store <staged>
// CHECK:           tile.wait_count tensors 0
// CHECK-NEXT:    } else {
// CHECK-NEXT:      tile.registers 40
// CHECK:           tile.for_each_work
// CHECK:             tile.acquire %[[PIPE]]
// CHECK-COUNT-2:     tile.fill {{.*}} <f8E4M3FN, rows>
// CHECK-NEXT:        tile.commit %[[PIPE]] bytes 49152
// CHECK:           tile.start_next_kernel
// A workgroup of a cluster ends only once each slot has been released.
// CHECK:           %[[SLOTS:.*]] = arith.constant 4
// CHECK:           scf.for {{.*}} to %[[SLOTS]]
// CHECK-NEXT:        tile.acquire %[[PIPE]]
// CHECK-NEXT:        tile.commit %[[PIPE]] bytes 0
// CHECK:           tile.for_each_work
// CHECK:             tile.acquire %[[PIPE]]
// CHECK-COUNT-2:     tile.fill {{.*}} <f32, strided
// CHECK-NEXT:        tile.commit %[[PIPE]] gathers
gpu.module @three_roles attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %a_map: !tile.tensor_map, %b_map: !tile.tensor_map, %out_map: !tile.tensor_map) kernel attributes {
      tile.config = #tile.config<tile = [256, 128, 128], waves = [8, 1], buffers = 4, schedule = roles, cluster_n = 2>} {
    %ring_a = tile.ring : !ring_a
    %ring_b = tile.ring : !ring_b
    %ring_a_scale = tile.ring : !ring_a_scale
    %ring_b_scale = tile.ring : !ring_b_scale
    %one = arith.constant 1 : i32
    %view_a = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %a_map[%i] : !in
    %view_b = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %b_map[%i] : !in
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %out_map[%i] : !out
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    tile.for_each_work <dense> m %i n 4096 k %i workgroups %i {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
        tile.copy %view_a[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
        tile.copy %view_b[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
        tile.copy %scales[0] step %step ahead 0 until %end to %ring_a_scale : !scales, !ring_a_scale
        tile.copy %scales[0] step %step ahead 0 until %end to %ring_b_scale : !scales, !ring_b_scale
        %a = tile.read %ring_a[0] step %step ahead 0 : !ring_a -> !a
        %b = tile.read %ring_b[0] step %step ahead 0 : !ring_b -> !b
        %a_scale = tile.read %ring_a_scale[0] step %step ahead 0 : !ring_a_scale -> !a_scale
        %b_scale = tile.read %ring_b_scale[0] step %step ahead 0 : !ring_b_scale -> !b_scale
        %product = tile.mma %a, %b, %zero : !a, !b, !acc
        %scaled = tile.scale %product a_scale(%a_scale : !a_scale) b_scale(%b_scale : !b_scale) k 0 : !acc
        %next = tile.add %scaled, %acc : !acc, !acc
        scf.yield %next : !acc
      }
      tile.store <staged> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// -----

!acc = !tile.frag<acc, 64x64xf32>
!scale = !tile.frag<per_row, 64x128xf32, column_block = 0>
!ring_a = !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
!ring_b = !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows>
!gathered_ring = !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows, order = gathered>
!in = !tile.view<f8E4M3FN, rows>
!scales = !tile.view<f32, strided, column_block = 0>

// One warp group needs no registers from others, and the epilogue's scales are loaded before the loop.
// CHECK-LABEL: @one_warp_group
// CHECK: tile.pipe fillers 1
// CHECK: %[[SCALE:.*]] = tile.load
// CHECK: scf.for
// CHECK: tile.combine
// CHECK:   tile.scale {{.*}} a_scale(%[[SCALE]]
gpu.module @one_warp_group attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %map: !tile.tensor_map) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %ring_a = tile.ring : !ring_a
    %one = arith.constant 1 : i32
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %map[%i] : !in
    %scales = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i) : !scales
    tile.for_each_work <dense> m %i n 64 k %i workgroups %i {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      scf.for %step = %begin to %end step %one : i32 {
        tile.copy %in[0] step %step ahead 0 until %end to %ring_a : !in, !ring_a
      }
      %partial = tile.zero : !acc
      tile.combine %work, %partial : !acc {
      ^bb0(%sum: !acc):
        %scale = tile.load %scales[0, 0] : !scales -> !scale
        %scaled = tile.scale %sum a_scale(%scale : !scale) k 0 : !acc
      }
    }
    gpu.return
  }
}

// TMA cannot gather, so two more warps copy the rows of a, and each of their 64 lanes reports.
// CHECK-LABEL: @gathered_rows
// CHECK:      tile.waves = 8
// CHECK:      %[[TOKENS:.*]] = tile.gather_rows
// CHECK:      %[[PIPE:.*]] = tile.pipe fillers 65
// CHECK:      } else {
// CHECK:        tile.fill {{.*}} <b, 64x128x
// CHECK-NEXT:   tile.commit %[[PIPE]] bytes 8192
// CHECK:        tile.fill %[[TOKENS]] {{.*}} order = gathered>
// CHECK-NEXT:   tile.commit %[[PIPE]] gathers
gpu.module @gathered_rows attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %index: !llvm.ptr<1>, %map: !tile.tensor_map) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %ring_a = tile.ring : !gathered_ring
    %ring_b = tile.ring : !ring_b
    %one = arith.constant 1 : i32
    %all = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %tokens = tile.gather_rows %all by %index[%i] count %i : i32, !in
    %weights = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %map[%i] : !in
    tile.for_each_work <dense> m %i n 64 k %i workgroups %i {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      scf.for %step = %begin to %end step %one : i32 {
        tile.copy %tokens[0] step %step ahead 0 until %end to %ring_a : !in, !gathered_ring
        tile.copy %weights[0] step %step ahead 0 until %end to %ring_b : !in, !ring_b
      }
    }
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x <a, 128x128xf8E4M3FN>, rows>
!in = !tile.view<f8E4M3FN, rows>

// A warp group that has no row of a group's last tile only gives back the slots.
// CHECK-LABEL: @idle_warp_group
// CHECK:      tile.registers take 232
// CHECK:      %{{.*}}, %{{.*}}, %[[ROWS:[a-z_]+]], %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} = tile.locate
// CHECK:      %[[HAS_ROWS:.*]] = arith.cmpi slt, %{{.*}}, %[[ROWS]]
// CHECK-NEXT: scf.if %[[HAS_ROWS]]
// CHECK:        tile.read
// CHECK:      } else {
// CHECK:        scf.for
// CHECK-NEXT:     tile.await
// CHECK-NEXT:     tile.release
// CHECK:      tile.registers 40
gpu.module @idle_warp_group attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %map: !tile.tensor_map) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [8, 1], schedule = roles>} {
    %ring = tile.ring : !ring
    %one = arith.constant 1 : i32
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %map[%i] : !in
    tile.for_each_work <group_offsets> m %i n 64 k %i groups(%base, %i : i32) workgroups %i {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      scf.for %step = %begin to %end step %one : i32 {
        tile.copy %in[0] step %step ahead 0 until %end to %ring : !in, !ring
        %a = tile.read %ring[0] step %step ahead 0 : !ring -> !tile.frag<a, 128x128xf8E4M3FN>
      }
    }
    gpu.return
  }
}
