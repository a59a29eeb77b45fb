// RUN: gemm-opt %s --tile-pipeline --tile-insert-waits --tile-distribute --verify-diagnostics --split-input-file -o /dev/null

!ring = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>

gpu.module @overlap attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.config = #config, tile.shared_bytes = 8192} {
    // expected-error @+1 {{ends at byte 4096; allowed by the next ring and tile.shared_bytes: 2048}}
    %first = tile.ring at 0 : !ring
    %second = tile.ring at 2048 : !ring
    scf.for %k = %i to %i step %i : i32 {
      %a = tile.read %first[0] step %k ahead 0 : !ring -> <a, 16x128xf8E4M3FN>
      %b = tile.read %second[0] step %k ahead 0 : !ring -> <a, 16x128xf8E4M3FN>
    }
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x <per_row, 16x128xf8E8M0FNU, column_block = 32>, words>
!view = !tile.view<f8E8M0FNU, words, column_block = 32>
#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>

gpu.module @span_fetched_again attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {tile.config = #config, tile.shared_bytes = 8192} {
    %ring = tile.ring at 0 : !ring
    %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !view
    scf.for %k = %i to %i step %i : i32 {
      tile.barrier <workgroup>
      // expected-error @+1 {{has ahead 0 from a step of its own}}
      tile.copy %view[0] step %i ahead 0 until %i to %ring : !view, !ring
    }
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows>
!view = !tile.view<f8E4M3FN, rows>
#config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>

gpu.module @split_too_soon attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {tile.config = #config, tile.shared_bytes = 8192} {
    %ring = tile.ring at 0 : !ring
    %view = tile.view %p[%o] origin(%i, %i) extent(%i, %i) strides(%i) : !view
    scf.for %k = %i to %i step %i : i32 {
      // expected-error @+1 {{is half of a barrier}}
      tile.barrier <signal>
      tile.copy %view[0] step %k ahead 1 until %i to %ring : !view, !ring
    }
    gpu.return
  }
}
