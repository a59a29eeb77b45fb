// Which stores tile-stage-operands sends through shared memory.
// RUN: gemm-opt %s --tile-stage-operands | FileCheck %s

!acc = !tile.frag<acc, 128x128xf32>
!out = !tile.view<f32, rows>

// With a TDM, a store is staged.
// CHECK-LABEL: @with_tdm
// CHECK: tile.store <staged>
gpu.module @with_tdm attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// A TDM cannot add, so a store that accumulates gets a load and a sum in front of it.
// CHECK-LABEL: @accumulates
// CHECK:      %[[OLD:.*]] = tile.load %[[OUT:.*]][0, 0]
// CHECK-NEXT: %[[SUM:.*]] = tile.add %{{.*}}, %[[OLD]]
// CHECK-NEXT: tile.store <staged> %[[SUM]], %[[OUT]][0, 0]
gpu.module @accumulates attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <accumulate> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// Without a TDM, stores stay direct.
// CHECK-LABEL: @without_tdm
// CHECK: tile.store <overwrite>
// CHECK-LABEL: @accumulates_without_tdm
// CHECK: tile.store <accumulate>
gpu.module @without_tdm attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}
gpu.module @accumulates_without_tdm attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <accumulate> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// A second store to a part would race with a staged first one.
// CHECK-LABEL: @stored_twice
// CHECK-COUNT-2: tile.store <accumulate>
gpu.module @stored_twice attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <accumulate> %sum, %out[0, 0] : !acc, !out
    tile.store <accumulate> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}

// So would a load of what it writes.
// CHECK-LABEL: @loaded_back
// CHECK:      tile.store <accumulate>
// CHECK-NEXT: tile.load
gpu.module @loaded_back attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <accumulate> %sum, %out[0, 0] : !acc, !out
    %back = tile.load %out[0, 0] : !out -> !acc
    gpu.return
  }
}

// An FP8 result is stored directly.
// CHECK-LABEL: @narrow_result
// CHECK: tile.store <overwrite>
gpu.module @narrow_result attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !tile.view<f8E4M3FN, rows>
    tile.store <overwrite> %sum, %out[0, 0] : !acc, <f8E4M3FN, rows>
    gpu.return
  }
}

// Staging starts at byte 0 of shared memory, so a kernel with scratch stores directly.
// CHECK-LABEL: @with_scratch
// CHECK: tile.store <overwrite>
gpu.module @with_scratch attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %sum: !acc) kernel attributes {
      tile.config = #tile.config<tile = [128, 128, 128], waves = [2, 2]>} {
    %scratch = tile.scratch bytes 1024
    %out = tile.view %base[%offset] origin(%i, %i) extent(%i, %i) strides(%i) : !out
    tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    gpu.return
  }
}
