// RUN: gemm-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{the shape is 24x128; allowed: multiples of 16 and of 128}}
func.func private @f(!tile.frag<a, 24x128xf8E4M3FN>)

// -----

// expected-error @+1 {{allowed for acc: f32}}
func.func private @f(!tile.frag<acc, 16x16xbf16>)

// -----

// expected-error @+1 {{column_block is 48; allowed: 0, 32, 64 or 128}}
func.func private @f(!tile.view<f32, strided, row_block = 1, column_block = 48>)

// -----

// expected-error @+1 {{f4E2M1FN unless stored by columns}}
func.func private @f(!tile.view<f4E2M1FN, columns>)

// -----

// expected-error @+1 {{allowed with n32k8 storage}}
func.func private @f(!tile.view<f32, n32k8, column_block = 32>)

// -----

// expected-error @+1 {{allowed with words storage}}
func.func private @f(!tile.ring<2 x <per_row, 16x128xf8E8M0FNU, column_block = 128>, words>)

// -----

// expected-error @+1 {{the depth is 0}}
func.func private @f(!tile.ring<0 x <a, 64x128xf8E4M3FN>, rows>)

// -----

// expected-error @+1 {{target is 'gfx90a'}}
gpu.module @m attributes {tile.target = "gfx90a"} {}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  // expected-error @+1 {{has 1 strides; allowed: 2}}
  %v = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f32, strided, column_block = 0>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %v = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, rows>
  // expected-error @+1 {{needs a step}}
  %a = tile.load %v[0, 0] : <f8E4M3FN, rows> -> <a, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %v = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E5M2, rows>
  // expected-error @+1 {{does not hold}}
  %a = tile.load %v[0, 0] step %i : <f8E5M2, rows> -> <a, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%v: !tile.view<f32, rows>) {
  // expected-error @+1 {{takes its view from elsewhere}}
  %x = tile.load %v[0, 0] : <f32, rows> -> <acc, 64x32xf32>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32, %x: !tile.frag<acc, 64x32xf32>) {
  %v = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<bf16, rows>
  // expected-error @+1 {{adds atomically to 'bf16'; allowed: f32}}
  tile.store <atomic> %x, %v[0, 0] : <acc, 64x32xf32>, <bf16, rows>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %v = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, columns>
  %r = tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
  // expected-error @+1 {{copies from columns storage; allowed by the ring: rows}}
  tile.copy %v[0] step %i ahead 0 until %i to %r : <f8E4M3FN, columns>, <2 x <a, 64x128xf8E4M3FN>, rows>
  return
}

// -----

func.func @f(%i: i32) {
  %r = tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
  // expected-error @+1 {{reads rows 64 to 128}}
  %a = tile.read %r[64] step %i ahead 0 : <2 x <a, 64x128xf8E4M3FN>, rows> -> <a, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{has a result of role a; allowed: acc}}
  %z = tile.zero : <a, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%a: !tile.frag<a, 64x128xf8E4M3FN>, %b: !tile.frag<b, 32x128xf8E4M3FN>, %c: !tile.frag<acc, 64x64xf32>) {
  // expected-error @+1 {{has 64 columns in acc; allowed: 32}}
  %d = tile.mma %a, %b, %c : <a, 64x128xf8E4M3FN>, <b, 32x128xf8E4M3FN>, <acc, 64x64xf32>
  return
}

// -----

func.func @f(%a: !tile.frag<a, 64x128xf8E4M3FN>, %b: !tile.frag<b, 32x128xf8E4M3FN>, %c: !tile.frag<acc, 64x32xf32>) {
  // expected-error @+1 {{has k_range [0, 48]}}
  %d = tile.mma %a, %b, %c k_range [0, 48] : <a, 64x128xf8E4M3FN>, <b, 32x128xf8E4M3FN>, <acc, 64x32xf32>
  return
}

// -----

func.func @f(%x: !tile.frag<acc, 64x32xf32>) {
  // expected-error @+1 {{needs a_scale or b_scale}}
  %y = tile.scale %x k 0 : <acc, 64x32xf32>
  return
}

// -----

func.func @f(%x: !tile.frag<acc, 64x32xf32>, %a: !tile.frag<a, 64x128xf8E4M3FN>) {
  // expected-error @+1 {{or a value for each row or column}}
  %y = tile.add %x, %a : <acc, 64x32xf32>, <a, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{of kind masked_m needs groups}}
  tile.for_each_work <masked_m> m %i n 64 k %i {
  ^bb0(%w: !tile.work):
  }
  return
}

