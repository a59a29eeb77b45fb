// What a person may get wrong in a kernel is refused, not compiled to wrong numbers.
// RUN: gemm-opt %s --split-input-file --gemm-pipeline --verify-diagnostics

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 64x128xf8E4M3FN>
!acc = !tile.frag<acc, 64x64xf32>
!in = !tile.view<f8E4M3FN, rows>
!out = !tile.view<bf16, rows>

// The steps are counted from the config's K, so the loop would stop halfway.
gpu.module @short_step attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 256], waves = [2, 2]>} {
    %one = arith.constant 1 : i32
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    // expected-error @+1 {{multiplies 128 elements of K in a step; allowed by the config: 256}}
    tile.for_each_work <dense> m %i n 64 k %i {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> !acc : i32 {
        %a = tile.load %in[0, 0] step %step : !in -> !a
        %b = tile.load %in[0, 0] step %step : !in -> !b
        %next = tile.mma %a, %b, %acc : !a, !b, !acc
        scf.yield %next : !acc
      }
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// -----

!acc = !tile.frag<acc, 64x64xf32>
!out = !tile.view<bf16, rows>

// The tiles are laid out by the config, so three quarters of each would stay unwritten.
gpu.module @small_tile attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    // expected-error @+1 {{stores a tile of 64x64; allowed by the config: 128x128}}
    tile.for_each_work <dense> m %i n 128 k %i {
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

// -----

// An attribution would lie where the rings do.
gpu.module @own_memory attributes {tile.target = "gfx950"} {
  // expected-error @+1 {{has memory attributions; allowed: tile.ring, or tile.shared_bytes}}
  gpu.func @kernel() workgroup(%lds : memref<4xi32, #gpu.address_space<workgroup>>) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x <per_row, 64x128xf8E8M0FNU, column_block = 32>, words, whole_row = 32>
!scales = !tile.view<f8E8M0FNU, words, column_block = 32>

// The ring would hold half of each row.
gpu.module @whole_row attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %ring = tile.ring : !ring
    %k = arith.constant 2048 : i32
    %view = tile.view %base[%offset] origin(%i, %i) extent(%i, %k) strides(%i) : !scales
    // expected-error @+1 {{copies rows of 64 scales; allowed by the ring's whole_row: 32}}
    tile.copy %view[0] step %i ahead 0 until %i to %ring : !scales, !ring
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x <per_row, 64x128xf8E8M0FNU, column_block = 32>, words, whole_row = 32>
!scales = !tile.view<f8E8M0FNU, words, column_block = 32>

// Only a view says where in a word each row starts.
gpu.module @whole_row attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>} {
    %ring = tile.ring : !ring
    // expected-error @+1 {{it needs a copy to its ring in the same block, whose view comes before it}}
    %scale = tile.read %ring[0] step %i ahead 0 : !ring -> <per_row, 64x128xf8E8M0FNU, column_block = 32>
    gpu.return
  }
}
