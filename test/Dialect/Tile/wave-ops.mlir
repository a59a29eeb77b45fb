// RUN: gemm-opt %s --split-input-file --verify-diagnostics | gemm-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @round_trip
func.func @round_trip(%p: !llvm.ptr<1>, %o: i64, %i: i32, %true: i1, %x: vector<4xf32>) {
  // CHECK: tile.lane_swap %arg2, %arg2{{$}}
  %a, %b = tile.lane_swap %i, %i
  // CHECK: tile.lane_swap %arg2, %arg2 distance 2
  %c, %d = tile.lane_swap %i, %i distance 2
  // CHECK: %[[WORD:.*]] = tile.pack %arg4 : vector<4xf32> as f8E4M3FN -> i32
  %word = tile.pack %x : vector<4xf32> as f8E4M3FN -> i32
  // CHECK: tile.unpack %[[WORD]] : i32 as f4E2M1FN -> vector<8xf32>
  %y = tile.unpack %word : i32 as f4E2M1FN -> vector<8xf32>
  // CHECK: %[[ZEROS:.*]] = tile.zeros
  %zeros = tile.zeros
  // CHECK: tile.gather_lds %[[ZEROS]]{{.*}} size 16 lane_first
  tile.gather_lds %zeros[%o, %i] if %true to %i size 16 lane_first
  // CHECK: tile [16, 128] pad 16 if %arg3 planes(%arg2, %arg2, %arg1)
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [16, 128] pad 16 if %true planes(%i, %i, %o)
  // CHECK: tile.barrier <multipliers>
  tile.barrier <multipliers>
  return
}

// -----

// Version 0.1 printed no sizes for the operands of planes.
// CHECK-LABEL: @fewer_segments
// CHECK: tile [16, 128] pad 0 if %arg3{{$}}
func.func @fewer_segments(%p: !llvm.ptr<1>, %o: i64, %i: i32, %true: i1) {
  "tile.tensor_copy"(%p, %o, %i, %i, %i, %i, %true) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 0, 0, 1>,
      pad = 0 : i32, tile_bytes = 128 : i32, tile_lines = 16 : i32}> : (!llvm.ptr<1>, i64, i32, i32, i32, i32, i1) -> ()
  return
}

// -----

// CHECK-LABEL: @parts_of_a_step
func.func @parts_of_a_step(%i: i32, %true: i1, %old: vector<8xf32>) {
  %pipe = tile.pipe fillers 1
  // CHECK: tile.wait_full %[[PIPE:.*]] if %arg1
  tile.wait_full %pipe if %true
  // CHECK: tile.current_slot %[[PIPE]]
  %slot = tile.current_slot %pipe
  // CHECK: %[[PENDING:.*]] = tile.group_mma_start {{.*}} : vector<8xf32> reusing %arg2 : vector<8xf32>
  %pending = tile.group_mma_start f8E4M3FN %i, f8E5M2 %i k 128 : vector<8xf32> reusing %old : vector<8xf32>
  // CHECK: tile.next_slot %[[PIPE]]
  tile.next_slot %pipe
  // CHECK: tile.group_mma_wait %[[PENDING]]
  %d = tile.group_mma_wait %pending : vector<8xf32>
  // CHECK: tile.release_previous %[[PIPE]] if %arg1
  tile.release_previous %pipe if %true
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{has distance 12; allowed: a power of two}}
  %a, %b = tile.lane_swap %i, %i distance 12
  return
}

// -----

func.func @f(%x: vector<8xf32>) {
  // expected-error @+1 {{has 8 elements of 'f8E5M2', which take 64 bits; allowed: 8 to 32 bits}}
  %word = tile.pack %x : vector<8xf32> as f8E5M2 -> i64
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{keeps 4 elements of 'f4E2M1FN' in 'i32'; allowed: i16}}
  %x = tile.unpack %i : i32 as f4E2M1FN -> vector<4xf32>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  // expected-error @+1 {{has 3 operands for planes; allowed: none, or all three for a load}}
  tile.tensor_copy store %p[%o] stride %i extent(%i, %i) shared %i tile [16, 128] pad 0 planes(%i, %i, %o)
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %none = arith.constant 0 : i32
  // expected-error @+1 {{has a tile of 0 planes; allowed: 1 to 65535}}
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [16, 128] pad 0 planes(%none, %i, %o)
  return
}

// -----

func.func @f(%i: i32) -> vector<8xf32> {
  // expected-error @+1 {{has a result that is not ready; allowed: one use, by a tile.group_mma_wait in the same block}}
  %pending = tile.group_mma_start f8E4M3FN %i, f8E4M3FN %i k 128 : vector<8xf32>
  return %pending : vector<8xf32>
}

// -----

func.func @f(%i: i32, %old: vector<4xf32>) {
  // expected-error @+1 {{reuses 'vector<4xf32>'; allowed: 'vector<8xf32>'}}
  %pending = tile.group_mma_start f8E4M3FN %i, f8E4M3FN %i k 128 : vector<8xf32> reusing %old : vector<4xf32>
  %d = tile.group_mma_wait %pending : vector<8xf32>
  return
}

// -----

func.func @f(%x: vector<8xf32>) {
  // expected-error @+1 {{waits for no product; allowed: the result of tile.group_mma_start}}
  %d = tile.group_mma_wait %x : vector<8xf32>
  return
}

// -----

// expected-error @+1 {{has tile.waves = 0 : i64; allowed: a number of waves, from 1}}
func.func private @f() attributes {tile.waves = 0}
