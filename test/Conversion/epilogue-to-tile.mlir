// RUN: gemm-opt %s --split-input-file --gemm-outline-kernels --convert-gemm-to-tile | FileCheck %s

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// A region becomes a map behind the bias, and each input is loaded by the axes that it varies along.
// CHECK-LABEL: @region
// CHECK:      tile.combine
// CHECK:      %[[BIASED:.*]] = tile.add
// CHECK:      %[[GAIN:.*]] = tile.load {{.*}} -> <per_row, 64x128xf32, row_block = 0, column_block = 0>
// CHECK:      %[[WEIGHT:.*]] = tile.load {{.*}} -> <per_row, 64x128xf32, column_block = 0>
// CHECK:      %[[SHIFT:.*]] = tile.load {{.*}} -> <per_column, 128x128xbf16, column_block = 0>
// CHECK:      %[[RESIDUAL:.*]] = tile.load {{.*}} -> <acc, 64x128xf32>
// CHECK-NEXT: %[[VALUES:.*]] = tile.map %[[BIASED]], %[[GAIN]], %[[WEIGHT]], %[[SHIFT]], %[[RESIDUAL]] :
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[G:.*]]: f32, %[[W:.*]]: f32, %[[S:.*]]: f32, %[[R:.*]]: f32):
// CHECK-NEXT:   %[[GAINED:.*]] = math.fma %[[X]], %[[G]], %[[S]]
// CHECK-NEXT:   %[[Y:.*]] = math.fma %[[GAINED]], %[[W]], %[[R]]
// CHECK-NEXT:   tile.element %[[Y]]
// CHECK:      tile.store <overwrite> %[[VALUES]]
func.func @region(%a: !a, %b: !b, %out: !out, %bias: memref<256xf32>, %gain: memref<f32>,
                  %weight: memref<?x1xf32>, %shift: memref<256xbf16>, %residual: !out) {
  gemm.matmul %a, %b into %out bias(%bias : memref<256xf32>)
      with(gain = %gain : memref<f32>, weight = %weight : memref<?x1xf32>,
           shift = %shift : memref<256xbf16>, residual = %residual : !out)
      {config = #config} : !a, !b, !out epilogue {
  ^bb0(%x: f32, %g: f32, %w: f32, %s: f32, %r: f32):
    %gained = math.fma %x, %g, %s : f32
    %y = math.fma %gained, %w, %r : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// The activation comes first, then the region, and only then is out added.
// CHECK-LABEL: @activation_then_region
// CHECK:      %[[ACTIVE:.*]] = tile.map
// CHECK:        arith.maximumf
// CHECK:      %[[VALUES:.*]] = tile.map %[[ACTIVE]] :
// CHECK:        math.tanh
// CHECK:      tile.store <accumulate> %[[VALUES]]
func.func @activation_then_region(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out {accumulate, activation = #gemm.activation<"relu2">, config = #config}
      : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %y = math.tanh %x : f32
    gemm.yield %y : f32
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!half = memref<?x128xbf16>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// In halves, a tile takes 64 gate rows of b and their up rows, and so do its bias and its scales.
// CHECK-LABEL: @halves
// CHECK:      %[[FIRST:.*]] = arith.divui %column, %c2_i32
// CHECK:      %[[GATES:.*]] = tile.view %arg1[%{{.*}}] origin(%[[FIRST]], %k_origin)
// CHECK-NEXT: %[[BOTH:.*]] = tile.pair_rows %[[GATES]] distance 128 run 64 : <f8E4M3FN, rows>
// CHECK:      tile.pair_rows {{.*}} distance 128 run 64 : <f32, strided
// CHECK:      tile.load %[[BOTH]][0, 0] step
// CHECK:      tile.combine
// CHECK:      tile.pair_rows {{.*}} distance 128 run 64 : <f32, strided
// CHECK:      %[[BIASED:.*]] = tile.add
// CHECK-NEXT: %gate, %up = tile.pair_columns %[[BIASED]] run 64 : <acc, 64x128xf32> -> <acc, 64x64xf32>
// CHECK-NEXT: %[[VALUES:.*]] = tile.map %gate, %up
// CHECK:        math.exp
// CHECK:      %[[COLUMN:.*]] = arith.divui %column, %c2_i32
// CHECK:      %[[COLUMNS:.*]] = arith.divui %columns, %c2_i32
// CHECK:      %[[OUT:.*]] = tile.view {{.*}} origin(%row, %[[COLUMN]]) extent(%rows, %[[COLUMNS]])
// CHECK-NEXT: tile.store <overwrite> %[[VALUES]], %[[OUT]][0, 0] : <acc, 64x64xf32>
func.func @halves(%a: !a, %b: !b, %out: !half, %scale: memref<256x1xf32>, %bias: memref<256xf32>) {
  gemm.matmul %a, %b into %out
      b_scale <rows = 1> (%scale : memref<256x1xf32>) bias(%bias : memref<256xf32>)
      {activation = #gemm.activation<"silu">, config = #config} : !a, !b, !half
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!half = memref<?x128xbf16>
#config = #tile.config<tile = [64, 256, 128], waves = [4, 2], schedule = roles>

// On sm_90a each of two warp groups has 128 consecutive rows of b, so the runs are of 64.
// CHECK-LABEL: @halves_in_warp_groups
// CHECK: tile.pair_rows {{.*}} distance 128 run 64
// CHECK: tile.pair_columns {{.*}} run 64 : <acc, 64x256xf32> -> <acc, 64x128xf32>
func.func @halves_in_warp_groups(%a: !a, %b: !b, %out: !half) {
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">, config = #config} : !a, !b, !half
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!half = memref<?x128xbf16>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// Interleaved rows are copied as they lie, and a limit caps the gate and clamps the up value.
// CHECK-LABEL: @interleaved
// CHECK-NOT:  tile.pair_rows
// CHECK:      %gate, %up = tile.pair_columns {{.*}} run 1 :
// CHECK-NEXT: tile.map %gate, %up
// CHECK-NEXT: ^bb0(%[[GATE:.*]]: f32, %[[UP:.*]]: f32):
// CHECK-NEXT:   %[[HIGHEST:.*]] = arith.constant 7.0
// CHECK-NEXT:   %[[LOWEST:.*]] = arith.constant -7.0
// CHECK-NEXT:   arith.minimumf %[[GATE]], %[[HIGHEST]]
// CHECK-NEXT:   %[[CAPPED:.*]] = arith.minimumf %[[UP]], %[[HIGHEST]]
// CHECK-NEXT:   arith.maximumf %[[CAPPED]], %[[LOWEST]]
// CHECK-NEXT:   arith.constant 1.5
func.func @interleaved(%a: !a, %b: !b, %out: !half) {
  gemm.matmul %a, %b into %out
      {activation = #gemm.activation<"swiglu_oai", alpha = 1.5>, gate_up_order = #gemm.gate_up_order<interleaved>,
       config = #config}
      : !a, !b, !half
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!fp8 = memref<?x256xf8E4M3FN>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// A quantised result is divided by a scale from its block's amax, which two waves here find through scratch.
// CHECK-LABEL: @block_in_two_waves
// CHECK:      %[[SCRATCH:.*]] = tile.scratch bytes 512
// CHECK:      ^bb0(%[[SUM:.*]]: !tile.frag<acc
// CHECK:      %[[AMAX:.*]] = tile.reduce_blocks %[[SUM]] block 128 columns %columns scratch %[[SCRATCH]]
// CHECK-NEXT: %[[VALUES:.*]] = tile.map %[[SUM]], %[[AMAX]] :
// CHECK:      tile.store <overwrite> %[[VALUES]], {{.*}} <f8E4M3FN, rows>
// CHECK-NEXT: %[[SCALES:.*]] = tile.map %[[AMAX]] :
// CHECK:        arith.constant 4.480000e+02
// CHECK:      tile.store <overwrite> %[[SCALES]], {{.*}} <f32, strided, column_block = 128>
func.func @block_in_two_waves(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x2xf32>) {
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>)
      {out_block = 128 : i32, config = #config} : !a, !b, !fp8
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// A block of 32 lies in one wave, and needs no scratch.
// CHECK-LABEL: @block_in_one_wave
// CHECK-NOT: tile.scratch
// CHECK:     tile.reduce_blocks {{.*}} block 32 columns %columns :
// CHECK:     tile.store <overwrite> {{.*}} <f4E2M1FN, rows>
// CHECK:     tile.store <overwrite> {{.*}} <f8E8M0FNU, strided, column_block = 32>
func.func @block_in_one_wave(%a: !a, %b: !b, %out: memref<?x256xf4E2M1FN>, %out_scale: memref<?x8xf8E8M0FNU>) {
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x8xf8E8M0FNU>)
      {out_block = 32 : i32, config = #config} : !a, !b, memref<?x256xf4E2M1FN>
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2]>

// With a_rows, the views of a and of its scales span all rows, and the tile's rows are picked from them.
// CHECK-LABEL: @gathered
// CHECK:      %[[INDEX:[a-z0-9]+]]: !llvm.ptr<1> {gemm.argument = "a_rows"}
// CHECK-SAME: %[[ALL:[a-z0-9]+]]: i32 {gemm.argument = "source_rows"}
// CHECK:      %[[A:.*]] = tile.view %arg0[%{{.*}}] origin(%c0_i32{{.*}}, %k_origin) extent(%[[ALL]],
// CHECK:      %[[TOKENS:.*]] = tile.gather_rows %[[A]] by %[[INDEX]][%row] count %rows : i64, <f8E4M3FN, rows>
// CHECK:      %[[SCALES:.*]] = tile.gather_rows {{.*}} by %[[INDEX]][%row] count %rows : i64, <f32, strided
// CHECK:      scf.for
// CHECK-NEXT:   tile.load %[[TOKENS]][0, 0] step
// CHECK-NEXT:   tile.load %[[SCALES]][0, 0] step
func.func @gathered(%a: !a, %b: !b, %out: !out, %scale: memref<?x2xf32>, %a_rows: memref<?xi64>) {
  gemm.matmul %a, %b into %out a_scale <rows = 1, k = 128> (%scale : memref<?x2xf32>)
      with(a_rows = %a_rows : memref<?xi64>) {config = #config} : !a, !b, !out
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
#config = #tile.config<tile = [64, 128, 128], waves = [4, 1], schedule = roles>

// TMA cannot gather, so on sm_90a a gathered a has no tensor map.
// CHECK-LABEL: @gathered_without_tma
// CHECK-NOT: "a_map"
// CHECK:     "b_map"
// CHECK-NOT: "a_map"
// CHECK:     tile.gather_rows
func.func @gathered_without_tma(%a: !a, %b: !b, %out: !out, %a_rows: memref<?xi32>) {
  gemm.matmul %a, %b into %out with(a_rows = %a_rows : memref<?xi32>) {config = #config} : !a, !b, !out
  return
}
