// What an op may do depends on how the waves share its fragment.
// RUN: gemm-opt %s --split-input-file --tile-distribute --tile-distribute-groups --verify-diagnostics

// Two waves each hold one run.
gpu.module @runs_in_two_waves attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>} {
    %sums = tile.zero : <acc, 16x64xf32>
    // expected-error @+1 {{has run 32, which leaves a gate and its up value in different waves or lanes; allowed with 1x2 waves: the run of a generated kernel}}
    %gate, %up = tile.pair_columns %sums run 32 : <acc, 16x64xf32> -> <acc, 16x32xf32>
    gpu.return
  }
}

// -----

// Runs of 4 columns lie in different lanes.
gpu.module @runs_in_two_lanes attributes {tile.target = "sm_90a"} {
  gpu.func @kernel() kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %sums = tile.zero : <acc, 64x64xf32>
    // expected-error @+1 {{has run 4, which leaves a gate and its up value in different waves or lanes; allowed with 4x1 waves: the run of a generated kernel}}
    %gate, %up = tile.pair_columns %sums run 4 : <acc, 64x64xf32> -> <acc, 64x32xf32>
    gpu.return
  }
}

// -----

// A block that lies in two waves needs scratch.
gpu.module @no_scratch attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>} {
    %sums = tile.zero : <acc, 16x64xf32>
    // expected-error @+1 {{has 0 bytes of scratch; allowed, since a wave holds only 32 columns of a block: 128}}
    %amax = tile.reduce_blocks %sums block 64 columns %i : <acc, 16x64xf32>
    gpu.return
  }
}

// -----

// It needs 4 bytes for each wave's piece of each block.
gpu.module @too_little_scratch attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>, tile.shared_bytes = 64} {
    %scratch = tile.scratch bytes 64 at 0
    %sums = tile.zero : <acc, 16x64xf32>
    // expected-error @+1 {{has 64 bytes of scratch; allowed, since a wave holds only 32 columns of a block: 128}}
    %amax = tile.reduce_blocks %sums block 64 columns %i scratch %scratch : <acc, 16x64xf32>
    gpu.return
  }
}

// -----

// Scratch needs its address.
gpu.module @unplaced_scratch attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>} {
    // expected-error @+1 {{cannot be distributed; it needs tile-allocate-shared first}}
    %scratch = tile.scratch bytes 128
    gpu.return
  }
}

// -----

!in = !tile.view<f8E4M3FN, rows>
!ring = !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows, order = paired>

// An AMD copy takes one run of gate rows, and one of up rows at the most.
gpu.module @four_runs attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>, tile.shared_bytes = 16384} {
    %ring = tile.ring at 0 : !ring
    %gates = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %both = tile.pair_rows %gates distance 2048 run 16 : !in
    // expected-error @+1 {{copies 64 rows in runs of 16; allowed on gfx950: one or both halves of the tile, and for a TDM a power of two}}
    tile.copy %both[0] step %i ahead 0 until %i to %ring : !in, !ring
    gpu.return
  }
}

// -----

// On sm_90a a tile's columns can be paired once.
gpu.module @paired_twice attributes {tile.target = "sm_90a"} {
  gpu.func @kernel() kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %sums = tile.zero : <acc, 64x64xf32>
    %gate, %up = tile.pair_columns %sums run 1 : <acc, 64x64xf32> -> <acc, 64x32xf32>
    // expected-error @+1 {{cannot be distributed; it needs whole tiles}}
    %even, %odd = tile.pair_columns %gate run 1 : <acc, 64x32xf32> -> <acc, 64x16xf32>
    gpu.return
  }
}
