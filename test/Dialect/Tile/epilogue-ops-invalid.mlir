// RUN: gemm-opt %s --split-input-file --verify-diagnostics

!acc = !tile.frag<acc, 64x128xf32>
!half = !tile.frag<acc, 64x64xf32>
!per_row = !tile.frag<per_row, 64x128xbf16, column_block = 0>
!in = !tile.view<f8E4M3FN, rows>
!ring = !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows>

// A map keeps the type of its first input, which is an accumulator.
func.func @map_changes_the_shape(%sums: !acc) {
  // expected-error @+1 {{needs '!tile.frag<acc, 64x64xf32>' as its first input}}
  %result = tile.map %sums : !acc {
  ^bb0(%x: f32):
    tile.element %x
  } -> !half
  return
}

func.func @map_of_factors(%weights: !per_row) {
  // expected-error @+1 {{has a result of role per_row; allowed: acc}}
  %result = tile.map %weights : !per_row {
  ^bb0(%x: f32):
    tile.element %x
  } -> !per_row
  return
}

// Each other input has a value for each element, row or column.
func.func @map_of_two_shapes(%sums: !acc, %other: !half) {
  // expected-error @+1 {{maps '!tile.frag<acc, 64x64xf32>'; allowed: '!tile.frag<acc, 64x128xf32>', or a value for each row or column with column_block = 0}}
  %result = tile.map %sums, %other : !acc, !half {
  ^bb0(%x: f32, %y: f32):
    tile.element %x
  } -> !acc
  return
}

func.func @map_of_too_few_columns(%sums: !acc, %shifts: !tile.frag<per_column, 64x128xf32, column_block = 0>) {
  // expected-error @+1 {{has 64 rows in an input; allowed: 128}}
  %result = tile.map %sums, %shifts : !acc, !tile.frag<per_column, 64x128xf32, column_block = 0> {
  ^bb0(%x: f32, %y: f32):
    tile.element %x
  } -> !acc
  return
}

func.func @map_of_scales_along_k(%sums: !acc, %scales: !tile.frag<per_row, 64x128xf32, column_block = 32>) {
  // expected-error @+1 {{maps '!tile.frag<per_row, 64x128xf32, column_block = 32>'; allowed: '!tile.frag<acc, 64x128xf32>', or a value for each row or column with column_block = 0}}
  %result = tile.map %sums, %scales : !acc, !tile.frag<per_row, 64x128xf32, column_block = 32> {
  ^bb0(%x: f32, %y: f32):
    tile.element %x
  } -> !acc
  return
}

// The body takes f32 values, is scalar arithmetic, and ends with tile.element.
func.func @body_takes_bf16(%sums: !acc, %weights: !per_row) {
  // expected-error @+1 {{has a body that takes ('f32', 'bf16'); allowed: ('f32', 'f32')}}
  %result = tile.map %sums, %weights : !acc, !per_row {
  ^bb0(%x: f32, %y: bf16):
    tile.element %x
  } -> !acc
  return
}

func.func @body_asks_for_its_lane(%sums: !acc) {
  %result = tile.map %sums : !acc {
  ^bb0(%x: f32):
    // expected-error @+1 {{is no scalar arithmetic; allowed: the ops of arith and math}}
    %lane = tile.lane_id
    tile.element %x
  } -> !acc
  return
}

func.func @body_ends_otherwise(%sums: !acc) {
  // expected-error @+1 {{must end its body with tile.element}}
  %result = tile.map %sums : !acc {
  ^bb0(%x: f32):
    llvm.unreachable
  } -> !acc
  return
}

func.func @element_alone(%x: f32) {
  // expected-error @+1 {{expects parent op 'tile.map'}}
  tile.element %x
}

// Pairing halves the columns of an accumulator, in whole runs.
func.func @pairs_of_factors(%weights: !per_row) {
  // expected-error @+1 {{has an input of role per_row; allowed: acc}}
  %gate, %up = tile.pair_columns %weights run 1 : !per_row -> !half
  return
}

func.func @pairs_as_factors(%sums: !acc) {
  // expected-error @+1 {{has results of role per_row; allowed: acc}}
  %gate, %up = tile.pair_columns %sums run 1 : !acc -> !per_row
  return
}

