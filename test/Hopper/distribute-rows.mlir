// How slots are filled with gathered and with paired rows.
// RUN: gemm-opt %s --tile-distribute-groups | FileCheck %s --implicit-check-not=tile.box_load \
// RUN:   --implicit-check-not=tile.gather_lds --implicit-check-not=tile.gather_rows --implicit-check-not=tile.pair_rows

!in = !tile.view<f8E4M3FN, rows>
!gathered = !tile.ring<2 x <a, 64x128xf8E4M3FN>, rows, order = gathered>
!paired = !tile.ring<2 x <b, 64x128xf8E4M3FN>, rows, order = paired>

// Each of two warps gathers 32 rows, four at a time, with loads that write zeros for a missing row.
// CHECK-LABEL: @gathered
// CHECK:         tile.index_load %arg3
// CHECK-COUNT-8: tile.gather_lds %arg0{{.*}} if %{{[0-9]+}} to {{.*}} size 16
gpu.module @gathered attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %index: !llvm.ptr<1>) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %ring = tile.ring at 0 : !gathered
    %pipe = tile.pipe at 16384 fillers 64
    %all = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !in
    %tokens = tile.gather_rows %all by %index[%i] count %i : i32, !in
    %slot = tile.acquire %pipe
    tile.fill %tokens step %i to %ring[%slot] of %pipe : !in, !gathered
    gpu.return
  }
}

// TMA copies one box of gate rows, and one of the up rows that lie 3000 rows further.
// CHECK-LABEL: @paired
// CHECK: tile.box_load %arg3
// CHECK: arith.constant 3000
// CHECK: tile.box_load %arg3
gpu.module @paired attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %map: !tile.tensor_map) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    %ring = tile.ring at 0 : !paired
    %pipe = tile.pipe at 16384 fillers 1
    %gates = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) map %map[%i] : !in
    %both = tile.pair_rows %gates distance 3000 run 32 : !in
    %slot = tile.acquire %pipe
    tile.fill %both step %i to %ring[%slot] of %pipe : !in, !paired
    gpu.return
  }
}
