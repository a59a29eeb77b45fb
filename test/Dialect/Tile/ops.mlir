// Every op prints as it parses, through text and through bytecode.
// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --emit-bytecode | gemm-opt | FileCheck %s

!acc = !tile.frag<acc, 64x32xf32>
!scale = !tile.frag<per_row, 64x128xf32, column_block = 0>

// CHECK-LABEL: @workgroup_level
func.func @workgroup_level(%p: !llvm.ptr<1>, %o: i64, %i: i32, %b: !tile.frag<b, 32x128xf4E2M1FN>, %s: !scale) {
  // CHECK: tile.for_each_work <group_offsets> m %arg2 n 4096 k %arg2 groups(%arg0, %arg2 : i64) workgroups %arg2 workspace(%arg0, %arg0) attributes {row_alignment = 16 : i32}
  tile.for_each_work <group_offsets> m %i n 4096 k %i groups(%p, %i : i64) workgroups %i
      workspace(%p, %p) attributes {row_alignment = 16 : i32} {
  ^bb0(%work: !tile.work):
    // CHECK: %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate
    %at:10 = tile.locate %work
    // CHECK: tile.view %arg0[%arg1] origin(%row, %k_origin) extent(%rows, %k) strides(%arg2) : !tile.view<f8E4M3FN, columns>
    %view = tile.view %p[%o] origin(%at#1, %at#6) extent(%at#2, %at#7) strides(%i) : !tile.view<f8E4M3FN, columns>
    // CHECK: tile.load %{{.*}}[64, 0] step %arg2 : <f8E4M3FN, columns> -> <a, 64x128xf8E4M3FN>
    %loaded = tile.load %view[64, 0] step %i : <f8E4M3FN, columns> -> <a, 64x128xf8E4M3FN>
    // CHECK: tile.ring at 256 : !tile.ring<3 x <a, 128x128xf8E4M3FN>, columns, tail = true>
    %ring = tile.ring at 256 : !tile.ring<3 x <a, 128x128xf8E4M3FN>, columns, tail = true>
    // CHECK: tile.copy %{{.*}}[0] step %arg2 ahead 2 until %end to
    tile.copy %view[0] step %i ahead 2 until %at#9 to %ring : <f8E4M3FN, columns>, <3 x <a, 128x128xf8E4M3FN>, columns, tail = true>
    // CHECK: tile.copy joined %
    tile.copy joined %view[0] step %i ahead 2 until %at#9 to %ring : <f8E4M3FN, columns>, <3 x <a, 128x128xf8E4M3FN>, columns, tail = true>
    // CHECK: tile.read %{{.*}}[64] step %arg2 ahead 1
    %a = tile.read %ring[64] step %i ahead 1 : <3 x <a, 128x128xf8E4M3FN>, columns, tail = true> -> <a, 64x128xf8E4M3FN>
    // CHECK: tile.zero : <acc, 64x32xf32>
    %zero = tile.zero : !acc
    // CHECK: tile.mma %{{.*}}, %arg3, %{{.*}} a_scale(%arg4 : {{.*}}) k_range [32, 64]
    %sum = tile.mma %a, %b, %zero a_scale(%s : !scale) k_range [32, 64] : <a, 64x128xf8E4M3FN>, <b, 32x128xf4E2M1FN>, !acc
    // CHECK: tile.combine
    tile.combine %work, %sum : !acc {
    ^bb0(%total: !acc):
      // CHECK: tile.scale %{{.*}} a_scale(%arg4 : {{.*}}) k 0
      %scaled = tile.scale %total a_scale(%s : !scale) k 0 : !acc
      // CHECK: tile.add
      %shifted = tile.add %scaled, %s : !acc, !scale
      // CHECK: skip %skip : !tile.view<bf16, rows, alignment = 4>
      %out = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) skip %at#3 : !tile.view<bf16, rows, alignment = 4>
      // CHECK: tile.store <accumulate> %{{.*}}[0, 32]
      tile.store <accumulate> %shifted, %out[0, 32] : !acc, <bf16, rows, alignment = 4>
    }
  }
  return
}

