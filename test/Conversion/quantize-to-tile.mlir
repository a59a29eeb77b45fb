// RUN: gemm-opt %s --split-input-file --convert-quantize-to-tile=target=sm_90a \
// RUN:   --convert-quantize-to-tile=target=sm_90a | sed 's/\\22/"/g' | FileCheck %s
// RUN: gemm-opt %s --split-input-file --gemm-pipeline=target=gfx950 | FileCheck %s --check-prefix=BINARY
// RUN: gemm-opt %s --split-input-file --gemm-pipeline=target=gfx1250 | FileCheck %s --check-prefix=BINARY
// RUN: gemm-opt %s --split-input-file --gemm-pipeline=target=sm_90a | FileCheck %s --check-prefix=BINARY

// BINARY-COUNT-5: gpu.binary

// All loads come first. A block lies in 8 lanes, and two rows' maxima share each of 3 shuffles.
// CHECK-LABEL: @blocks_in_rows
// CHECK: gemm.quantize {{.*}} {kernel = @tilegemm_kernels::@tilegemm_quantize_bf16_e4m3_1x128_rows}
// CHECK: gpu.module @tilegemm_kernels attributes {tile.target = "sm_90a"}
// CHECK: gpu.func @tilegemm_quantize_bf16_e4m3_1x128_rows
// CHECK-SAME: "grid":[{"block":16,"size":"rows"},{"block":512,"size":"columns"}]
// CHECK-SAME: "op":"quantize","problem":{"alignment":16,
// CHECK-SAME: "tiling":"threads8x32_rows2_runs1x16","version":2}", tile.shared_bytes = 0 : i32, tile.waves = 8
// CHECK-COUNT-4: tile.buffer_load {{.*}} : vector<4xi32>
// CHECK-NOT: tile.buffer_load
// CHECK-COUNT-3: tile.shuffle
// CHECK-NOT: tile.{{shuffle|barrier}}
// CHECK: tile.buffer_store {{.*}} : i32
// CHECK-COUNT-4: tile.pack {{.*}} as f8E4M3FN -> i32
// CHECK: tile.buffer_store {{.*}} : vector<4xi32>
// CHECK: gpu.return
// CHECK-NOT: gpu.func
func.func @blocks_in_rows(%x: memref<?x7168xbf16>, %out: memref<?x7168xf8E4M3FN>,
                          %scale: memref<?x56xf32>) {
  gemm.quantize "1x128" %x : memref<?x7168xbf16>
      by_rows(%out, %scale : memref<?x7168xf8E4M3FN>, memref<?x56xf32>)
  return
}

// -----

// Both outputs come from the same loads. The blocks that run down span waves.
// CHECK-LABEL: @both_axes
// CHECK: gpu.func @tilegemm_quantize_f16_e5m2_mx_rows_columns
// CHECK-SAME: "rounding":"up"
// CHECK-COUNT-8: tile.buffer_load {{.*}} : vector<4xi32>
// CHECK-NOT: tile.buffer_load
// CHECK: tile.shared_write
// CHECK: tile.wait_count shared 0
// CHECK-NEXT: tile.barrier <workgroup>
// CHECK-COUNT-2: tile.shared_read
// CHECK-NOT: tile.{{buffer_load|barrier}}
// CHECK: gpu.return
func.func @both_axes(%x: memref<?x256xf16>, %out: memref<?x256xf8E5M2>, %scale: memref<?x8xf8E8M0FNU>,
                     %down: memref<?x256xf8E5M2>, %down_scale: memref<?x256xf8E8M0FNU>) {
  gemm.quantize "mx" %x : memref<?x256xf16>
      by_rows(%out, %scale : memref<?x256xf8E5M2>, memref<?x8xf8E8M0FNU>)
      by_columns(%down, %down_scale : memref<?x256xf8E5M2>, memref<?x256xf8E8M0FNU>)
  return
}

// -----

// The stride allows only pairs of elements in one access. A row that is longer than the tile is
// walked over twice.
// CHECK-LABEL: @whole_rows
// CHECK: gpu.func @tilegemm_quantize_f32_e2m1_row_rows
// CHECK-SAME: "grid":[{"block":32,"size":"rows"}]
// CHECK-SAME: "alignment":2,
// CHECK: scf.for
// CHECK-COUNT-4: tile.buffer_load {{.*}} : vector<2xi32>
// CHECK: scf.yield
// CHECK: tile.pack {{.*}} : vector<8xf32> as f4E2M1FN -> i32
// CHECK-COUNT-4: tile.buffer_store {{.*}} : i8
// CHECK: scf.for
// CHECK: tile.buffer_load
// CHECK: tile.buffer_store
func.func @whole_rows(%x: memref<?x64xf32, strided<[70, 1]>>, %out: memref<?x64xf4E2M1FN>,
                      %scale: memref<?x1xf32>) {
  gemm.quantize "row" %x : memref<?x64xf32, strided<[70, 1]>>
      by_rows(%out, %scale : memref<?x64xf4E2M1FN>, memref<?x1xf32>)
  return
}

// -----

// CHECK-LABEL: @in_parts
// CHECK: gpu.func @tilegemm_amax_bf16
// CHECK-SAME: "grid":[{"size":"group_count"},{"size":"parts"}]
// CHECK-NOT: tile.pack
// CHECK: tile.buffer_store {{.*}} : f32
// CHECK-NEXT: gpu.return
// CHECK: gpu.func @tilegemm_quantize_bf16_e4m3_tensor_rows
// CHECK-SAME: "amax":"read"
func.func @in_parts(%x: memref<?x?x?xbf16>, %out: memref<?x?x?xf8E4M3FN>, %scale: memref<?x1x1xf32>,
                    %parts: memref<?x?xf32>) {
  gemm.quantize "tensor" %x : memref<?x?x?xbf16> amax(%parts : memref<?x?xf32>)
      {alignment = 16 : i32}
  gemm.quantize "tensor" %x : memref<?x?x?xbf16>
      by_rows(%out, %scale : memref<?x?x?xf8E4M3FN>, memref<?x1x1xf32>)
      amax(%parts : memref<?x?xf32>) {alignment = 16 : i32}
  return
}
