// How the copies of gathered and of paired rows are distributed.
// DEFINE: %{check} = FileCheck %s --implicit-check-not=tile.gather_rows --implicit-check-not=tile.pair_rows \
// DEFINE:   --implicit-check-not=tile.tensor_copy
// RUN: gemm-opt %s --tile-attach-target=target=gfx950 --tile-distribute --tile-tidy | %{check} --check-prefixes=CHECK,GFX950
// RUN: gemm-opt %s --tile-attach-target=target=gfx1250 --tile-distribute --tile-tidy | %{check} --check-prefixes=CHECK,GFX1250

!in = !tile.view<f8E4M3FN, rows>
!gathered = !tile.ring<2 x <a, 16x128xf8E4M3FN>, rows, order = gathered>
!paired = !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows, order = paired>

// Lanes gather, even where there is a TDM, and each looks up its rows once, before the loop.
// CHECK-LABEL: @gathered
// CHECK:           tile.index_load %arg5
// CHECK:           scf.for
// CHECK-NOT:         tile.index_load
// GFX950:            tile.buffer_load_lds {{.*}} size 16
// GFX1250-COUNT-2:   tile.gather_lds {{.*}} size 16
gpu.module @gathered {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32,
                   %begin: i32, %end: i32, %index: !llvm.ptr<1>) kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>, tile.shared_bytes = 8192} {
    %one = arith.constant 1 : i32
    %ring = tile.ring at 0 : !gathered
    %all = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %tokens = tile.gather_rows %all by %index[%i] count %i : i32, !in
    scf.for %step = %begin to %end step %one : i32 {
      tile.copy %tokens[0] step %step ahead 1 until %end to %ring : !in, !gathered
    }
    gpu.return
  }
}

// One wave copies the gate rows, and the other the up rows that lie 3000 rows further.
// CHECK-LABEL: @paired
// CHECK:          arith.muli {{.*}}%c3000_i
// GFX950-COUNT-4: tile.buffer_load_lds {{.*}} size 16
// GFX1250:        tile.tensor_copy {{.*}} tile [32, 128]
gpu.module @paired {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 64, 128], waves = [1, 2]>, tile.shared_bytes = 18432} {
    %ring = tile.ring at 0 : !paired
    %gates = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %both = tile.pair_rows %gates distance 3000 run 32 : !in
    tile.copy %both[0] step %i ahead 0 until %i to %ring : !in, !paired
    gpu.return
  }
}
