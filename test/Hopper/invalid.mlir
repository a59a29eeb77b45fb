// RUN: gemm-opt %s --split-input-file --verify-diagnostics

func.func @f(%pipe: !tile.pipe) {
  // expected-error @+1 {{the pipe is the result of tile.pipe}}
  tile.release %pipe
  return
}

// -----

func.func @f() {
  %pipe = tile.pipe fillers 1
  // expected-error @+1 {{has both bytes and gathers; allowed: at most one}}
  tile.commit %pipe bytes 16 gathers
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{has count 100; allowed: a multiple of 8}}
  tile.registers 100
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %pipe = tile.pipe fillers 1
  %ring = tile.ring : !tile.ring<4 x <a, 128x128xf8E4M3FN>, rows>
  %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, rows>
  // expected-error @+1 {{allowed: rows with a tensor map, or scales that are not shuffled}}
  tile.fill %view step %i to %ring[%i] of %pipe : <f8E4M3FN, rows>, <4 x <a, 128x128xf8E4M3FN>, rows>
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %o: i64, %i: i32) {
  %pipe = tile.pipe fillers 1
  %ring = tile.ring : !tile.ring<4 x <a, 128x128xf8E4M3FN>, rows>
  %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E5M2, rows>
  // expected-error @+1 {{does not hold}}
  tile.fill %view step %i to %ring[%i] of %pipe : <f8E5M2, rows>, <4 x <a, 128x128xf8E4M3FN>, rows>
  return
}

// -----

func.func @f(%a: !tile.frag<a, 64x128xf8E4M3FN>, %i: i32) {
  // expected-error @+1 {{has a value of role a; allowed: acc}}
  tile.send %a to %i as %i : <a, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%b: !tile.frag<b, 64x128xf8E4M3FN>) {
  // expected-error @+1 {{has a value of role b; allowed: acc}}
  %sum = tile.collect %b : <b, 64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{has 6 results; allowed: a multiple of 4 up to 128}}
  %d = tile.group_mma f8E4M3FN %i, f8E4M3FN %i k 128 : vector<6xf32>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{has k 48; allowed: a multiple of 32}}
  %d = tile.group_mma f8E4M3FN %i, f8E4M3FN %i k 48 : vector<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{has width 20; allowed: a multiple of 8}}
  tile.narrow 20
  return
}

// -----

// expected-error @+1 {{has tile.halves = unit; allowed: no value, on a tile.for_each_work}}
func.func @f() attributes {tile.halves} {
  return
}