// CHECK-LABEL: @indexing
func.func @indexing(%p: !llvm.ptr<1>, %i: i32) {
  // CHECK: %group, %before = tile.group_scan %arg1 in %arg1
  %group, %before = tile.group_scan %i in %i {
  ^bb0(%g: i32):
    // CHECK: tile.index_load %arg0[%{{.*}}] : i64 -> i32
    %weight = tile.index_load %p[%g] : i64 -> i32
    // CHECK: tile.yield
    tile.yield %weight
  }
  // CHECK: tile.xcd_remap %arg1 in %before dies 8 run 32
  %tile = tile.xcd_remap %i in %before dies 8 run 32
  // CHECK: %row, %column = tile.tile_order %{{.*}} in %arg1, %arg1 band 4
  %row, %column = tile.tile_order %tile in %i, %i band 4
  // CHECK: tile.swizzle %row by %column bits [-1, 1, 0]
  %chunk = tile.swizzle %row by %column bits [-1, 1, 0]
  // CHECK: tile.arrive %arg0[%group] of %arg1
  %last = tile.arrive %p[%group] of %i
  return
}

// CHECK-LABEL: @wave_level
func.func @wave_level(%p: !llvm.ptr<1>, %o: i64, %i: i32, %c: i1, %a: vector<8xi32>, %acc: vector<4xf32>) {
  // CHECK-NEXT: tile.lane_id
  // CHECK-NEXT: tile.wave_id
  // CHECK-NEXT: tile.workgroup_id
  %lane = tile.lane_id
  %wave = tile.wave_id
  %workgroup = tile.workgroup_id
  // CHECK-NEXT: %[[BUFFER:.*]] = tile.buffer %arg0[%arg1] bound %arg2
  // CHECK-NEXT: %[[B:.*]] = tile.buffer_load %[[BUFFER]][%arg2] : vector<4xi32>
  // CHECK-NEXT: tile.buffer_store %arg5, %[[BUFFER]][%arg2] : vector<4xf32>
  // CHECK-NEXT: tile.buffer_load_lds %[[BUFFER]][%arg2, %arg2] to %arg2 size 16 {immediate = 1024 : i32}
  %buffer = tile.buffer %p[%o] bound %i
  %b = tile.buffer_load %buffer[%i] : vector<4xi32>
  tile.buffer_store %acc, %buffer[%i] : vector<4xf32>
  tile.buffer_load_lds %buffer[%i, %i] to %i size 16 {immediate = 1024 : i32}
  // CHECK-NEXT: tile.gather_lds %arg0[%arg1, %arg2] if %arg3 to %arg2 size 1
  // CHECK-NEXT: tile.tensor_copy %arg0[%arg1] stride %arg2 extent(%arg2, %arg2) shared %arg2 tile [64, 128] pad 16 multicast %arg2
  tile.gather_lds %p[%o, %i] if %c to %i size 1
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [64, 128] pad 16 multicast %i
  // CHECK-NEXT: tile [64, 128] pad 16 or [8, 2048, 0] by %arg2 if %arg3
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [64, 128] pad 16 or [8, 2048, 0] by %i if %c
  // CHECK-NEXT: tile.wait_count copies 3 tensors 2 shared 0
  // CHECK-NEXT: tile.barrier <late_half>
  // CHECK-NEXT: tile.fence
  // CHECK-NEXT: tile.priority 1
  tile.wait_count copies 3 tensors 2 shared 0
  tile.barrier <late_half>
  tile.fence
  tile.priority 1
  // CHECK-NEXT: %[[X:.*]] = tile.shared_read transposed %arg2 + 64 : vector<2xi32>
  // CHECK-NEXT: tile.shared_write %[[X]], %arg2 + 8 : vector<2xi32>
  %x = tile.shared_read transposed %i + 64 : vector<2xi32>
  tile.shared_write %x, %i + 8 : vector<2xi32>
  // CHECK-NEXT: tile.scaled_mma f8E5M2 %arg4, f4E2M1FN %[[B]], %arg5 scales(%arg2, %arg2) {b_byte = 3 : i32}
  %d = tile.scaled_mma f8E5M2 %a, f4E2M1FN %b, %acc scales(%i, %i) {b_byte = 3 : i32} : vector<8xi32>, vector<4xi32>, vector<4xf32>
  // CHECK-NEXT: tile.lane_swap %arg2, %arg2
  // CHECK-NEXT: tile.prefix_sum %arg2
  // CHECK-NEXT: tile.first_lane %arg3
  // CHECK-NEXT: tile.read_lane %arg2[%arg2]
  // CHECK-NEXT: tile.pin %arg2
  // CHECK-NEXT: tile.anchor %arg5 : vector<4xf32>
  %low, %high = tile.lane_swap %i, %i
  %sum = tile.prefix_sum %i
  %first = tile.first_lane %c
  %read = tile.read_lane %i[%i]
  %pinned = tile.pin %i
  %anchored = tile.anchor %acc : vector<4xf32>
  return
}
