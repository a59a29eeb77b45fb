// RUN: gemm-opt %s --split-input-file --tile-distribute-groups --verify-diagnostics

!ring = !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows>
!in = !tile.view<f8E4M3FN, rows>

// A copy must have moved to a warp of its own.
gpu.module @too_early attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %ring = tile.ring at 0 : !ring
    %in = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    // expected-error @+1 {{cannot be distributed; it needs tile-assign-roles first}}
    tile.copy %in[0] step %i ahead 0 until %i to %ring : !in, !ring
    gpu.return
  }
}
