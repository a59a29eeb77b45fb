// Kernels that have no config. test/WaveLevel runs such kernels.
// DEFINE: %{chip} = gfx950
// DEFINE: %{lower} = gemm-opt %s --tile-attach-target=target=%{chip} --tile-expand-indexing

// Each conversion skips the other vendor's modules.
// RUN: %{lower} --convert-tile-to-nvvm --convert-tile-to-rocdl | FileCheck %s --check-prefixes=ALL,AMD
// With tile-ops-only, upstream's own conversion does the rest.
// RUN: %{lower} --convert-tile-to-rocdl=tile-ops-only > %t.mlir
// RUN: FileCheck %s --check-prefix=ONLY --implicit-check-not=" = tile." < %t.mlir
// RUN: gemm-opt %t.mlir --convert-scf-to-cf --convert-gpu-to-rocdl=chipset=gfx950 --reconcile-unrealized-casts \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM --implicit-check-not=unrealized --implicit-check-not=gpu.func

// REDEFINE: %{chip} = sm_90a
// RUN: %{lower} --convert-tile-to-rocdl --convert-tile-to-nvvm | FileCheck %s --check-prefixes=ALL,NVIDIA

module attributes {gpu.container_module} {
  // Our launch passes the size of shared memory on sm_90a, and preloads arguments on AMD.
  // ALL-LABEL: gpu.module @ours
  // NVIDIA: llvm.mlir.global external @kernel_shared() {{.*}} : !llvm.array<0 x i8>
  // AMD: llvm.func @kernel(%arg0: !llvm.ptr<1> {llvm.inreg
  // AMD-SAME: rocdl.flat_work_group_size = "256,256"
  // NVIDIA: llvm.func @kernel
  // NVIDIA-SAME: nvvm.maxntid = array<i32: 128, 1, 1>
  // NVIDIA-NEXT: griddepcontrol.wait
  // NVIDIA-NEXT: griddepcontrol.launch_dependents
  gpu.module @ours {
    gpu.func @kernel(%p: !llvm.ptr<1>, %i: i32) kernel attributes {tile.waves = 4, tile.shared_bytes = 64} {
      // AMD: rocdl.ds_bpermute
      // NVIDIA: nvvm.shfl.sync idx
      %x = tile.shuffle %i[%i]
      tile.shared_write %x, %i + 0 : i32
      gpu.return
    }
  }

  // Someone else's launch knows nothing of our shared memory, and their arguments stay as they are.
  // ALL-LABEL: gpu.module @theirs
  // NVIDIA: llvm.mlir.global internal @kernel_shared() {{.*}} : !llvm.array<64 x i8>
  // ALL: llvm.func @kernel(%arg0: !llvm.ptr<1> {llvm.noalias}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: i64
  // ALL-NOT: llvm.call @
  // ONLY-LABEL: gpu.module @theirs
  // ONLY: gpu.func @kernel(%arg0: !llvm.ptr<1> {llvm.noalias}, %arg1: memref<64xf32>)
  // ONLY: rocdl.raw.ptr.buffer.load
  // ONLY: math.exp
  // ONLY: memref.store
  // UPSTREAM-LABEL: gpu.module @theirs
  // UPSTREAM: rocdl.raw.ptr.buffer.load
  gpu.module @theirs {
    gpu.func @kernel(%p: !llvm.ptr<1> {llvm.noalias}, %out: memref<64xf32>) kernel attributes {tile.shared_bytes = 64} {
      %thread = gpu.thread_id x
      %start = arith.constant 0 : i64
      %wave = tile.wave_id
      %place = tile.swizzle %wave by %wave bits [1]
      %buffer = tile.buffer %p[%start] bound %place
      %x = tile.buffer_load %buffer[%place] : f32
      tile.shared_write %x, %place + 0 : f32
      %y = math.exp %x : f32
      memref.store %y, %out[%thread] : memref<64xf32>
      gpu.return
    }
  }

  // A known size alone does not make a kernel ours.
  // ALL-LABEL: gpu.module @untouched {
  // ALL-NEXT: gpu.func @kernel
  gpu.module @untouched {
    gpu.func @kernel() kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
      gpu.return
    }
  }
}