func.func @pairs_lose_rows(%sums: !acc) {
  // expected-error @+1 {{has 32 rows in each result; allowed: 64}}
  %gate, %up = tile.pair_columns %sums run 1 : !acc -> <acc, 32x64xf32>
  return
}

func.func @pairs_keep_the_width(%sums: !acc) {
  // expected-error @+1 {{has 256 columns in both results; allowed: 128}}
  %gate, %up = tile.pair_columns %sums run 1 : !acc -> !acc
  return
}

func.func @broken_run(%sums: !acc) {
  // expected-error @+1 {{has run 48; allowed: a divisor of 64}}
  %gate, %up = tile.pair_columns %sums run 48 : !acc -> !half
  return
}

// A reduction takes whole blocks of an accumulator, and scratch whose size is known.
func.func @broken_block(%sums: !acc, %i: i32) {
  // expected-error @+1 {{has block 48; allowed: a multiple of 16 that divides 128}}
  %amax = tile.reduce_blocks %sums block 48 columns %i : !acc
  return
}

func.func @reduces_factors(%weights: !per_row, %i: i32) {
  // expected-error @+1 {{has an input of role per_row; allowed: acc}}
  %amax = tile.reduce_blocks %weights block 32 columns %i : !per_row
  return
}

func.func @foreign_scratch(%sums: !acc, %i: i32) {
  // expected-error @+1 {{takes its scratch from elsewhere; allowed: the result of tile.scratch}}
  %amax = tile.reduce_blocks %sums block 32 columns %i scratch %i : !acc
  return
}

func.func @tiny_scratch() {
  // expected-error @+1 {{attribute 'bytes' failed to satisfy constraint: 32-bit signless integer attribute whose minimum value is 64 whose maximum value is 1048576}}
  %scratch = tile.scratch bytes 4
  return
}

// A gather takes rows that lie each on their own.
func.func @gathers_columns(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, columns>
  // expected-error @+1 {{gathers from '!tile.view<f8E4M3FN, columns>'; allowed: rows, or unshuffled scales that differ between rows}}
  %tokens = tile.gather_rows %view by %base[%i] count %i : i32, <f8E4M3FN, columns>
  return
}

func.func @gathers_tiles(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, tiled16>
  // expected-error @+1 {{gathers from '!tile.view<f8E4M3FN, tiled16>'; allowed: rows, or unshuffled scales that differ between rows}}
  %tokens = tile.gather_rows %view by %base[%i] count %i : i32, <f8E4M3FN, tiled16>
  return
}

func.func @gathers_one_scale(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i)
      : !tile.view<f32, strided, row_block = 0, column_block = 0>
  // expected-error @+1 {{gathers from '!tile.view<f32, strided, row_block = 0, column_block = 0>'; allowed: rows, or unshuffled scales that differ between rows}}
  %tokens = tile.gather_rows %view by %base[%i] count %i : i32, <f32, strided, row_block = 0, column_block = 0>
  return
}

// Runs of paired rows start where a copy can.
func.func @pairs_inside_a_tile(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, tiled16>
  // expected-error @+1 {{has distance 24 and run 16; allowed with tiled16 storage: multiples of 16 and of 16}}
  %both = tile.pair_rows %view distance 24 run 16 : <f8E4M3FN, tiled16>
  return
}

func.func @pairs_inside_shuffled_scales(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i)
      : !tile.view<f8E8M0FNU, n32k8, column_block = 32>
  // expected-error @+1 {{has distance 64 and run 16; allowed with n32k8 storage: multiples of 32 and of 32}}
  %both = tile.pair_rows %view distance 64 run 16 : <f8E8M0FNU, n32k8, column_block = 32>
  return
}

func.func @pairs_odd_runs(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  // expected-error @+1 {{has distance 7 and run 12; allowed with rows storage: multiples of 1 and of 8}}
  %both = tile.pair_rows %view distance 7 run 12 : !in
  return
}

// Rows are reordered once at the most.
func.func @gathers_pairs(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  %both = tile.pair_rows %view distance 2048 run 32 : !in
  // expected-error @+1 {{takes its view from elsewhere; allowed: the result of tile.view}}
  %tokens = tile.gather_rows %both by %base[%i] count %i : i32, !in
  return
}