// -----

func.func @f(%w: !tile.work) {
  // expected-error @+1 {{takes its work item from elsewhere}}
  %r:10 = tile.locate %w
  return
}

// -----

func.func @f(%w: !tile.work, %x: !tile.frag<acc, 64x32xf32>) {
  // expected-error @+1 {{cannot hold a barrier}}
  tile.combine %w, %x : !tile.frag<acc, 64x32xf32> {
  ^bb0(%s: !tile.frag<acc, 64x32xf32>):
    tile.barrier <workgroup>
  }
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{has a body that takes ('i64'); allowed: ('i32')}}
  %g, %b = tile.group_scan %i in %i {
  ^bb0(%x: i64):
    tile.yield %i
  }
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{expects parent op 'tile.group_scan'}}
  tile.yield %i
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  // expected-error @+1 {{gives 'i64'; allowed from 'i32': i32}}
  %x = tile.index_load %p[%i] : i32 -> i64
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{minimum value is 1}}
  %x = tile.xcd_remap %i in %i dies 0 run 32
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{minimum value is 1}}
  %x, %y = tile.tile_order %i in %i, %i band 0
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a count}}
  tile.wait_count
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{maximum value is 3}}
  tile.priority 4
  return
}

// -----

func.func @f(%b: !tile.buffer, %i: i32) {
  // expected-error @+1 {{1, 2, 4, 8 or 16 bytes}}
  %x = tile.buffer_load %b[%i] : vector<8xi32>
  return
}

// -----

func.func @f(%b: !tile.buffer, %i: i32, %x: bf16) {
  // expected-error @+1 {{adds 'bf16' atomically}}
  tile.buffer_store atomic_add %x, %b[%i] : bf16
  return
}

// -----

func.func @f(%b: !tile.buffer, %i: i32) {
  // expected-error @+1 {{has size 8; allowed: 1, 2, 4, 16}}
  tile.buffer_load_lds %b[%i, %i] to %i size 8
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32, %c: i1) {
  // expected-error @+1 {{has size 2; allowed: 1, 4, 8, 16}}
  tile.gather_lds %p[%o, %i] if %c to %i size 2
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  // expected-error @+1 {{pads lines of 96 bytes}}
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [8, 96] pad 16
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{allowed: vector<2xi32>}}
  %x = tile.shared_read transposed %i + 0 : vector<4xi32>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{has bits [0, 99]}}
  %x = tile.swizzle %i by %i bits [0, 99]
  return
}

// -----

func.func @f(%a: vector<8xi32>, %c: vector<4xf32>) {
  // expected-error @+1 {{has 8 registers in b; allowed for 'f4E2M1FN': 4}}
  %d = tile.scaled_mma f8E4M3FN %a, f4E2M1FN %a, %c : vector<8xi32>, vector<8xi32>, vector<4xf32>
  return
}

// -----

func.func @f(%a: vector<16xi32>, %c: vector<16xf32>) {
  // expected-error @+1 {{has 16 accumulators a lane; allowed: 4 or 8, or 16 for two FP4 operands}}
  %d = tile.scaled_mma f8E4M3FN %a, f4E2M1FN %a, %c : vector<16xi32>, vector<16xi32>, vector<16xf32>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  // expected-error @+1 {{with lines, bytes and pad for each tile}}
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [8, 128] pad 0 or [8, 128] by %i
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  // expected-error @+1 {{has a tile of 0 lines of 128 bytes}}
  tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [8, 128] pad 0 or [0, 128, 0] by %i
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %v = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, rows>
  %r = tile.ring : !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
  tile.copy %v[0] step %i ahead 0 until %i to %r : <f8E4M3FN, rows>, <2 x <a, 64x128xf8E4M3FN>, rows>
  // expected-error @+1 {{is joined; allowed: right behind a copy with the same step}}
  tile.copy joined %v[0] step %i ahead 1 until %i to %r : <f8E4M3FN, rows>, <2 x <a, 64x128xf8E4M3FN>, rows>
  return
}

// -----

// expected-error @+1 {{whole_row is 513; allowed: 0 to 512}}
func.func private @f(!tile.ring<2 x <per_row, 16x128xf8E8M0FNU, column_block = 32>, words, whole_row = 513>)

// -----

// expected-error @+1 {{from rows storage; allowed: scales of one byte for each row, neither shuffled nor gathered}}
func.func private @f(!tile.ring<2 x <a, 64x128xf8E4M3FN>, rows, whole_row = 90>)
