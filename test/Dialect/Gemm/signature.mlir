// RUN: gemm-opt %s --split-input-file | gemm-opt --split-input-file | FileCheck %s
// RUN: gemm-opt %s --split-input-file --tile-attach-target=target=gfx950 --gemm-attach-manifest \
// RUN:   --gemm-attach-manifest | sed 's/\\22/"/g' | FileCheck %s --check-prefix=MANIFEST

// CHECK: gemm.signature = #gemm.signature<read x : bf16[groups, rows, 256] align 16,
// CHECK-SAME: read offsets : i32[groups + 1], add sums : f32[groups, rows / 128],
// CHECK-SAME: write flag : i32[], grid [groups, rows / 128, 2] per_unit 4>

// MANIFEST: tile.manifest = "{"argument_bytes":44,"arguments":[{"name":"rows","offset":0,"size":4},
// MANIFEST-SAME: {"name":"x","offset":8,"size":8},{"name":"x_group_stride","offset":16,"size":8},
// MANIFEST-SAME: "grid":[{"size":"groups"},{"block":128,"size":"rows"},{"extra":2}],
// MANIFEST-SAME: "kernel":"sums","op":"","shared_bytes":64,
// MANIFEST-SAME: "target":"gfx950","tensors":[{"access":"read","alignment":16,
// MANIFEST-SAME: "axes":[{"size":"groups","stride":"group_stride"},{"size":"rows"},{"extra":256}],
// MANIFEST-SAME: "axes":[{"size":"groups","stride":"row_stride"},{"block":128,"size":"rows","stride":"k_stride"}],"name":"sums"
// MANIFEST-SAME: "threads":128,"version":2,"workgroups_per_unit":4}"
gpu.module @kernels {
  gpu.func @sums(%rows: i32 {gemm.argument = "rows"},
                 %x: !llvm.ptr<1> {gemm.argument = "x"},
                 %x_stride: i64 {gemm.argument = "x_group_stride"},
                 %sums: !llvm.ptr<1> {gemm.argument = "sums"},
                 %row_stride: i32 {gemm.argument = "sums_row_stride"},
                 %k_stride: i32 {gemm.argument = "sums_k_stride"},
                 %workgroups: i32 {gemm.argument = "workgroups"}) kernel attributes {
      tile.waves = 2 : i32, tile.shared_bytes = 64 : i32,
      gemm.signature = #gemm.signature<
          read x : bf16[groups, rows, 256] align 16,
          read offsets : i32[groups + 1],
          add sums : f32[groups, rows / 128],
          write flag : i32[],
          grid [groups, rows / 128, 2] per_unit 4>} {
    gpu.return
  }
}

// -----

// The threads need not be whole waves.
// CHECK: #gemm.signature<grid []>
// MANIFEST: "kernel":"nothing"{{.*}}"threads":40,"version":2}"
gpu.module @kernels {
  gpu.func @nothing() kernel attributes {
      known_block_size = array<i32: 40, 1, 1>, gemm.signature = #gemm.signature<grid []>} {
    %lane = tile.lane_id
    gpu.return
  }
}