func.func @pairs_gathered_rows(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  %tokens = tile.gather_rows %view by %base[%i] count %i : i32, !in
  // expected-error @+1 {{takes its view from elsewhere; allowed: the result of tile.view}}
  %both = tile.pair_rows %tokens distance 2048 run 32 : !in
  return
}

// A ring says in which order it holds its rows.
func.func @gathered_into_a_plain_ring(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  %tokens = tile.gather_rows %view by %base[%i] count %i : i32, !in
  %ring = tile.ring : !ring
  // expected-error @+1 {{copies gathered rows; allowed by the ring: plain}}
  tile.copy %tokens[0] step %i ahead 0 until %i to %ring : !in, !ring
  return
}

func.func @two_runs_into_a_plain_ring(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  %both = tile.pair_rows %view distance 2048 run 32 : !in
  %ring = tile.ring : !ring
  // expected-error @+1 {{copies paired rows; allowed by the ring: plain}}
  tile.copy %both[0] step %i ahead 0 until %i to %ring : !in, !ring
  return
}

// The up rows start inside a block of 128, so no 128 rows of the tile share a scale.
func.func @up_rows_inside_a_block(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i)
      : !tile.view<f32, strided, row_block = 128, column_block = 128>
  %both = tile.pair_rows %view distance 192 run 128 : <f32, strided, row_block = 128, column_block = 128>
  // expected-error @+1 {{has '!tile.frag<per_column, 256x128xf32, row_block = 128, column_block = 128>', which '!tile.view<f32, strided, row_block = 128, column_block = 128>' does not hold}}
  %scales = tile.load %both[0, 0] step %i : <f32, strided, row_block = 128, column_block = 128>
      -> <per_column, 256x128xf32, row_block = 128, column_block = 128>
  return
}

// A store cannot scatter.
func.func @scatters(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sums: !acc) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  %tokens = tile.gather_rows %view by %base[%i] count %i : i32, !in
  // expected-error @+1 {{takes its view from elsewhere; allowed: the result of tile.view}}
  tile.store <overwrite> %sums, %tokens[0, 0] : !acc, !in
  return
}

// Narrow results and their scales are only overwritten, and never loaded as sums.
func.func @adds_to_fp8(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sums: !acc) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  // expected-error @+1 {{has mode accumulate; allowed for '!tile.view<f8E4M3FN, rows>': overwrite}}
  tile.store <accumulate> %sums, %view[0, 0] : !acc, !in
  return
}

func.func @adds_to_scales(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sums: !acc) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i)
      : !tile.view<f32, strided, column_block = 128>
  // expected-error @+1 {{has mode atomic; allowed for '!tile.view<f32, strided, column_block = 128>': overwrite}}
  tile.store <atomic> %sums, %view[0, 0] : !acc, <f32, strided, column_block = 128>
  return
}

func.func @loads_fp8_sums(%base: !llvm.ptr<1>, %offset: i64, %i: i32) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
  // expected-error @+1 {{has '!tile.frag<acc, 64x128xf32>', which '!tile.view<f8E4M3FN, rows>' does not hold}}
  %sums = tile.load %view[0, 0] : !in -> !acc
  return
}

// Scales are stored for whole blocks of one row.
func.func @starts_inside_a_block(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sums: !acc) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i)
      : !tile.view<f32, strided, column_block = 128>
  // expected-error @+1 {{stores '!tile.frag<acc, 64x128xf32>' at column 64 of '!tile.view<f32, strided, column_block = 128>'; allowed for scales: whole blocks of one row}}
  tile.store <overwrite> %sums, %view[0, 64] : !acc, <f32, strided, column_block = 128>
  return
}

func.func @blocks_of_rows(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sums: !acc) {
  %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i, %i)
      : !tile.view<f32, strided, row_block = 128, column_block = 128>
  // expected-error @+1 {{stores '!tile.frag<acc, 64x128xf32>' at column 0 of '!tile.view<f32, strided, row_block = 128, column_block = 128>'; allowed for scales: whole blocks of one row}}
  tile.store <overwrite> %sums, %view[0, 0] : !acc, <f32, strided, row_block = 128, column_block = 128>
  return
}
